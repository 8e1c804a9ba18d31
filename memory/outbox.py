"""The outbox: every message that is to be sent, and how far its sending has come."""

import secrets
import time
from collections.abc import Collection
from typing import Any, Literal

from msgspec import Struct, field
from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Index,
    Table,
    Text,
    bindparam,
    false,
    func,
    insert,
    literal_column,
    or_,
    select,
    update,
)

from i18n import tr_noop
from memory import ledger, signals
from memory.prepared import Prepared
from memory.schema import Id, fetch, fetch_one, flag, table, without_id


class OutboxMessage(Struct, kw_only=True):
    """One message for one address; the sender splits it into as many pages as its platform needs."""

    address: str  # `channel:chat`, or `channel:~user` for the direct chat with that user
    text: str  # Markdown; dropped once it is delivered, unless it is a question that is yet to be edited
    scope: int | None = None
    author: int | None = None
    turn: int | None = None
    buttons: list[tuple[str, str]] = []  # (label, the command that it sends)
    file: str | None = None  # a path below the home, sent after the text
    voice: bool = False  # the file is speech
    replaces: str | None = None  # a preview that the first page takes the place of, or that is deleted
    edits: str | None = None  # a lasting message that the first page takes the place of, if it still can
    answers: str = ""  # the envelope that it replies to
    failed: bool = False  # it tells of a turn that failed
    asks: bool = False  # a question that the chat's next message can answer
    question: int | None = None  # the one that its buttons answer
    sent_as: str | None = None  # the platform's id of the page with a question's buttons, or with numbers
    closes: int | None = None  # a question's message, which gets this text in place of its buttons
    offered_at: str | None = None  # the address where a typed number can still choose one of its buttons
    first_choice: int = 0  # the numbers that its buttons were given
    last_choice: int = 0
    bulk: bool = False  # nobody is waiting for it, so it keeps to the platform's overall pace
    key: str = field(default_factory=lambda: secrets.token_hex(8))
    series: str | None = None  # of those that wait with the same one, only the newest is sent
    merged: int = 0  # how many earlier ones of its series it stands for
    waiting_since: float | None = None  # when an outage first held it up
    outage: str | None = None  # why its last try failed
    pages_sent: int = 0
    in_flight_since: float | None = None  # set while a page's outcome is not known
    id: int = 0
    created: float = 0


outbox = table(
    "outbox",
    OutboxMessage,
    Column("merged", Id, nullable=False, server_default="0"),
    Column("asks", Boolean, nullable=False, server_default=false()),
    flag("voice"),
    Column("first_choice", Id, nullable=False, server_default="0"),
    Column("last_choice", Id, nullable=False, server_default="0"),
    Column("state", Text, nullable=False),  # "pending", "sent", "merged" or "undeliverable"
    Column("reason", Text, nullable=False, default=""),
    Column("finished", Double),
    Index(None, "turn"),
)
STOPPED = tr_noop("Stopped before an answer came.")
PENDING = outbox.c.finished.is_(None)
UNDELIVERABLE = outbox.c.state == literal_column("'undeliverable'")  # a literal, so that its index is used
HELD = outbox.c.reason != ""  # of a pending message: it waits for its reader, not for the platform
Index(None, outbox.c.offered_at, sqlite_where=outbox.c.offered_at.is_not(None))
Index("outbox_pending", outbox.c.address, outbox.c.id, sqlite_where=PENDING)


_ADD = Prepared(insert(outbox).returning(outbox.c.id))
_PENDING_AT = select(outbox).where(outbox.c.address == bindparam("address"), PENDING)
# A partly sent message comes first, then replies, then bulk messages.
_FIRST_DUE = _PENDING_AT.order_by(outbox.c.pages_sent == 0, outbox.c.bulk, outbox.c.id).limit(1)
_NEXT = Prepared(_FIRST_DUE)
_CHANGE = Prepared(update(outbox).where(outbox.c.id == bindparam("message"), PENDING))


def add(db: Connection, message: OutboxMessage) -> None:
    message.created = time.time()
    if message.series:
        _merge_earlier(db, message)
    message.id = _ADD.scalar(db, **without_id(message), state="pending")
    signals.announce(db, "letter", message.address)


def _merge_earlier(db: Connection, message: OutboxMessage) -> None:
    not_under_way = or_(outbox.c.in_flight_since.is_(None), outbox.c.waiting_since.is_not(None))
    earlier = (outbox.c.address == message.address, PENDING, outbox.c.series == message.series, not_under_way)
    merging = update(outbox).where(*earlier).values(state="merged", text="", finished=message.created)
    for key, merged in db.execute(merging.returning(outbox.c.key, outbox.c.merged)).all():
        ledger.note_done(db, None, key)
        message.merged += merged + 1


