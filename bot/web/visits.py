"""What a page of the dashboard is made of. A feature's `pages.py` has a `Page` named `page`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar

from aiohttp import web
from jinja2 import Environment
from sqlalchemy import Connection

from agent.tool_calls import storable
from bot.access import Principal
from bot.app import App
from bot.errors import UserError
from bot.web import origins
from bot.web.api.requests import json_response
from memory.identity import tokens
from memory.reports import dashboard

P = ParamSpec("P")
T = TypeVar("T")
View = Callable[["Visit"], Awaitable[web.StreamResponse]]


class Missing(UserError):
    pass


def found(thing: T | None, what: str) -> T:
    if thing is None:
        raise Missing(f"There is no such {what}. It may have been deleted.")
    return thing


@dataclass
class Page:
    """An entry in the menu, and the routes below its path."""

    title: str
    path: str
    icon: str  # an SVG path, drawn in a box of 24 by 24
    position: int = 100  # in the menu
    routes: list[tuple[str, str, View]] = field(default_factory=list)

    def get(self, path: str = "") -> Callable[[View], View]:
        return self._route("GET", path)

    def post(self, path: str = "") -> Callable[[View], View]:
        return self._route("POST", path)

    def _route(self, method: str, path: str) -> Callable[[View], View]:
        def add(view: View) -> View:
            self.routes.append((method, f"{self.path.rstrip('/')}{path}" or "/", view))
            return view

        return add


async def values_of(request: web.Request) -> dict[str, str]:
    try:
        form = await request.post() if request.content_type == "application/x-www-form-urlencoded" else {}
    except (ValueError, LookupError):
        raise UserError("The form is not UTF-8 text.") from None
    given = {**request.query, **form}
    return {name: storable(str(value)).replace("\r\n", "\n") for name, value in given.items()}


class Form:
    """The values of a request, and the answer to a form."""

    request: web.Request
    values: Mapping[str, str]

    def text(self, name: str) -> str:
        return self.values.get(name, "")

    def number(self, name: str, default: int = 0) -> int:
        if not (text := self.text(name)):
            return default
        if not (text.isdecimal() and len(text) < 19):
            raise UserError(f"{name} must be a whole number.")
        return int(text)

    def done(self, notice: str = "", location: str = "") -> web.Response:
        """The answer to a form. The browser goes to `location`, or loads the same page again."""
        return json_response({"notice": notice, "location": location})


@dataclass
class Visit(Form):
    """One request of the signed-in operator."""

    app: App
    templates: Environment
    menu: Sequence[Page]
    request: web.Request
    page: Page | None = None
    values: Mapping[str, str] = field(default_factory=dict)  # from the path, the form and the query

    async def session(self) -> tokens.Token | None:
        """`None` unless the browser is signed in."""
        secret = self.request.cookies.get(self.cookie_name)
        return await self.app.store.read(tokens.find, secret, "session") if secret else None

    @property
    def cookie_name(self) -> str:
        return origins.cookie_name(self.request, "mynah")

    async def perform(
        self,
        operation: Callable[Concatenate[Connection, Principal, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Run a feature's operation as the operator, in one write transaction."""
        return await self.app.store.write(
            lambda db: operation(db, self.app.access.operator(db), *args, **kwargs)
        )

    async def render(self, template: str, status: int = 200, **context: Any) -> web.Response:
        context |= {"visit": self, "menu": self.menu}
        if self.page:
            context["owners"] = await self.app.store.read(dashboard.owners)
        html = await asyncio.to_thread(lambda: self.templates.get_template(template).render(context))
        return web.Response(text=html, status=status, content_type="text/html")
