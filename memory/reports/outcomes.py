"""What became of people's messages, as the inbox and the outbox record it. No text is read."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, func, or_, select

from memory.chats.questions import questions
from memory.inbox import FROM_PEOPLE, UNFINISHED, inbox
from memory.outbox import PENDING, outbox
from memory.people import accounts

_SHOWN = ("id", "received", "finished", "address", "lane", "state", "reason", "waiting_since")
_MESSAGES = (
    select(*(inbox.c[name] for name in _SHOWN), accounts.c.name)
    .outerjoin(accounts, accounts.c.scope == inbox.c.author)
    .where(inbox.c.kind.in_(FROM_PEOPLE))
    .order_by(inbox.c.id.desc())
)


def numbered(turn: int) -> ColumnElement[bool]:
    return inbox.c.id == turn


def at(addresses: Sequence[str], authors: Sequence[int] = ()) -> ColumnElement[bool]:
    """In these chats or their threads, or by these accounts anywhere."""
    threads = (inbox.c.address.startswith(f"{address}/", autoescape=True) for address in addresses)
    return or_(inbox.c.address.in_(addresses), inbox.c.author.in_(authors), *threads)


def on(channel: str) -> ColumnElement[bool]:
    return inbox.c.source == channel


def latest(
    db: Connection, which: ColumnElement[bool] | None, limit: int, excluding: int = 0
) -> Sequence[Any]:
    query = _MESSAGES if which is None else _MESSAGES.where(which)
    return db.execute(query.where(inbox.c.id != excluding).limit(limit)).all()


def replies(db: Connection, turn: int) -> Sequence[Any]:
    return db.execute(
        select(outbox.c.state, outbox.c.reason, outbox.c.outage).where(outbox.c.turn == turn)
    ).all()


def ahead_of(db: Connection, turn: int, lane: str) -> int | None:
    earlier = select(inbox.c.id).where(UNFINISHED, inbox.c.lane == lane, inbox.c.id < turn)
    first: int | None = db.scalar(earlier.order_by(inbox.c.id).limit(1))
    return first


def is_asking(db: Connection, turn: int) -> bool:
    return bool(
        db.scalar(select(questions.c.id).where(questions.c.turn == turn, questions.c.answer.is_(None)))
    )


class Backlog(Struct):
    running: int
    queued: int
    unsent: int  # not counting what waits for the next `mynah chat`


def backlog(db: Connection) -> Backlog:
    by_state = select(inbox.c.state, func.count()).where(UNFINISHED).group_by(inbox.c.state)
    turns = dict(db.execute(by_state).all())
    unsent = db.scalar(select(func.count()).where(PENDING, ~outbox.c.address.startswith("terminal:")))
    return Backlog(turns.get("running", 0), turns.get("queued", 0), unsent or 0)
