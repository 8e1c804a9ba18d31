"""Serves the dashboard: it checks Host, Origin and the sign-in, and then hands a request to its page."""

from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from sqlalchemy import Connection

from bot import plugins
from bot.app import App
from bot.errors import UserError
from bot.web import origins, templating
from bot.web.api.requests import json_response
from bot.web.config import DashboardConfig
from bot.web.mounts import mounts
from bot.web.visits import Missing, Page, View, Visit, values_of
from memory.errors import Refusal
from memory.identity import audit, tokens
from memory.scopes import OPERATOR

SESSION_SECONDS = 30 * 86_400
STATIC = {f"/static/{file.name}": file for file in (Path(__file__).parent / "static").iterdir()}


class Site:
    def __init__(self, app: App, config: DashboardConfig) -> None:
        self.app = app
        self.config = config
        extensions = [*plugins.features("pages"), *app.plugins]
        self.templates = templating.environment(one.folder / "templates" for one in extensions if one.folder)
        declared = (value for one in extensions for value in vars(one.part("pages")).values())
        pages = (value for value in declared if isinstance(value, Page))
        self.pages = sorted(pages, key=lambda page: page.position)
        self._router = web.UrlDispatcher()
        self._views: dict[web.AbstractRoute, tuple[Page, View]] = {}
        for page in self.pages:
            for method, path, view in page.routes:
                handler: Handler = self.handle
                self._views[self._router.add_route(method, path, handler)] = page, view

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if not origins.is_our_host(request, self.config):
            return web.Response(status=421, text=origins.WRONG_HOST)
        reading = request.method in ("GET", "HEAD")
        if not reading and not origins.is_our_origin(request, self.config):
            return json_response({"error": "That request did not come from the dashboard's own pages."}, 403)
        if reading and request.path in STATIC:
            return web.FileResponse(STATIC[request.path], headers={"Cache-Control": "no-cache"})
        visit = Visit(self.app, self.templates, self.pages, request)
        try:
            return await self._answer(visit, reading)
        except Refusal as error:
            status = 404 if isinstance(error, Missing) else 400
            if reading:
                return await visit.render("error.html", status, error=str(error))
            return json_response({"error": str(error)}, status)

    async def _answer(self, visit: Visit, reading: bool) -> web.StreamResponse:
        request = visit.request
        if request.path == "/sign-in":
            return await (_door(visit, 200) if reading else self._sign_in(visit))
        if not (session := await visit.session()):
            if reading:
                return await _door(visit, 401)
            return json_response({"error": "You are signed out. Run `mynah dashboard` to sign in."}, 401)
        if request.path == "/sign-out" and not reading:
            await self.app.store.write(tokens.revoke, session.id)
            response = visit.done(location="/sign-in")
            response.del_cookie(visit.cookie_name)
            return response
        match = await self._router.resolve(request)
        if match.route not in self._views:
            raise Missing("There is no such page.")
        visit.page, view = self._views[match.route]
        visit.values = await values_of(request) | match
        return await view(visit)

    async def _sign_in(self, visit: Visit) -> web.Response:
        request = visit.request
        code = (await values_of(request)).get("code", "").rpartition("#")[2].strip()

        def exchange(db: Connection, token: tokens.Token) -> str | None:
            if not tokens.revoke(db, token.id):
                return None
            audit.record(db, OPERATOR, "sign-in", "dashboard")
            return tokens.issue(db, OPERATOR, "session", lifetime=SESSION_SECONDS)

        token = await self.app.store.read(tokens.find, code, "code")
        secret = await self.app.store.write(exchange, token) if token else None
        if not secret:
            raise UserError("That link was used already, or has expired. Run mynah dashboard for a new one.")
        response = visit.done(location="/")
        secure = request.headers["Origin"].startswith("https:")
        response.set_cookie(
            visit.cookie_name,
            secret,
            max_age=SESSION_SECONDS,
            httponly=True,
            samesite="Strict",
            secure=secure,
        )
        return response


async def _door(visit: Visit, status: int) -> web.Response:
    """A member who types the bare address comes here too."""
    return await visit.render("sign-in.html", status, has_app="app" in mounts(visit.app))
