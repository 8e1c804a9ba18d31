"""Every chat's task board."""

from aiohttp import web

from bot.features.teams.service import drop_task
from bot.web.paging import Pager
from bot.web.visits import Page, Visit, found
from memory.scopes import Audience
from memory.work import board

LISTED = 20
SECTIONS = {
    "blocked": ("Blocked", ["blocked"]),
    "claimed": ("Under way", ["claimed"]),
    "open": ("To do", ["open", "waiting"]),
    "ended": ("Ended lately", list(board.ENDED)),
}

page = Page("Tasks", "/tasks", "M4 4h4v16H4zM10 4h4v10h-4zM16 4h4v13h-4z", position=70)


@page.get()
async def show(visit: Visit) -> web.Response:
    pagers = {name: Pager(visit, LISTED, name) for name in SECTIONS}
    tasks = await visit.app.store.read(board.listed, None, pagers["ended"].limit)
    sections = [
        (name, title, pagers[name].cut([task for task in tasks if task.state in states]))
        for name, (title, states) in SECTIONS.items()
    ]
    return await visit.render("tasks.html", sections=sections, tasks=tasks)


@page.post("/{scope}/{id}/drop")
async def drop(visit: Visit) -> web.Response:
    task = await visit.app.store.read(board.get, Audience(visit.number("scope")), visit.number("id"))
    return visit.done(await visit.perform(drop_task, found(task, "task").id))
