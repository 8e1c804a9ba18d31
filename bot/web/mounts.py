"""Lets a feature serve a site of its own beside the dashboard."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from bot.app import App

if TYPE_CHECKING:
    from aiohttp.typedefs import Handler


class Mounts(dict[str, Callable[[], "Handler"]]):
    """By a path's first segment. Each is called once, in a thread, on the first visit."""


def mounts(app: App) -> Mounts:
    if app.find(Mounts) is None:
        app.provide(Mounts, Mounts())
    return app.get(Mounts)
