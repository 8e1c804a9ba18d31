"""Lists and their items. An item has its list's scope.

What people delete is only marked: it can be put back, and an erasure needs its words to find their repeats.
"""

import time
from collections.abc import Collection, Sequence
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import Column, Connection, Double, Index, delete, exists, func, insert, select, update

from memory import provenance, watermarks
from memory.knowledge.facts import facts
from memory.schema import Id, fetch, flag, table, without_id
from memory.scopes import SHARED, Audience
from memory.transcripts import messages

State = Literal["open", "done", "judged", "dropped", "moved"]  # "judged" is done, by the nightly check


class List(Struct, frozen=True, kw_only=True):
    id: int = 0
    scope: int
    author: int | None = None  # who named it
    text: str = ""  # its name, which a scope's to-do list lacks
    typed: bool = False  # a person wrote the name, and no model
    outside: bool = False  # a model wrote it that had read text from outside
    created: float = 0
    deleted: bool = False

    @property
    def source(self) -> provenance.Source:
        return provenance.Source(lists.name, self.id)


class Todo(Struct, frozen=True, kw_only=True):
    id: int = 0
    scope: int
    author: int | None
    address: str  # the chat that it was added in
    text: str
    state: State = "open"
    created: float = 0
    closed: float = 0  # the same for items that were closed together
    list: int
    assignee: int | None = None  # an account's scope
    due: str | None = None  # an ISO date
    typed: bool = False
    named_list: bool = False  # its author typed the list's name too, so the name is also theirs
    outside: bool = False  # a guest wrote it, or a model that had read text from outside

    @property
    def source(self) -> provenance.Source:
        return provenance.Source(todos.name, self.id)


lists = table("lists", List)
todos = table(
    "todos",
    Todo,
    Column("closed", Double, nullable=False, server_default="0"),
    Column("list", Id, nullable=False, server_default="0"),
    *map(flag, ("typed", "named_list", "outside")),
    Index(None, "state", "scope"),
    Index(None, "list", "state"),
)
Index(None, todos.c.assignee, sqlite_where=todos.c.assignee.is_not(None))
_ON_A_TODO_LIST = exists().where(lists.c.id == todos.c.list, lists.c.text == "")


def lists_in(db: Connection, scopes: Collection[int]) -> list[List]:
    return fetch(db, List, select(lists).where(lists.c.scope.in_(scopes)).order_by(lists.c.id))


def add_list(db: Connection, new: List) -> List:
    values: dict[str, Any] = without_id(new) | {"created": time.time()}
    return fetch(db, List, insert(lists).returning(lists), **values)[0]


def change_lists(db: Connection, ids: Sequence[int], /, **values: object) -> None:
    if values.get("text"):  # a removal spares words that are older than their source
        values["created"] = time.time()
    db.execute(update(lists).where(lists.c.id.in_(ids)).values(values))


def remove_names(db: Connection, ids: Sequence[int]) -> None:
    """A list that has items stays, under its number."""
    for number in ids:
        change_lists(db, [number], text=f"list {number}", author=None, typed=True, outside=False)
    remove_empty(db, ids)


def remove_empty(db: Connection, ids: Collection[int]) -> None:
    db.execute(delete(lists).where(lists.c.id.in_(ids), ~exists().where(todos.c.list == lists.c.id)))


def other_namer(db: Connection, list_id: int, apart_from: Sequence[int]) -> int | None:
    """An account that has typed this list's name too."""
    theirs = (todos.c.list == list_id, todos.c.named_list, todos.c.author.not_in(apart_from))
    account: int | None = db.scalar(select(todos.c.author).where(*theirs).order_by(todos.c.id).limit(1))
    return account


def forget_namers(db: Connection, list_ids: Sequence[int]) -> None:
    db.execute(update(todos).where(todos.c.list.in_(list_ids)).values(named_list=False))


def unassign(db: Connection, accounts: Sequence[int]) -> None:
    db.execute(update(todos).where(todos.c.assignee.in_(accounts)).values(assignee=None))


def add(db: Connection, new: Todo) -> Todo:
    values: dict[str, Any] = without_id(new) | {"created": time.time()}
    return fetch(db, Todo, insert(todos).returning(todos), **values)[0]


def change(db: Connection, ids: Sequence[int], /, **values: object) -> None:
    db.execute(update(todos).where(todos.c.id.in_(ids)).values(values))


def open_on(db: Connection, list_ids: Sequence[int]) -> list[Todo]:
    query = select(todos).where(todos.c.list.in_(list_ids), todos.c.state == "open")
    return fetch(db, Todo, query.order_by(todos.c.id))


def closed_on(db: Connection, list_ids: Sequence[int], most: int) -> list[Todo]:
    """The last to be closed come first."""
    query = select(todos).where(todos.c.list.in_(list_ids), todos.c.state.in_(("done", "judged", "dropped")))
    return fetch(db, Todo, query.order_by(todos.c.closed.desc(), todos.c.id).limit(most))


def judged_on(db: Connection, list_ids: Sequence[int], since: float) -> list[Todo]:
    query = select(todos).where(todos.c.list.in_(list_ids), todos.c.state == "judged", todos.c.closed > since)
    return fetch(db, Todo, query.order_by(todos.c.id))


def close(db: Connection, audience: Audience, ids: Sequence[int], state: State) -> list[int]:
    """Returns the ids that were open and the audience's own."""
    which = (todos.c.id.in_(ids), todos.c.scope.in_(audience.own), todos.c.state == "open")
    closing = update(todos).where(*which).values(state=state, closed=time.time())
    return list(db.scalars(closing.returning(todos.c.id)))


def to_do(db: Connection, audience: Audience) -> list[Todo]:
    """What is open on the audience's own to-do list."""
    query = select(todos).where(todos.c.state == "open", todos.c.scope.in_(audience.own), _ON_A_TODO_LIST)
    return fetch(db, Todo, query.order_by(todos.c.id))


def awaiting_check(db: Connection, before: float) -> list[Todo]:
    """The oldest open to-do of each chat where, before then, something new was said or remembered."""
    checked = (todos.c.state == "open", todos.c.scope != SHARED, _ON_A_TODO_LIST)
    oldest = db.scalars(select(func.min(todos.c.id)).where(*checked).group_by(todos.c.scope)).all()
    found = []
    for item in fetch(db, Todo, select(todos).where(todos.c.id.in_(oldest))):
        since = max(item.created, watermarks.get(db, "todo_check", [item.scope]))
        typed = (messages.c.scope == item.scope, messages.c.role == "user", messages.c.searchable)
        said = exists().where(*typed, messages.c.time > since, messages.c.time < before)
        kept = exists().where(facts.c.scope == item.scope, facts.c.created > since, facts.c.created < before)
        if db.scalar(select(said | kept)):
            found.append(item)
    return found
