"""What a member can do with a list as a whole."""

import time

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.errors import UserError
from bot.features.lists import items, names, reach, storing, wording
from bot.features.lists.request import Outcome, Request, Step
from bot.features.lists.service import view_for
from bot.features.lists.view import ListError, View
from i18n import tr, tr_noop, tr_plural
from memory import provenance
from memory.work import todos
from memory.work.todos import List, State, Todo


async def create(request: Request, name: str) -> Step:
    request.actor.require("member")
    view = await view_for(request, name)
    new = view.blank(name)
    if not view.is_own(new):
        question = tr("May I start a list with this name for {name}?", name=view.owners[new.scope].shown)
        shown = f"{question}\n{new.text}"
        await request.share(shown, scope=new.scope, typed=request.typed(new.text))

    def step(db: Connection) -> Outcome:
        sentence = (
            tr_noop("There already is {list}.")
            if view.twins(view.lists(db), new)
            else tr_noop("Started {list}.")
        )
        stored = storing.row_for(db, request, view, new)
        return Outcome(tr(sentence, list=view.title(stored)), [stored])

    return step


async def rename(request: Request, name: str, to: str) -> Step:
    view, twins = await _find(request, name)
    storing.check_name(to)
    old = twins[0]
    new = storing.named_by(request, replace(old, text=names.tidy(to)))
    if not new.text:
        raise UserError(tr("Give the list a name of its own."))
    if not view.is_own(old):
        question = tr("May I give {list} this name?", list=view.owners[old.scope].title(old.text))
        shown = f"{question}\n{new.text}"
        await request.share(shown, scope=old.scope, typed=request.typed(new.text))

    def step(db: Connection) -> Outcome:
        ids = [one.id for one in twins]
        if taken := [one for one in view.twins(view.lists(db), new) if one.id not in ids]:
            raise ListError(tr("There already is {list}.", list=view.titles(taken)), taken)
        for one in twins:
            todos.add_list(db, replace(one, deleted=True))  # so that an erasure still knows the old name
            storing.note_origin(db, request, replace(one, text=new.text, typed=new.typed))
        todos.change_lists(db, ids, text=new.text, author=new.author, typed=new.typed, outside=new.outside)
        todos.forget_namers(db, ids)
        return Outcome(
            tr("Renamed {list} to {name}.", list=view.title(old), name=escape_markdown(new.text)), twins
        )

    return step


async def clear(request: Request, name: str, and_delete: bool = False) -> Step:
    view, twins = await _find(request, name)

    def step(db: Connection) -> Outcome:
        closed = _close_all(db, view, twins, "dropped", and_delete)
        sentence = (
            tr_noop("Deleted {list}, which had {items}.")
            if and_delete
            else tr_noop("Cleared {list}, which had {items}.")
        )
        text = tr(sentence, list=view.title(twins[0]), items=_count(closed))
        return Outcome(text, twins, wording.undo_button(closed))

    return step


async def move(request: Request, name: str, to: str) -> Step:
    """Only the open items go along. They join a list of the same name, if the new owner has one."""
    view, twins = await _find(request, name)
    old, actor = twins[0], request.actor
    owner = await reach.new_owner(request.app, actor, to)
    if view.twins(twins, replace(old, scope=owner.scope)):
        raise ListError(tr("That already is {list}.", list=view.title(old)), twins)
    seen = await request.app.store.read(view.open_items, twins)
    is_theirs = all(item.typed and item.author in actor.person.scopes for item in seen)
    shown = [tr("May I make this {list}?", list=owner.title(old.text)), *(item.text for item in seen)]
    is_named = not old.text or request.named(old.text)
    await request.share(
        "\n".join(shown), scope=owner.scope, typed=is_theirs and is_named and not request.by_model
    )

    def step(db: Connection) -> Outcome:
        if view.open_items(db, twins) != seen or old not in view.lists(db):
            raise UserError(tr("The list has changed meanwhile, so nothing was moved. Please ask again."))
        there = View(actor, {owner.scope: owner})
        new = replace(old, scope=owner.scope)
        onto = next(iter(there.twins(there.lists(db), new)), None) or storing.add_list(db, new, [old.source])
        known = {items.identity(item.text) for item in todos.open_on(db, [onto.id])}
        for item in seen:
            if items.identity(item.text) not in known:
                copy = todos.add(db, replace(item, scope=onto.scope, list=onto.id))
                provenance.record(db, copy.scope, copy.source, [item.source])
        storing.check_size(db, onto.id)
        _close_all(db, view, twins, "moved", and_delete=True)
        text = tr(
            "Moved {list}, with {items}. It is now {new}.",
            list=view.title(old),
            items=_count(seen),
            new=there.title(new),
        )
        return Outcome(text, twins)

    return step


async def _find(request: Request, name: str) -> tuple[View, list[List]]:
    request.actor.require("member")
    view = await view_for(request, name)
    return view, await request.app.store.read(view.find_one, name)


def _close_all(db: Connection, view: View, twins: list[List], state: State, and_delete: bool) -> list[Todo]:
    closed = view.open_items(db, twins)
    todos.change(db, [item.id for item in closed], state=state, closed=time.time())
    if and_delete:
        todos.change_lists(db, [one.id for one in twins], deleted=True)
    return closed


def _count(found: list[Todo]) -> str:
    return tr_plural("{count} open item", "{count} open items", len(found))
