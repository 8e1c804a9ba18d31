"""The lists in the members' app."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from aiohttp import web
from sqlalchemy import Connection

from bot.errors import UserError
from bot.features.app.service import Addon, MenuEntry, Visit
from bot.features.lists import items, managing, names, service, wording
from bot.features.lists.reach import open_view
from bot.features.lists.request import Request, Step
from bot.features.lists.view import Owner, View
from bot.web.templating import plain
from bot.web.visits import Missing
from i18n import tr, tr_noop
from memory.work.todos import List, Todo

MOST_TICKED = 10  # shown below a list
ICON = "m3.5 7 2 2 3.5-4M3.5 17l2 2 3.5-4M13 7h8M13 17h8"

addon = Addon(command="list", menu=MenuEntry(tr_noop("Lists"), "/lists", ICON, 10), styles=["lists.css"])


@dataclass
class Shown:
    id: int
    name: str
    owner: str  # empty for the member's own
    open: list[tuple[Todo, list[str]]]  # each with whom it is for, and when it is due
    ticked: list[Todo]


@addon.get("/lists")
async def show(visit: Visit) -> web.Response:
    view = await open_view(visit.app, visit.actor, "", every_room=True)
    lists = await visit.app.store.read(_shown, view)
    owners = {scope: owner.shown for scope, owner in view.owners.items() if owner.name}
    return await visit.render("lists/lists.html", lists=lists, owners=owners, unreachable=view.unreachable)


@addon.post("/lists")
async def create(visit: Visit) -> web.Response:
    view = await open_view(visit.app, visit.actor, "", every_room=True)
    if not (owner := view.owners.get(visit.number("owner", visit.actor.id))):
        raise Missing(tr("There is no such list here."))
    name = " ".join(visit.text("name").split())
    if not names.key(name):
        raise UserError(tr("Give the list a name of its own."))
    return visit.done(await _do(visit, owner.scope, name, lambda r: managing.create(r, _named(owner, name))))


@addon.post("/lists/{list}/add")
async def add(visit: Visit) -> web.Response:
    one, name = await _list(visit)
    text = visit.text("text")
    await _do(visit, one.scope, text, lambda request: service.add(request, name, items.split(text)))
    return visit.done()


@addon.post("/lists/{list}/delete")
async def delete(visit: Visit) -> web.Response:
    one, name = await _list(visit)
    await _do(visit, one.scope, "", lambda request: managing.clear(request, name, and_delete=True))
    return visit.done(tr("The list is deleted."))


@addon.post("/lists/{list}/tick/{item}")
async def tick(visit: Visit) -> web.Response:
    return await _change(visit, service.tick)


@addon.post("/lists/{list}/put-back/{item}")
async def put_back(visit: Visit) -> web.Response:
    return await _change(visit, service.put_back)


async def _change(visit: Visit, change: Callable[[Request, str, list[str]], Awaitable[Step]]) -> web.Response:
    one, name = await _list(visit)
    await _do(visit, one.scope, "", lambda request: change(request, name, [f"#{visit.number('item')}"]))
    return visit.done()


async def _list(visit: Visit) -> tuple[List, str]:
    """The one in the path, with a name by which the operations find it."""
    view = await open_view(visit.app, visit.actor, "")
    for one in await visit.app.store.read(view.lists):
        if one.id == visit.number("list"):
            return one, _named(view.owners[one.scope], one.text)
    raise Missing(tr("There is no such list here."))


def _named(owner: Owner, name: str) -> str:
    return f"{owner.name}: {name or 'to-do'}" if owner.name else name or "to-do"


async def _do(visit: Visit, meant: int, said: str, operation: Callable[[Request], Awaitable[Step]]) -> str:
    async def share(text: str, *, scope: int, typed: bool) -> None:
        """They typed the words under this owner's name, and the view has just asked who is in the room."""
        if scope != meant:
            raise Missing(tr("There is no such list here."))

    step = await operation(Request(visit.app, visit.actor, str(visit.address), said, share))
    return plain((await visit.perform(lambda db, _: step(db))).text)


def _shown(db: Connection, view: View) -> list[Shown]:
    shown = []
    for twins in view.grouped(view.lists(db)):
        first = twins[0]
        still_open = [(item, wording.details_of(db, view, item)) for item in view.open_items(db, twins)]
        ticked = view.closed_items(db, twins)[:MOST_TICKED]
        name = first.text or names.title("")
        shown.append(Shown(first.id, name, view.owners[first.scope].shown, still_open, ticked))
    return shown