def drop_unsent(db: Connection, turn: int, series: str) -> None:
    """Drop those that an outage holds up, except one that is needed to replace a preview."""
    held_up = (outbox.c.turn == turn, outbox.c.series == series, PENDING, outbox.c.waiting_since.is_not(None))
    dropping = update(outbox).where(*held_up, outbox.c.replaces.is_(None))
    db.execute(dropping.values(state="merged", text="", finished=time.time()))


def close_questions(db: Connection, turn: int, outcome: str, question: int | None = None) -> None:
    """Show `outcome` in place of the buttons, in each copy of the turn's open questions, or of that one."""
    copies = select(outbox).where(outbox.c.turn == turn, outbox.c.question.is_not(None)).order_by(outbox.c.id)
    for copy in fetch(db, OutboxMessage, copies):
        if copy.buttons and question in (None, copy.question):
            db.execute(update(outbox).where(outbox.c.id == copy.id).values(buttons=[]))
            same = {name: getattr(copy, name) for name in ("address", "scope", "author", "turn", "bulk")}
            add(db, OutboxMessage(text=outcome, closes=copy.id, **same))


def get(db: Connection, message: int) -> OutboxMessage | None:
    return fetch_one(db, OutboxMessage, select(outbox).where(outbox.c.id == message))


def next_for(db: Connection, address: str, but: Collection[int] = ()) -> OutboxMessage | None:
    query = _FIRST_DUE.where(outbox.c.id.not_in(but)) if but else _NEXT
    return fetch_one(db, OutboxMessage, query, address=address)


def add_once(db: Connection, message: OutboxMessage) -> bool:
    """Its `key` is an idempotency key within its turn. False if it was there already."""
    if db.scalar(select(outbox.c.id).where(outbox.c.turn == message.turn, outbox.c.key == message.key)):
        return False
    add(db, message)
    return True


def with_key(db: Connection, address: str, key: str) -> OutboxMessage | None:
    """The pending message that this page's key belongs to."""
    query = _PENDING_AT.where(outbox.c.key == key.rpartition("-")[0])
    return fetch_one(db, OutboxMessage, query, address=address)


def waiting_addresses(db: Connection) -> list[str]:
    return list(db.scalars(select(outbox.c.address).where(PENDING).distinct()))


def change(db: Connection, message: OutboxMessage, /, **values: Any) -> bool:
    """Returns false if the message is no longer pending, as after an erasure."""
    return bool(_CHANGE.run(db, message=message.id, **values))


def postpone(db: Connection, message: OutboxMessage, cause: str) -> float:
    """Note that an outage holds up this message and those behind it. Returns when its wait began."""
    change(db, message, reason="", outage=cause)
    return mark_waiting(db, outbox, outbox.c.address == message.address, message.waiting_since)


def hold(db: Connection, message: OutboxMessage, reason: str) -> None:
    """Its reader must write first. That is no outage, so the time that an outage may take begins anew."""
    change(db, message, reason=reason, waiting_since=time.time(), offered_at=None, first_choice=0)


def mark_waiting(db: Connection, queue: Table, held_up: ColumnElement[bool], since: float | None) -> float:
    """Set `waiting_since` in the unfinished rows of the inbox or the outbox, unless it is set already."""
    now = time.time()
    unmarked = func.coalesce(queue.c.waiting_since, now + 1) > now  # or marked before the clock was set back
    db.execute(update(queue).where(held_up, queue.c.finished.is_(None), unmarked).values(waiting_since=now))
    return min(since or now, now)


def finish(
    db: Connection,
    message: OutboxMessage,
    state: Literal["sent", "undeliverable"],
    reason: str = "",
    expired: bool = False,
) -> bool:
    """Only a message that has `expired` during an outage keeps `waiting_since`."""
    values: dict[str, object] = {"in_flight_since": None, "outage": None, "finished": time.time()}
    if state == "sent":
        if message.question or message.first_choice:
            values["sent_as"] = message.sent_as
        if not message.question:
            values["text"] = ""
        ledger.note_done(db, message.turn, message.key)
    if not expired:
        values["waiting_since"] = None
    return change(db, message, state=state, reason=reason, **values)


def lost_lately(db: Connection, address: str) -> bool:
    now = time.time()
    lost = select(outbox.c.id).where(UNDELIVERABLE, outbox.c.address == address)
    return db.scalar(lost.where(outbox.c.finished.between(now - 86_400, now)).limit(1)) is not None


def readdress(db: Connection, message: OutboxMessage, address: str) -> None:
    """On another platform its pages would differ, so it begins anew there."""
    values: dict[str, object] = {"address": address, "replaces": None, "offered_at": None, "first_choice": 0}
    if address.partition(":")[0] != message.address.partition(":")[0]:
        values |= {"pages_sent": 0, "in_flight_since": None, "waiting_since": None, "reason": ""}
        values |= {"edits": None, "answers": "", "asks": False, "outage": None}
    change(db, message, **values)
    signals.announce(db, "letter", address)
