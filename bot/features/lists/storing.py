"""New lists and items, within their limits, and with where their words came from."""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from bot.errors import UserError
from bot.features.lists.request import Request
from bot.features.lists.view import View
from i18n import tr, tr_noop
from memory import provenance
from memory.scopes import scopes
from memory.work import todos
from memory.work.todos import List, Todo

MOST_OPEN = 200
ITEM_LENGTH = 500
MOST_LISTS = 100  # of one owner
NAME_LENGTH = 80
TOO_MUCH = tr_noop("A list holds {items} open items of up to {length} characters.")


def check_items(texts: Sequence[str]) -> None:
    if len(texts) > MOST_OPEN or any(len(text) > ITEM_LENGTH for text in texts):
        raise UserError(tr(TOO_MUCH, items=MOST_OPEN, length=ITEM_LENGTH))


def check_name(name: str) -> None:
    if len(name) > NAME_LENGTH:
        raise UserError(tr("A list's name can have {name_length} characters.", name_length=NAME_LENGTH))


def check_size(db: Connection, list_id: int) -> None:
    if len(todos.open_on(db, [list_id])) > MOST_OPEN:
        raise UserError(tr(TOO_MUCH, items=MOST_OPEN, length=ITEM_LENGTH))


def named_by(request: Request, one: List) -> List:
    """The list, with its name as the sender's words or their model's."""
    typed = request.named(one.text)
    outside = bool(one.text) and request.is_outside(typed)
    return replace(one, author=request.actor.id if one.text else None, typed=typed, outside=outside)


def row_for(db: Connection, request: Request, view: View, wanted: List) -> List:
    """The stored list that this account writes on; it is made if need be."""
    scope = request.actor.audience.scope if view.is_own(wanted) else wanted.scope
    twins = view.twins(view.lists(db), wanted)
    if stored := next((one for one in twins if one.scope == scope), None):
        return stored
    request.actor.require("member")
    new = named_by(request, List(scope=scope, text=wanted.text))
    stored = add_list(db, new, [one.source for one in twins])
    note_origin(db, request, stored)
    return stored


def note_origin(db: Connection, request: Request, row: List | Todo) -> None:
    """So that a removal in this chat follows the words to a shared list."""
    here = request.actor.audience.scope
    if row.scope == here or not row.text:
        return
    provenance.record(db, row.scope, row.source, request.sources)
    if not row.typed:  # a model may have taken them from anything that it has seen here
        provenance.record(db, row.scope, _whole(row.scope), [_whole(here)], "read")


def _whole(scope: int) -> provenance.Source:
    return provenance.Source(scopes.name, scope)


def add_list(db: Connection, new: List, sources: Sequence[provenance.Source]) -> List:
    check_name(new.text)
    if new.text and sum(not one.deleted for one in todos.lists_in(db, [new.scope])) >= MOST_LISTS:
        raise UserError(tr("There are {most_lists} lists already. Delete one first.", most_lists=MOST_LISTS))
    stored = todos.add_list(db, new)
    provenance.record(db, stored.scope, stored.source, sources if new.text else ())
    return stored


def add_items(db: Connection, request: Request, onto: List, texts: Sequence[str]) -> list[Todo]:
    actor, added = request.actor, []
    for text in texts:
        typed = request.typed(text)
        new = Todo(scope=onto.scope, list=onto.id, author=actor.id, address=request.address, text=text)
        new = replace(
            new, typed=typed, named_list=request.named(onto.text), outside=request.is_outside(typed)
        )
        added.append(todos.add(db, new))
        note_origin(db, request, added[-1])
    check_size(db, onto.id)
    return added
