"""The inbox: every piece of work, from the moment that it is accepted. Each row is one turn.

Turns in one lane run in order, one at a time. A chat's lane is its address.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

import msgspec
from msgspec import Struct
from sqlalchemy import Column, Connection, Double, Index, Row, Text, bindparam, insert, select, update

from i18n import tr
from memory import lanes, ledger, outbox, signals
from memory.prepared import Prepared
from memory.reasons import Reason
from memory.schema import Id, Json, fetch, fetch_one, table, without_id

P = ParamSpec("P")
T = TypeVar("T")
MESSAGE, COMMAND = FROM_PEOPLE = "message", "command"  # the kinds of turn that a person starts
BACKGROUND = "background"  # the source of work that nobody waits for
Ending = Literal["done", "failed", "stopped", "parked", "joined", "ignored"]


class Superseded(Exception):
    """This attempt at a turn is no longer the current one, so it may neither store nor send."""


class Unavailable(Superseded):
    """The database was lost, perhaps after the write took effect. A turn begins again from what is stored."""


class Turn(Struct, kw_only=True):
    source: str  # a channel's name, or a part of Mynah such as "scheduler"
    source_id: str  # unique within the source: a repeat is dropped
    kind: str  # picks the handler
    lane: str
    scope: int
    address: str = ""  # where the reply goes; empty for work that has none
    author: int | None = None  # the scope of the account whose rights it has
    payload: dict[str, Any] = {}
    id: int = 0
    attempt: int = 0  # the fencing token: each write for the turn must bring the current one
    stalled_attempts: int = msgspec.field(default=0, name="deaths")  # begun since it last made progress
    owner: str | None = None  # the process that runs it
    preview_id: str | None = None
    begun: list[str] | None = None  # the tool calls with side effects that have been started
    pinned: dict[str, str] | None = None  # by call, what it settled on before it changed something outside
    shown: int | None = None  # its messages up to this one have gone to the chat, ahead of its reply
    waiting_since: float | None = None  # when an outage first held it up
    received: float = 0

    @property
    def is_from_person(self) -> bool:
        return self.kind in FROM_PEOPLE


inbox = table(
    "inbox",
    Turn,
    Column("scope", Id),
    Column("payload", Json),  # dropped when the turn ends
    Column("state", Text, nullable=False),  # "queued", "running", or an `Ending`
    Column("reason", Text, nullable=False, default=""),  # why it ended so; never a person's words
    Column("finished", Double),
    Index(None, "source", "source_id", unique=True),
    Index(None, "author", "finished"),
)
UNFINISHED = inbox.c.finished.is_(None)
Index("inbox_unfinished", inbox.c.lane, inbox.c.id, sqlite_where=UNFINISHED)


_TURN = [inbox.c[field.encode_name] for field in msgspec.structs.fields(Turn)]
_SEEN = Prepared(
    select(inbox.c.id).where(
        inbox.c.source == bindparam("source"), inbox.c.source_id == bindparam("source_id")
    )
)
_ADD = Prepared(insert(inbox).returning(inbox.c.id))
_IN_LANE = select(*_TURN).where(inbox.c.lane == bindparam("in_lane"), UNFINISHED).order_by(inbox.c.id)
_FIRST_IN_LANE = Prepared(_IN_LANE.limit(1))
_IN_LANES = Prepared(
    select(*_TURN).where(
        inbox.c.lane.in_([bindparam(f"lane{place}") for place in range(lanes.MOST_LONG_WORK)]), UNFINISHED
    )
)
_RECENT = Prepared(
    select(inbox.c.finished)
    .where(
        inbox.c.author == bindparam("author"), inbox.c.finished.between(bindparam("since"), bindparam("now"))
    )
    .where(inbox.c.kind == MESSAGE)
    .order_by(inbox.c.finished)
)
_NOT_SUPERSEDED = Prepared(
    select(inbox.c.id).where(
        inbox.c.id == bindparam("turn"), inbox.c.attempt <= bindparam("current"), UNFINISHED
    )
)
_CURRENT_ATTEMPT = Prepared(
    update(inbox).where(inbox.c.id == bindparam("turn"), inbox.c.attempt == bindparam("current"), UNFINISHED)
)


def seen(db: Connection, source: str, source_id: str) -> bool:
    return _SEEN.scalar(db, source=source, source_id=source_id) is not None


def add(db: Connection, turn: Turn) -> bool:
    """Queue a turn and set its id, unless its source has handed it over before."""
    if seen(db, turn.source, turn.source_id):
        return False
    turn.received = time.time()
    turn.id = _ADD.scalar(db, **without_id(turn), state="queued")
    signals.announce(db, "turn", turn.source, turn.lane, turn.kind)
    return True


def background(
    kind: str, queue: int, key: object, scope: int, author: int | None = None, /, **payload: Any
) -> Turn:
    """Work that nobody waits for. Turns of one kind and `queue` run in order; `key` is an idempotency key."""
    lane = lanes.background(kind, queue)
    origin: dict[str, Any] = {"source": BACKGROUND, "source_id": f"{lane}:{key}"}
    return Turn(kind=kind, lane=lane, scope=scope, author=author, payload=payload, **origin)


def ignore(
    db: Connection, source: str, source_id: str, address: str, reason: str, scope: int | None = None
) -> None:
    """Record that a message starts no turn, and why. Its text is not kept."""
    now = time.time()
    origin = {"source": source, "source_id": source_id, "lane": address, "address": address, "scope": scope}
    ending = {"state": "ignored", "reason": reason, "received": now, "finished": now}
    _ADD.scalar(db, **origin, **ending, kind=MESSAGE)


def first(db: Connection, lane: str) -> Turn | None:
    """The lane's first unfinished turn."""
    return fetch_one(db, Turn, _FIRST_IN_LANE, in_lane=lane)


