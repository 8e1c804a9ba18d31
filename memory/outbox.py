"""The outbox: every message that is to be sent, and how far its sending has come."""

import secrets
import time
from typing import Any, Literal

import msgspec
from msgspec import Struct, field
from sqlalchemy import Column, Connection, Double, Index, Text, bindparam, insert, select, update

from memory import signals
from memory.schema import table, without_id


class Letter(Struct, kw_only=True):
    """One message for one address; the sender splits it into as many pages as its platform needs."""

    address: str  # `channel:chat`, or `channel:~user` for the direct chat with that user
    text: str  # Markdown; dropped once it is delivered
    scope: int | None = None
    author: int | None = None
    turn: int | None = None
    buttons: list[tuple[str, str]] = []  # (label, the command that it sends)
    file: str | None = None  # a path below the home, sent after the text
    replaces: str | None = None  # a preview that the first page takes the place of, or that is deleted
    answers: str = ""  # the envelope that it replies to
    failed: bool = False  # it tells of a turn that failed
    bulk: bool = False  # nobody is waiting for it, so it keeps to the platform's overall pace
    key: str = field(default_factory=lambda: secrets.token_hex(8))
    series: str | None = None  # of those that wait with the same one, only the newest is sent
    waiting_since: float | None = None  # when an outage first held it up
    pages_sent: int = 0
    in_flight_since: float | None = None  # set while a page's outcome is not known
    id: int = 0
    created: float = 0


outbox = table(
    "outbox",
    Letter,
    Column("state", Text, nullable=False),  # "pending", "sent" or "undeliverable"
    Column("reason", Text, nullable=False, default=""),
    Column("finished", Double),
    Index(None, "turn"),
)
PENDING = outbox.c.finished.is_(None)
Index("outbox_pending", outbox.c.address, outbox.c.id, sqlite_where=PENDING)


_ADD = insert(outbox).returning(outbox.c.id)
_NEXT = (
    select(*(outbox.c[name] for name in Letter.__struct_fields__))
    .where(outbox.c.address == bindparam("address"), PENDING)
    .order_by(outbox.c.id)
    .limit(1)
)
_CHANGE = update(outbox).where(outbox.c.id == bindparam("letter"), PENDING)


def add(db: Connection, letter: Letter) -> None:
    letter.created = time.time()
    values = without_id(letter) | {"state": "pending"}
    letter.id = db.execute(_ADD, values).scalar_one()
    signals.announce(db, "letter", letter.address)


def next_for(db: Connection, address: str) -> Letter | None:
    return msgspec.convert(
        db.execute(_NEXT, {"address": address}).first(), Letter | None, from_attributes=True
    )


def waiting_addresses(db: Connection) -> list[str]:
    return list(db.scalars(select(outbox.c.address).where(PENDING).distinct()))


def change(db: Connection, letter: Letter, /, **values: Any) -> bool:
    """Returns false if the letter is no longer pending, as after an erasure."""
    return bool(db.execute(_CHANGE, {"letter": letter.id} | values).rowcount)


def finish(db: Connection, letter: Letter, state: Literal["sent", "undeliverable"], reason: str = "") -> None:
    text = "" if state == "sent" else letter.text
    change(db, letter, state=state, reason=reason, text=text, in_flight_since=None, finished=time.time())


def readdress(db: Connection, letter: Letter, address: str) -> None:
    change(db, letter, address=address, replaces=None)
    signals.announce(db, "letter", address)
