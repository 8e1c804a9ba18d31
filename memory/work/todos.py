"""Each scope's list of things to do."""

import time
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, Index, exists, func, insert, select, update

from memory import watermarks
from memory.knowledge.facts import facts
from memory.schema import fetch, table
from memory.scopes import Audience
from memory.transcripts import messages


class Todo(Struct, frozen=True):
    id: int
    scope: int
    author: int | None
    address: str  # the chat that it was added in
    text: str
    state: str  # "open", "done" or "dropped"
    created: float


todos = table("todos", Todo, Index(None, "state", "scope"))


def add(db: Connection, scope: int, author: int | None, address: str, text: str) -> None:
    place = {"scope": scope, "author": author, "address": address}
    db.execute(insert(todos), place | {"text": text, "state": "open", "created": time.time()})


def close(
    db: Connection, audience: Audience, ids: Sequence[int], state: Literal["done", "dropped"]
) -> list[int]:
    """Returns the ids that were open and the audience's own."""
    which = (todos.c.id.in_(ids), todos.c.scope.in_(audience.own), todos.c.state == "open")
    return list(db.scalars(update(todos).where(*which).values(state=state).returning(todos.c.id)))


def open_items(db: Connection, audience: Audience) -> list[Todo]:
    query = select(todos).where(todos.c.state == "open", todos.c.scope.in_(audience.own))
    return fetch(db, Todo, query.order_by(todos.c.id))


def awaiting_check(db: Connection, before: float) -> list[Todo]:
    """The oldest open item of each scope where, before then, something new was said or remembered."""
    oldest = select(func.min(todos.c.id)).where(todos.c.state == "open").group_by(todos.c.scope)
    found = []
    for item in fetch(db, Todo, select(todos).where(todos.c.id.in_(oldest))):
        since = max(item.created, watermarks.get(db, "todo_check", [item.scope]))
        typed = (messages.c.scope == item.scope, messages.c.role == "user", messages.c.searchable)
        said = exists().where(*typed, messages.c.time > since, messages.c.time < before)
        kept = exists().where(facts.c.scope == item.scope, facts.c.created > since, facts.c.created < before)
        if db.scalar(select(said | kept)):
            found.append(item)
    return found
