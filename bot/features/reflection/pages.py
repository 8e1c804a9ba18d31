"""What went wrong, and what the nightly reflection made of it."""

from collections.abc import Callable, Sequence
from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from bot.web.paging import Pager
from bot.web.visits import Page, Visit
from memory.knowledge import reflections
from memory.reports import dashboard

LISTED = 15
LISTS: dict[str, Callable[[Connection, int], Sequence[Any]]] = {
    "turns": dashboard.failed_turns,
    "messages": dashboard.undeliverable,
    "tools": lambda db, limit: reflections.failures(db, None, limit),
    "reflections": lambda db, limit: reflections.listed(db, None, limit),
}

page = Page("Failures", "/failures", "M12 4 2.5 20h19zM12 10v4M12 17v.01", position=80)


@page.get()
async def show(visit: Visit) -> web.Response:
    def read(db: Connection) -> dict[str, Any]:
        pagers = {name: Pager(visit, LISTED, name) for name in LISTS}
        return {name: pager.cut(LISTS[name](db, pager.limit)) for name, pager in pagers.items()}

    return await visit.render("failures.html", **await visit.app.store.read(read))
