"""Sessions: the transcript in one lane until `/new`, with its settings and its frozen prompt."""

import time
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from sqlalchemy import Column, Connection, Double, Index, bindparam, func, insert, select, update

from memory.prepared import Prepared
from memory.schema import fetch, fetch_one, table

CONTINUES = "continues"  # a setting of background work's session: the id of the chat's session that it left


class Epoch(Struct, frozen=True, kw_only=True):
    """The start of every request, unchanged until the epoch ends, so that providers can cache it."""

    system: str
    basis: str  # a digest of the rights, tools and summary that it was made for
    after: int  # its first message follows this one
    began: float = 0


class Summary(Struct, frozen=True, kw_only=True):
    """Stands, in the prompt, for the messages after `head` and up to `covers`."""

    text: str
    head: int
    covers: int
    untrusted: bool = False  # it tells of text from outside
    made: float = 0


class Session(Struct, kw_only=True):
    id: int
    scope: int
    lane: str  # a chat's address, or a name such as "job:7" or "import:family"
    title: str = ""
    started: float
    settings: dict[str, Any]  # a chat's choices, such as "model", "effort" and "queue"
    epoch: Epoch | None
    summary: Summary | None


sessions = table(
    "sessions",
    Session,
    Column("opened", Double, nullable=False),  # the session opened last is its lane's current one
    Index(None, "lane", "opened"),
    Index(None, "scope"),
)


_BY_ID = Prepared(select(sessions).where(sessions.c.id == bindparam("id")))
_LAST_OPENED = Prepared(select(func.max(sessions.c.opened)).where(sessions.c.lane == bindparam("lane")))
_NEWEST_FIRST = (
    select(sessions)
    .where(sessions.c.lane == bindparam("lane"), sessions.c.scope == bindparam("scope"))
    .order_by(sessions.c.opened.desc(), sessions.c.id.desc())
)
_CURRENT = Prepared(_NEWEST_FIRST.limit(1))
_START = Prepared(insert(sessions).returning(sessions))
_CHANGE = Prepared(update(sessions).where(sessions.c.id == bindparam("session")))
_MOVE = Prepared(
    update(sessions).where(sessions.c.scope == bindparam("of"), sessions.c.lane == bindparam("was"))
)


def start(
    db: Connection,
    scope: int,
    lane: str,
    *,
    title: str = "",
    started: float | None = None,
    settings: dict[str, Any] | None = None,
) -> Session:
    opened = _after_all_in(db, lane) if started is None else started
    started = time.time() if started is None else started
    values = {"scope": scope, "lane": lane, "title": title, "started": started, "opened": opened}
    return fetch(db, Session, _START, settings=settings or {}, **values)[0]


def get(db: Connection, session: int) -> Session | None:
    return fetch_one(db, Session, _BY_ID, id=session)


def find_current(db: Connection, scope: int, lane: str) -> Session | None:
    return fetch_one(db, Session, _CURRENT, scope=scope, lane=lane)


def current(db: Connection, scope: int, lane: str) -> Session:
    """The lane's current session, started if there is none."""
    return find_current(db, scope, lane) or start(db, scope, lane)


def in_lane(db: Connection, scope: int, lane: str, limit: int | None) -> list[Session]:
    """The current session first, then those that were used before it."""
    return fetch(db, Session, _NEWEST_FIRST.limit(limit), scope=scope, lane=lane)


def reopen(db: Connection, session: int) -> None:
    opened = _after_all_in(db, fetch(db, Session, _BY_ID, id=session)[0].lane)
    _CHANGE.run(db, session=session, opened=opened, epoch=None)


def move(db: Connection, scope: int, lane: str, to: str) -> None:
    _MOVE.run(db, of=scope, was=lane, lane=to)


def _after_all_in(db: Connection, lane: str) -> float:
    """Now, unless the clock has been set back since the lane's current session was opened."""
    return max(time.time(), (_LAST_OPENED.scalar(db, lane=lane) or 0) + 0.001)


def configure(db: Connection, scope: int, lane: str, /, **settings: Any) -> None:
    session = current(db, scope, lane)
    _CHANGE.run(db, session=session.id, settings=session.settings | settings)


def set_epoch(db: Connection, session: int, epoch: Epoch | None) -> None:
    """With `None`, the next turn builds its prompt anew."""
    _CHANGE.run(db, session=session, epoch=epoch)


def set_summary(db: Connection, session: int, summary: Summary | None) -> None:
    """This also ends the epoch, whose basis no longer matches."""
    _CHANGE.run(db, session=session, summary=summary)


def end_epochs(db: Connection, scopes: Iterable[int] | None = None) -> None:
    """End the epochs of these scopes' sessions, or of all."""
    ending = update(sessions).where(sessions.c.epoch.is_not(None)).values(epoch=None)
    db.execute(ending if scopes is None else ending.where(sessions.c.scope.in_(scopes)))
