"""Serves the app: it checks Host, Origin and who is signed in, and then hands a request to its view."""

import re

from aiohttp import web
from aiohttp.typedefs import Handler

from bot.app import App
from bot.errors import UserError
from bot.features.app import devices, entrance
from bot.features.app.addons import Addon, View
from bot.features.app.frame import Frame
from bot.features.app.links import ROOT
from bot.features.app.visits import Anyone, Denied, Visit
from bot.web import origins
from bot.web.api.requests import json_response
from bot.web.config import DashboardConfig
from bot.web.templating import plain
from bot.web.visits import Missing, values_of
from i18n import retold, speaking, tr
from memory.errors import Outage, Refusal
from memory.identity import tokens


class Site:
    def __init__(self, app: App) -> None:
        self.app = app
        self.config = app.settings("dashboard", DashboardConfig)
        self.frame = Frame(app)
        self.public = entrance.routes(self.frame)
        self.router = web.UrlDispatcher()
        self._views: dict[web.AbstractRoute, tuple[Addon, View]] = {}
        handler: Handler = self.handle
        for _, addon in self.frame.addons:
            for method, path, view in addon.routes:
                self._views[self.router.add_route(method, path, handler)] = addon, view

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if not origins.is_our_host(request, self.config):
            return web.Response(status=421, text=origins.WRONG_HOST)
        if request.method != "GET" and not origins.is_our_origin(request, self.config):
            return json_response({"error": "That request did not come from the app's own pages."}, 403)
        if request.path == ROOT:
            return web.Response(status=308, headers={"Location": f"{ROOT}/"})
        if request.method == "GET" and (file := self.frame.static.get(request.path)):
            return web.FileResponse(file, headers={"Cache-Control": "no-cache"})
        anyone = Anyone(self.app, self.frame.templates, request)
        with speaking(entrance.browser_locale(request) or self.app.access.home_locale):
            response = await self._answer(anyone)
        if not response.prepared:
            # A source with no scheme has the page's. Behind a proxy, Host may not be what the browser sees.
            host = re.sub(r"[^\w.:\[\]-]", "", request.host)
            policy = self.frame.policy([host, self.config.url] if self.config.url else [host])
            response.headers.setdefault("Content-Security-Policy", policy)
        return response

    async def _answer(self, anyone: Anyone) -> web.StreamResponse:
        request = anyone.request
        try:
            if public := self.public.get((request.method, request.path)):
                anyone.values = await values_of(request)
                return await public(anyone)
            visit = await self._signed_in(anyone)
        except Refusal as error:
            return await _refusal(anyone, error, "app/sign-in.html")
        with speaking(visit.person.locale or entrance.browser_locale(request)):
            try:
                return await self._show(visit)
            except (Refusal, Outage) as error:
                return await _refusal(visit, error, "app/error.html")

    async def _signed_in(self, anyone: Anyone) -> Visit:
        store = self.app.store
        device, actor = await store.read(anyone.identify)
        if await self.app.rights.refresh(actor.id):
            device, actor = await store.read(anyone.identify)
        if devices.is_due_for_renewal(device):
            await store.write(tokens.renew, device.id, devices.IDLE_SECONDS)
        return Visit(self.app, anyone.templates, anyone.request, actor=actor, device=device)

    async def _show(self, visit: Visit) -> web.StreamResponse:
        match = await self.router.resolve(visit.request)
        if match.route not in self._views:
            raise Missing(tr("There is no such page."))
        addon, view = self._views[match.route]
        visit.require(addon.command)
        visit.values = await values_of(visit.request) | match
        return await view(visit)


async def _refusal(visit: Anyone, error: Exception, template: str) -> web.Response:
    status = 404 if isinstance(error, Missing) else 424 if isinstance(error, Outage) else 400
    status = error.status if isinstance(error, Denied) else status
    text = retold(str(error))
    text = plain(text) if isinstance(error, UserError) else text  # as in a chat, only those are Markdown
    if visit.request.method == "GET":
        return await visit.render(template, status, error=text)
    return json_response({"error": text}, status)
