"""One request to the app, and who made it."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar

from aiohttp import web
from jinja2 import Environment
from sqlalchemy import Connection

from adapters.envelope import Address
from bot.access import Principal
from bot.app import App
from bot.errors import UserError
from bot.features.app.links import ROOT
from bot.web import chat, intake, origins
from bot.web.visits import Form
from i18n import tr
from memory.identity import tokens
from memory.identity.tokens import Token
from memory.people import Person

P = ParamSpec("P")
T = TypeVar("T")


class Denied(UserError):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass
class Anyone(Form):
    """A request that may be signed out."""

    app: App
    templates: Environment
    request: web.Request
    values: Mapping[str, str] = field(default_factory=dict)  # from the path, the form and the query

    @property
    def cookie_name(self) -> str:
        return origins.cookie_name(self.request, "mynah-app")

    @property
    def secret(self) -> str:
        return self.request.cookies.get(self.cookie_name, "")

    def identify(self, db: Connection) -> tuple[Token, Principal]:
        """The device, and its account's rights at this moment. They are never the operator's wider ones."""
        if not (device := tokens.find(db, self.secret, "device")):
            advice = tr(
                "You are signed out. Send me /app in your chat for a new link, or ask whoever invited you."
            )
            raise Denied(401, advice)
        actor = self.app.access.principal(db, device.scope, device.scope)
        if not intake.may_use_app(actor.person):
            raise Denied(401, tr("You have no access to the app. An admin can change that."))
        return device, actor

    async def is_signed_in(self) -> bool:
        """For a response that lasts, which must ask again now and then."""
        try:
            return bool(await self.app.store.read(self.identify))
        except Denied:
            return False

    def html(self, template: str, /, **context: Any) -> str:
        """This blocks."""
        return self.templates.get_template(template).render(context, visit=self)

    async def render(self, template: str, status: int = 200, /, **context: Any) -> web.Response:
        html = await asyncio.to_thread(self.html, template, **context)
        return web.Response(text=html, status=status, content_type="text/html")


@dataclass(kw_only=True)
class Visit(Anyone):
    """A request of a signed-in member. `tr` speaks their language."""

    actor: Principal
    device: Token

    @property
    def person(self) -> Person:
        return self.actor.person

    @property
    def address(self) -> Address:
        """Of their chat in the app."""
        return chat.address_of(self.actor.id)

    def may_use(self, command: str) -> bool:
        """What an admin has switched off in the chat is off here too."""
        return not command or (
            command in self.app.commands and self.app.commands[command].is_for(self.person)
        )

    def require(self, command: str) -> None:
        if not self.may_use(command):
            raise Denied(403, tr("/{name} is off for you. An admin can allow it.", name=command))

    async def read(
        self, query: Callable[Concatenate[Connection, Principal, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self.app.store.read(query, self.actor, *args, **kwargs)

    async def perform(
        self,
        operation: Callable[Concatenate[Connection, Principal, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Run a feature's operation as this member, in one write transaction that checks them again."""
        return await self.app.store.write(lambda db: operation(db, self.identify(db)[1], *args, **kwargs))

    def signed_out(self, notice: str = "") -> web.Response:
        """The answer to a form that has ended this device's sign-in. The browser drops all that it kept."""
        response = self.done(notice, f"{ROOT}/sign-in")
        response.del_cookie(self.cookie_name, path=ROOT)
        response.headers["Clear-Site-Data"] = '"cache", "storage"'
        return response
