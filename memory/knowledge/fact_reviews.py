"""The messages that have yet to be reviewed for facts."""

from msgspec import Struct
from sqlalchemy import Connection, exists, func, select

from memory import transcripts, watermarks
from memory.inbox import MESSAGE, UNFINISHED, inbox
from memory.knowledge.facts import CURRENT, facts
from memory.scopes import scopes
from memory.transcripts import Entry, messages


class Backlog(Struct):
    said: list[Entry]  # in chats; not in imports or jobs, and not forgotten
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
    in_a_chat = exists().where(inbox.c.id == messages.c.turn, inbox.c.kind == MESSAGE)
    is_new = (messages.c.scope == scope, messages.c.id > after, messages.c.id <= newest)
    said = transcripts.matching(db, *is_new, in_a_chat, transcripts.SPOKEN, limit=limit)
    more = len(said) == limit
    return Backlog(said, said[-1].id if more else newest, more)
