"""The chat messages that are past a watermark: those that capture or a digest has yet to read."""

from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Connection, exists, false, func, or_, select

from memory import transcripts, watermarks
from memory.inbox import MESSAGE, UNFINISHED, inbox
from memory.knowledge.facts import CURRENT, facts
from memory.scopes import Audience, scopes
from memory.sessions import sessions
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


def scopes_for_capture(db: Connection, kind: str) -> list[int]:
    """The scopes with something to review, unless a turn of this kind is already on its way for them."""
    queued = set(db.scalars(select(inbox.c.scope).where(UNFINISHED, inbox.c.kind == kind)))
    return [scope for scope in db.scalars(_BEHIND) if scope not in queued]


def for_capture(db: Connection, scope: int, limit: int) -> Backlog:
    after = int(watermarks.get(db, "capture", [scope]))
    newest = db.scalar(select(func.max(messages.c.id)).where(messages.c.scope == scope)) or 0
    in_a_chat = exists().where(inbox.c.id == messages.c.turn, inbox.c.kind == MESSAGE)
    is_new = (messages.c.scope == scope, messages.c.id > after, messages.c.id <= newest)
    said = transcripts.matching(db, *is_new, in_a_chat, transcripts.SPOKEN, limit=limit)
    more = len(said) == limit
    return Backlog(said, said[-1].id if more else newest, more)


def for_digest(
    db: Connection, audience: Audience, channels: Sequence[str], first_since: float, limit: int
) -> list[Entry]:
    """A first digest has no watermark, and starts at the time `first_since`."""
    after = int(watermarks.get(db, "digest", audience.own))
    on_a_channel = or_(false(), *(sessions.c.lane.startswith(f"{c}:", autoescape=True) for c in channels))
    in_a_chat = exists().where(sessions.c.id == messages.c.session, on_a_channel)
    is_new = messages.c.id > after if after else messages.c.time >= first_since
    is_theirs = messages.c.scope.in_(audience.own) & (messages.c.id <= transcripts.newest_id(db))
    return transcripts.matching(db, is_theirs, is_new, in_a_chat, transcripts.SPOKEN, limit=limit)
