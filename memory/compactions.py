"""The lineage of each session's summaries: which messages each one stood for, and what it was built on.

Only the current summary's text is kept, on its session, so that nothing erased lives on in an older one.
"""

import time
from typing import Literal

from msgspec import Struct, field
from sqlalchemy import Column, Connection, Index, insert, select

from memory.schema import Id, fetch, table, without_id


class Round(Struct, kw_only=True):
    """One attempt at a summary."""

    outcome: Literal["done", "stopgap", "failed"]  # a stopgap is a summary made without the model
    parent: int | None = None  # the round whose summary this one updates
    covers: int = 0
    digested: int = 0  # the model has read up to this message; a stopgap covers more than that
    before: int = 0  # the size of the prompt, in tokens
    after: int = 0
    time: float = field(default_factory=time.time)
    id: int = 0


compactions = table(
    "compactions",
    Round,
    Column("scope", Id, nullable=False),
    Column("session", Id, nullable=False),
    Index(None, "session", "id"),
)


def add(db: Connection, scope: int, session: int, made: Round) -> None:
    db.execute(insert(compactions), without_id(made) | {"scope": scope, "session": session})


def latest(db: Connection, session: int, count: int = 8, covers: int | None = None) -> list[Round]:
    """Newest first."""
    query = select(compactions).where(compactions.c.session == session)
    if covers is not None:
        query = query.where(compactions.c.covers == covers)
    return fetch(db, Round, query.order_by(compactions.c.id.desc()).limit(count))
