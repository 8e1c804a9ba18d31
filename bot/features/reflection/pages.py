"""What went wrong, and what the nightly reflection made of it."""

from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from bot.web.visits import Page, Visit
from memory.knowledge import reflections
from memory.reports import dashboard

LISTED = 25

page = Page("Failures", "/failures", "M12 4 2.5 20h19zM12 10v4M12 17v.01", position=80)


@page.get()
async def show(visit: Visit) -> web.Response:
    def read(db: Connection) -> dict[str, Any]:
        return {
            "turns": dashboard.failed_turns(db, LISTED),
            "messages": dashboard.undeliverable(db, LISTED),
            "tools": reflections.failures(db, None, limit=LISTED),
            "reflections": reflections.listed(db, None, LISTED),
        }

    return await visit.render("failures.html", **await visit.app.store.read(read))
