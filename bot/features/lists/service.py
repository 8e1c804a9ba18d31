"""What can be done with items. Each operation says what it did, and to whose list."""

import time
from collections.abc import Sequence
from datetime import date

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.access import Principal
from bot.app import App
from bot.errors import UserError
from bot.features.lists import details, items, names, storing, wording
from bot.features.lists.reach import open_view, view_here
from bot.features.lists.request import Outcome, Request, Step
from bot.features.lists.view import HOUSEHOLD, ListError, View
from i18n import tr, tr_noop
from memory.work import todos
from memory.work.todos import List, Todo

MOST_SUGGESTED = 10
ADDED = tr_noop("Added to {list}: {items}")
STARTED = tr_noop("Started {list}: {items}")
ALREADY_ON = tr_noop("Already on {list}: {items}")
ALREADY_TICKED = tr_noop("Already ticked off: {items}")


async def view_for(request: Request, name: str) -> View:
    if len(name) > 4 * storing.NAME_LENGTH:  # it may come with its owner's name
        storing.check_name(name)
    if request.actor.room and names.is_private(name):
        raise UserError(tr("A private list can be used only in our direct chat."))
    view = await open_view(request.app, request.actor, name)
    if (
        HOUSEHOLD.scope not in view.owners
        and View(view.actor, {HOUSEHOLD.scope: HOUSEHOLD}).owner_in(name)[0]
    ):
        raise UserError(tr("The household's lists are for members, and in a room need `/room shared on`."))
    return view


async def open_texts(app: App, actor: Principal) -> list[str]:
    view = await open_view(app, actor, "")
    return [item.text for item in await app.store.read(lambda db: view.open_items(db, view.lists(db)))]


async def for_the_day(app: App, actor: Principal, today: date) -> Outcome:
    view = await open_view(app, actor, "")
    return await app.store.read(wording.overview, view, today)


async def show(request: Request, name: str) -> Step:
    view = await view_for(request, name)
    return lambda db: wording.listing(db, view, view.find(db, name))


async def then_show(request: Request, change: Step, every_list: bool) -> Step:
    """After the change, every list, or the one that it touched."""
    view = await view_for(request, "")

    def step(db: Connection) -> Outcome:
        try:
            news = change(db)
        except ListError as error:  # what the sender saw was out of date
            if not error.shown:
                raise
            news = Outcome(str(error), error.shown)
        lists = view.lists(db)
        touched = _holding(lists, [row for row in news.shown if isinstance(row, Todo)])
        if touched and not every_list:
            lists = view.twins(lists, touched[0])
        return wording.listing(db, view, lists, news)

    return step


async def add(request: Request, name: str, texts: Sequence[str], assignee: str = "", due: str = "") -> Step:
    texts = _tidy(texts)
    actor, store = request.actor, request.app.store
    view = await view_for(request, name if names.key(name) else f"{name} to-do")
    target = await store.read(view.target, name)
    storing.check_name(target.text)
    values = await store.read(details.read, request, assignee, due)
    if not target.id:
        actor.require("member")
    if not view.is_own(target):
        # Outside text could steer the sender's words to a list that they never meant.
        must_name = request.tainted or (not target.id and bool(target.text))
        is_meant = not must_name or request.named(target.text or view.owners[target.scope].name)
        question = tr("May I add this to {list}?", list=view.owners[target.scope].title(target.text))
        shown = "\n".join([question, *texts])
        await request.share(shown, scope=target.scope, typed=is_meant and all(map(request.typed, texts)))

    def step(db: Connection) -> Outcome:
        onto = storing.row_for(db, request, view, target)
        lists = view.lists(db)
        twins = view.twins(lists, onto)
        there = {items.identity(item.text): item for item in view.open_items(db, twins)}
        given: dict[tuple[str, ...], str] = {}
        for text in texts:
            given.setdefault(items.identity(text), text)
        repeated = [there[identity] for identity in given if identity in there]
        added = storing.add_items(db, request, onto, [given[one] for one in given if one not in there])
        lines = wording.by_list(ADDED if target.id or not onto.text else STARTED, view, twins, added)
        lines += wording.by_list(ALREADY_ON, view, twins, repeated)
        lines += _set(db, view, [*added, *repeated], values)
        namesakes = [one for one in view.matching(lists, name) if one not in twins] if onto.text else []
        lines += [tr("There is also {lists}.", lists=view.titles(namesakes))] if namesakes else []
        return Outcome("\n".join(lines), [*twins, *namesakes, *added, *repeated])

    return step


async def tick(request: Request, name: str, wanted: Sequence[str]) -> Step:
    """Ticks those that are beyond doubt, and asks about the others."""
    view = await view_for(request, name)

    def step(db: Connection) -> Outcome:
        lists = view.find(db, name)
        among, others = view.open_items(db, lists), view.closed_items(db, lists)
        chosen, doubts = _choose(view, lists, wanted, among, others, ALREADY_TICKED)
        todos.change(db, [item.id for item in chosen], state="done", closed=time.time())
        lines = wording.by_list(tr_noop("Ticked off {list}: {items}"), view, lists, chosen)
        shown = [*_holding(lists, chosen), *chosen, *doubts.shown]
        return Outcome("\n".join([*lines, doubts.text]).strip(), shown, wording.undo_button(chosen))

    return step