def claim(db: Connection, turn: Turn, owner: str) -> None:
    """Begin a new attempt. Raising the fencing token supersedes any earlier one."""
    change(db, turn, state="running", owner=owner, attempt=turn.attempt + 1, deaths=turn.stalled_attempts + 1)
    turn.owner = owner
    turn.attempt += 1
    turn.stalled_attempts += 1


def release(db: Connection, turn: Turn) -> None:
    """Give a turn back, unfinished, without counting that against it."""
    change(db, turn, state="queued", owner=None, deaths=0)


def clear_stalls(db: Connection, turn: Turn) -> None:
    """For a turn that waits for a person: a restart meanwhile is not its fault."""
    change(db, turn, deaths=0)


def postpone(db: Connection, turn: Turn) -> float:
    """Give a turn back for an outage, which holds up those behind it too. Returns when its wait began."""
    release(db, turn)
    return outbox.mark_waiting(db, inbox, inbox.c.lane == turn.lane, turn.waiting_since)


def in_lane(db: Connection, lane: str) -> list[Turn]:
    """The lane's unfinished turns, in order."""
    return fetch(db, Turn, _IN_LANE, in_lane=lane)


def in_background(db: Connection, address: str) -> list[Turn]:
    """The chat's unfinished turns that have gone to the background, and what was passed on to them."""
    names = {f"lane{place}": lane for place, lane in enumerate(lanes.long_work(address))}
    return sorted(fetch(db, Turn, _IN_LANES, **names), key=lambda turn: turn.id)


def move(db: Connection, turn: Turn, lane: str) -> None:
    """Put a turn in another lane. Its attempt goes on."""
    change(db, turn, lane=lane)
    turn.lane = lane
    signals.announce(db, "turn", turn.source, lane, turn.kind)


def disown(db: Connection, turn: Turn) -> None:
    """Say that this process has no attempt at the turn any more, even if its last one was superseded."""
    db.execute(update(inbox).where(inbox.c.id == turn.id, inbox.c.owner == turn.owner).values(owner=None))


