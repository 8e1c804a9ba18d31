"""How far each scope's messages have been reviewed for facts."""

import msgspec
from msgspec import Struct
from sqlalchemy import Column, Connection, Table, func, insert, select, update

from memory import provenance
from memory.inbox import MESSAGE, UNFINISHED, inbox
from memory.knowledge.facts import CURRENT, facts
from memory.schema import Id, metadata
from memory.scopes import scopes
from memory.transcripts import messages

fact_reviews = Table(
    "fact_reviews",
    metadata,
    Column("scope", Id, primary_key=True, autoincrement=False),
    Column("through", Id, nullable=False),  # the last message that was reviewed
)
_VISIBLE = messages.c.searchable & ~messages.c.hidden


class Said(Struct):
    id: int
    session: int
    author: int | None
    role: str
    sender: str
    time: float
    text: str

    @property
    def source(self) -> provenance.Source:
        return provenance.as_read(messages.name, self.id, self.text)


class Backlog(Struct):
    said: list[Said]  # in chats; not in imports or jobs, and not forgotten
    through: int
    more: bool


_NEWEST = select(func.max(messages.c.id)).where(messages.c.scope == scopes.c.id).scalar_subquery()
_BEHIND = (
    select(scopes.c.id)
    .outerjoin(fact_reviews, fact_reviews.c.scope == scopes.c.id)
    .where(func.coalesce(fact_reviews.c.through, 0) < _NEWEST)
    .union(select(facts.c.scope).where(facts.c.unchecked, CURRENT))
)


def behind(db: Connection, kind: str) -> list[int]:
    """The scopes with something to review, unless a turn of this kind is already on its way for them."""
    queued = set(db.scalars(select(inbox.c.scope).where(UNFINISHED, inbox.c.kind == kind)))
    return [scope for scope in db.scalars(_BEHIND) if scope not in queued]


def backlog(db: Connection, scope: int, limit: int) -> Backlog:
    after = db.scalar(select(fact_reviews.c.through).where(fact_reviews.c.scope == scope)) or 0
    newest = db.scalar(select(func.max(messages.c.id)).where(messages.c.scope == scope)) or 0
    rows = db.execute(
        select(*(messages.c[name] for name in Said.__struct_fields__))
        .join(inbox, inbox.c.id == messages.c.turn)
        .where(messages.c.scope == scope, messages.c.id > after, messages.c.id <= newest)
        .where(inbox.c.kind == MESSAGE, messages.c.role != "tool", messages.c.text != "", _VISIBLE)
        .order_by(messages.c.id)
        .limit(limit)
    ).all()
    more = len(rows) == limit
    said = msgspec.convert(rows, list[Said], from_attributes=True)
    return Backlog(said, said[-1].id if more else newest, more)


def advance(db: Connection, scope: int, through: int) -> None:
    if not db.execute(
        update(fact_reviews).where(fact_reviews.c.scope == scope), {"through": through}
    ).rowcount:
        db.execute(insert(fact_reviews), {"scope": scope, "through": through})
