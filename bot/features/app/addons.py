"""What a feature adds to the app. Its `app_pages.py` has an `Addon`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from aiohttp import web

from bot.features.app.links import ROOT
from bot.features.app.visits import Visit

View = Callable[[Visit], Awaitable[web.StreamResponse]]
# "post" is at the end of each message, and is given `post`.
Slot = Literal["chat-header", "composer", "beside-chat", "post", "devices"]


@dataclass(frozen=True)
class MenuEntry:
    title: str  # in English; mark it with `tr_noop`
    path: str  # below /app
    icon: str  # an SVG path, drawn in a box of 24 by 24
    position: int = 100  # a phone shows those below 50 as tabs, and the others under More


@dataclass(kw_only=True)
class Addon:
    """Files in the feature's `static/` are served to anyone, at /app/static/FEATURE/."""

    command: str = ""  # it is only for those who may use this command
    menu: MenuEntry | None = None
    scripts: Sequence[str] = ()  # modules in `static/`, loaded by each page
    styles: Sequence[str] = ()
    worker_scripts: Sequence[str] = ()  # modules in `static/`, imported by the service worker
    slots: Mapping[Slot, str] = field(default_factory=dict)  # a template for each, which is given `visit`
    # Further sources, by directive of the content policy. One that starts with "/" is a path on this server.
    sources: Mapping[str, str] = field(default_factory=dict)
    routes: list[tuple[str, str, View]] = field(default_factory=list)

    def get(self, path: str) -> Callable[[View], View]:
        """The path is below /app. The view gets a signed-in member, and must check what is theirs."""
        return self._route("GET", path)

    def post(self, path: str) -> Callable[[View], View]:
        return self._route("POST", path)

    def _route(self, method: str, path: str) -> Callable[[View], View]:
        def add(view: View) -> View:
            self.routes.append((method, ROOT + path, view))
            return view

        return add