def waiting_lanes(db: Connection) -> list[tuple[str, str]]:
    """The (source, lane) of the unfinished turns, oldest first."""
    rows = db.execute(select(inbox.c.id, inbox.c.source, inbox.c.lane).where(UNFINISHED))
    return list(dict.fromkeys((source, lane) for _, source, lane in sorted(rows)))


def is_current(db: Connection, turn: Turn) -> bool:
    return _NOT_SUPERSEDED.scalar(db, turn=turn.id, current=turn.attempt) is not None


def change(db: Connection, turn: Turn, /, **values: object) -> None:
    """Raises `Superseded` unless the turn is unfinished and `turn.attempt` is its current fencing token."""
    if not _CURRENT_ATTEMPT.run(db, turn=turn.id, current=turn.attempt, **values):
        raise Superseded


def step(
    db: Connection,
    turn: Turn,
    function: Callable[Concatenate[Connection, P], T],
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> T:
    """Run a write on behalf of a turn, if this attempt is still the current one. It counts as progress."""
    change(db, turn, deaths=1)
    return function(db, *args, **kwargs)


def finish(db: Connection, turn: Turn, state: Ending, reason: str = "") -> None:
    change(db, turn, state=state, reason=reason, payload=None, pinned=None, finished=time.time())
    if state == "stopped" and turn.address:
        ledger.note_done(db, turn.id)


def stop(db: Connection, turn: Turn, reason: str) -> None:
    """End a turn from outside, whichever process runs it, and take its preview and its buttons down."""
    finish(db, turn, "stopped", reason)
    outbox.close_questions(db, turn.id, tr(outbox.STOPPED))
    if preview_id := db.scalar(select(inbox.c.preview_id).where(inbox.c.id == turn.id)):
        outbox.add(db, outbox.OutboxMessage(address=turn.address, text="", replaces=preview_id))
    signals.announce(db, "stop", turn.lane, str(turn.id))


def restart(db: Connection, turn: Turn) -> None:
    """End the running attempt, whichever process has it. The next goes on from the last stored step."""
    change(db, turn, attempt=turn.attempt + 1, deaths=0)
    signals.announce(db, "stop", turn.lane, str(turn.id))


def is_resumed(db: Connection, turn: Turn) -> bool:
    """Whether another attempt has begun since `restart` ended this one, or the turn is over."""
    return _NOT_SUPERSEDED.scalar(db, turn=turn.id, current=turn.attempt + 1) is None


def unfinished_in(db: Connection, scopes: Sequence[int]) -> list[Turn]:
    return fetch(db, Turn, select(*_TURN).where(UNFINISHED, inbox.c.scope.in_(scopes)))


def unfinished(db: Connection) -> list[Turn]:
    return sorted(fetch(db, Turn, select(*_TURN).where(UNFINISHED)), key=lambda turn: turn.id)


def recent_endings(db: Connection, author: int, seconds: float) -> list[float]:
    """When this account's messages were answered, oldest first. A clock that was ahead counts for nothing."""
    now = time.time()
    return [ended for (ended,) in _RECENT.all(db, author=author, since=now - seconds, now=now)]


def join(db: Connection, turn: Turn, into: Turn) -> None:
    """End a waiting turn whose message has become part of a running one."""
    with suppress(Superseded):  # it was stopped meanwhile
        finish(db, turn, "joined", Reason.JOINED.text(into.id))
        ledger.note_done(db, turn.id, joined=(into.source, into.source_id))


def free_source_id(db: Connection, turn: int) -> None:
    """Let the turn's source hand the same work over again."""
    db.execute(update(inbox).where(inbox.c.id == turn).values(source_id=f"turn:{turn}"))


def address_of(db: Connection, turn: int) -> str | None:
    address: str | None = db.scalar(select(inbox.c.address).where(inbox.c.id == turn))
    return address


def find(db: Connection, source: str, source_id: str) -> Row[Any] | None:
    """All that is stored of a turn, finished or not."""
    return db.execute(select(inbox).where(inbox.c.source == source, inbox.c.source_id == source_id)).first()
