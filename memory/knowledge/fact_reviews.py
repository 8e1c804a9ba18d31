"""The messages that have yet to be reviewed for facts."""

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, func, select

from memory import provenance, watermarks
from memory.inbox import MESSAGE, UNFINISHED, inbox
from memory.knowledge.facts import CURRENT, facts
from memory.scopes import scopes
from memory.transcripts import messages

_VISIBLE = messages.c.searchable & ~messages.c.hidden


class Unreviewed(Struct):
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
    said: list[Unreviewed]  # in chats; not in imports or jobs, and not forgotten
    through: int  # the watermark, once they are reviewed
    more: bool  # others wait behind them


_NEWEST = select(func.max(messages.c.id)).where(messages.c.scope == scopes.c.id).scalar_subquery()
_BEHIND = (
    select(scopes.c.id)
    .where(watermarks.of("capture", scopes.c.id) < _NEWEST)
    .union(select(facts.c.scope).where(facts.c.unchecked, CURRENT))
)


def behind(db: Connection, kind: str) -> list[int]:
    """The scopes with something to review, unless a turn of this kind is already on its way for them."""
    queued = set(db.scalars(select(inbox.c.scope).where(UNFINISHED, inbox.c.kind == kind)))
    return [scope for scope in db.scalars(_BEHIND) if scope not in queued]


def backlog(db: Connection, scope: int, limit: int) -> Backlog:
    after = int(watermarks.get(db, "capture", [scope]))
    newest = db.scalar(select(func.max(messages.c.id)).where(messages.c.scope == scope)) or 0
    rows = db.execute(
        select(*(messages.c[name] for name in Unreviewed.__struct_fields__))
        .join(inbox, inbox.c.id == messages.c.turn)
        .where(messages.c.scope == scope, messages.c.id > after, messages.c.id <= newest)
        .where(inbox.c.kind == MESSAGE, messages.c.role != "tool", messages.c.text != "", _VISIBLE)
        .order_by(messages.c.id)
        .limit(limit)
    ).all()
    more = len(rows) == limit
    said = msgspec.convert(rows, list[Unreviewed], from_attributes=True)
    return Backlog(said, said[-1].id if more else newest, more)
