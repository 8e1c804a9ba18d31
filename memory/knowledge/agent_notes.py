"""What each resident agent has noted for itself, filed in the scope where it learned it."""

from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Connection, Index, delete, insert, select

from memory.schema import fetch, table
from memory.scopes import Audience


class Note(Struct, frozen=True):
    id: int
    scope: int
    author: int | None
    agent: str
    text: str


notes = table("agent_notes", Note, Index(None, "scope", "agent"))


def add(db: Connection, scope: int, author: int | None, agent: str, text: str) -> None:
    db.execute(insert(notes), {"scope": scope, "author": author, "agent": agent, "text": text})


def of(db: Connection, audience: Audience, agent: str | None = None) -> list[Note]:
    query = select(notes).where(notes.c.scope.in_(audience.own)).order_by(notes.c.id)
    return fetch(db, Note, query if agent is None else query.filter_by(agent=agent))


def remove(db: Connection, audience: Audience, ids: Sequence[int]) -> None:
    db.execute(delete(notes).where(notes.c.id.in_(ids), notes.c.scope.in_(audience.own)))