async def put_back(request: Request, name: str, wanted: Sequence[str], with_the_rest: bool = False) -> Step:
    """With no items, what was closed last. `with_the_rest`: also all that was closed together with them."""
    view = await view_for(request, name)

    def step(db: Connection) -> Outcome:
        lists = view.find(db, name, deleted_too=True)
        closed, still_open = view.closed_items(db, lists), view.open_items(db, lists)
        if not closed and not wanted:
            raise UserError(tr("There is nothing to put back."))
        chosen, doubts = closed[:1], Outcome("")
        if wanted:
            chosen, doubts = _choose(
                view, lists, wanted, closed, still_open, tr_noop("Already open: {items}")
            )
        if with_the_rest or not wanted:
            chosen = [item for item in closed if item in chosen or 0 < item.closed == chosen[0].closed]
        there = {(item.list, items.identity(item.text)) for item in still_open}
        back = [item for item in chosen if (item.list, items.identity(item.text)) not in there]
        todos.change(db, [item.id for item in back], state="open", closed=0)
        for one in _holding(lists, back):
            todos.change_lists(db, [one.id], deleted=False)
            storing.check_size(db, one.id)
        lines = wording.by_list(tr_noop("Back on {list}: {items}"), view, lists, back)
        lines += wording.by_list(ALREADY_ON, view, lists, [item for item in chosen if item not in back])
        shown = [*_holding(lists, chosen), *chosen, *doubts.shown]
        return Outcome("\n".join([*lines, doubts.text]).strip(), shown)

    return step


async def change(request: Request, name: str, wanted: str, assignee: str = "", due: str = "") -> Step:
    view = await view_for(request, name)

    def step(db: Connection) -> Outcome:
        if not (values := details.read(db, request, assignee, due)):
            raise UserError(tr("Say whom the item is for, or when it is due."))
        lists = view.find(db, name)
        among, others = view.open_items(db, lists), view.closed_items(db, lists)
        chosen, _ = _choose(view, lists, [wanted], among, others, ALREADY_TICKED)
        [one] = _holding(lists, chosen)
        changed = tr("On {list}: {items}", list=view.title(one), items=_set(db, view, chosen, values)[0])
        return Outcome(changed, [one, *chosen])

    return step


def update_to_do(
    db: Connection, request: Request, new: Sequence[str], done: Sequence[int], drop: Sequence[int]
) -> list[Todo]:
    """Changes the chat's own to-do list, and returns the items that are then open."""
    audience = request.actor.audience
    closed = todos.close(db, audience, done, "done") + todos.close(db, audience, drop, "dropped")
    if unknown := {*done, *drop} - set(closed):
        raise UserError(f"No open item has the id {min(unknown)}. Call todo without arguments to see them.")
    storing.check_items(new)
    if new:
        onto = storing.row_for(db, request, view_here(request.actor), List(scope=audience.scope))
        storing.add_items(db, request, onto, new)
    return todos.to_do(db, audience)


async def mentioned(request: Request, texts: Sequence[str]) -> str:
    """The name of the one list that the message mentions apart from its items, else of the only one."""
    view = await view_for(request, "")
    words = names.key(request.said).difference(*map(names.key, texts))
    lists = await request.app.store.read(view.lists)
    known = {names.key(one.text): one.text for one in lists if one.text}
    found = [name for key, name in known.items() if key <= words]
    found = found or ["to-do"] * (words >= names.TO_DO)
    found = found or [one.text for one in lists if view.is_own(one)]
    return found[0] if len(found) == 1 else ""


def _choose(
    view: View,
    lists: Sequence[List],
    wanted: Sequence[str],
    among: Sequence[Todo],
    others: Sequence[Todo],
    if_other: str,
) -> tuple[list[Todo], Outcome]:
    """The items that are meant, and what to say of each text that does not mean one. Raises if none does."""
    by_id = {one.id: one for one in lists}
    chosen: list[Todo] = []
    lines: list[str] = []
    shown: list[List | Todo] = []

    def placed(found: Sequence[Todo]) -> str:
        shown.extend([*_holding(lists, found), *found])
        return "; ".join(
            tr("{item} on {list}", item=wording.numbered(item), list=view.title(by_id[item.list]))
            for item in found
        )

    for text in _tidy(wanted):
        written = escape_markdown(text)
        found = items.named(text, among)
        if not found and (settled := items.named(text, others)[:1]):
            lines.append(tr(if_other, items=placed(settled)))
            continue
        found = found or items.containing(text, among)
        if len({(item.list, items.identity(item.text)) for item in found}) == 1:
            chosen += [] if found[0] in chosen else found[:1]
        elif near := (found or items.resembling(text, among))[:MOST_SUGGESTED]:
            lines.append(tr("I left “{item}”. Do you mean: {items}?", item=written, items=placed(near)))
        elif len(view.grouped(lists)) == 1:
            shown += lists
            lines.append(tr("“{item}” is not on {list}.", item=written, list=view.title(lists[0])))
        else:
            lines.append(tr("“{item}” is not on any list here.", item=written))
    if not chosen:
        raise ListError("\n".join(lines + [tr(wording.UNREACHABLE)] * view.unreachable), shown)
    return chosen, Outcome("\n".join(lines), shown)


def _set(db: Connection, view: View, chosen: Sequence[Todo], values: dict[str, object]) -> list[str]:
    """Returns a line for each item that has changed."""
    if not values:
        return []
    todos.change(db, [item.id for item in chosen], **values)
    return [wording.described(db, view, replace(item, **values)) for item in chosen]


def _holding(lists: Sequence[List], found: Sequence[Todo]) -> list[List]:
    ids = {item.list for item in found}
    return [one for one in lists if one.id in ids]


def _tidy(texts: Sequence[str]) -> list[str]:
    storing.check_items(texts)
    if not (tidy := [" ".join(text.split()) for text in texts if text.strip()]):
        raise UserError(tr("Name at least one item."))
    return tidy
