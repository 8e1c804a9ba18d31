"""Every chat's task board."""

from aiohttp import web
from sqlalchemy import Connection

from bot.web.visits import Page, Visit, found
from memory.identity import audit
from memory.scopes import OPERATOR, Audience
from memory.work import board

ENDED_SHOWN = 20

page = Page("Tasks", "/tasks", "M4 4h4v16H4zM10 4h4v10h-4zM16 4h4v13h-4z", position=70)


@page.get()
async def show(visit: Visit) -> web.Response:
    return await visit.render("tasks.html", tasks=await visit.app.store.read(board.listed, None, ENDED_SHOWN))


@page.post("/{scope}/{id}/drop")
async def drop(visit: Visit) -> web.Response:
    def write(db: Connection) -> str:
        task = found(board.get(db, Audience(visit.number("scope")), visit.number("id")), "task")
        if task.state not in board.ENDED:
            board.drop(db, task)
            audit.record(db, OPERATOR, "task", f"drop {task.id}")
        return f"Task #{task.id} is {task.state}."

    return visit.done(await visit.app.store.write(write))
