"""The largest cost of each call that is under way, held against the caps until the call is settled.

A reservation is a lease: its process renews it, and one that expires is written off as spent.
"""

import time
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Index, bindparam, delete, insert, select, text, update

from memory.models import usage
from memory.models.usage import Amount, CallRecord
from memory.prepared import Prepared
from memory.schema import batches, table

LEASE_SECONDS = 15


class Reservation(Struct, kw_only=True):
    """One row for each total that the call counts in. It has no scope, as erasure must not free it."""

    key: str
    account: str  # as in `Total`
    day: str
    cost: float
    tokens: int
    expires: float | None  # null once it is written off
    call: dict[str, Any] | None = None  # what to record if it expires; only in the install's row
    written_off: int | None = None  # the id of that record


reservations = table("reservations", Reservation, Index(None, "account"), key=["key", "account"])

_ADD = Prepared(insert(reservations))
_REMOVE = delete(reservations).where(reservations.c.key == bindparam("key"))
_RELEASE = Prepared(_REMOVE.where(reservations.c.expires.is_not(None)))
_HELD = Prepared(
    text(
        f"SELECT account, sum(cost), sum(tokens) FROM reservations WHERE account IN ({usage.COUNTED})"
        " AND day = :day AND expires IS NOT NULL GROUP BY account"
    )
)


def held(db: Connection, day: str, accounts: Sequence[str]) -> list[Amount]:
    """What the calls under way may yet add to each of these totals."""
    rows = _HELD.all(db, day=day, **usage.by_kind(accounts))
    amounts: dict[str, Amount] = {}
    for account, cost, tokens in rows:
        kind = usage.kind_of(account)
        amounts[kind] = amounts.get(kind, Amount()) + Amount(cost, int(tokens))
    return [amounts.get(usage.kind_of(account), Amount()) for account in accounts]


def add(db: Connection, key: str, accounts: Sequence[str], worst: CallRecord, amount: Amount) -> None:
    shared = {"key": key, "day": worst.day, "cost": amount.dollars, "tokens": amount.tokens}
    shared["expires"] = time.time() + LEASE_SECONDS
    rows = [shared | {"account": name, "call": worst if name == usage.INSTALL else None} for name in accounts]
    _ADD.run_each(db, rows)


def release(db: Connection, key: str) -> None:
    """A process that was only stalled has its write-off undone, as it now records the true cost."""
    if _RELEASE.run(db, key=key):
        return
    for row in db.execute(_REMOVE.returning(reservations), {"key": key}).all():
        usage.add(db, row.day, [row.account], Amount(-row.cost, -row.tokens))
        db.execute(delete(usage.calls).where(usage.calls.c.id == row.written_off))


def renew(db: Connection, keys: Sequence[str]) -> None:
    for batch in batches(keys):
        live = update(reservations).where(reservations.c.key.in_(batch), reservations.c.expires.is_not(None))
        db.execute(live.values(expires=time.time() + LEASE_SECONDS))


def write_off_expired(db: Connection) -> bool:
    """Count as spent what dead processes had reserved. Returns whether any call is still under way."""
    # A lease that ends far ahead was taken before the clock was set back.
    now = time.time()
    expired = ~reservations.c.expires.between(now, now + 10 * LEASE_SECONDS)
    for row in db.execute(select(reservations).where(expired)).all():
        usage.add(db, row.day, [row.account], Amount(row.cost, row.tokens))
        record = usage.add_call(db, msgspec.convert(row.call, CallRecord)) if row.call else None
        same = reservations.c.key == row.key, reservations.c.account == row.account
        db.execute(update(reservations).where(*same).values(expires=None, call=None, written_off=record))
    old = reservations.c.expires.is_(None), reservations.c.day < usage.first_of_last(2)
    db.execute(delete(reservations).where(*old))
    under_way = select(reservations.c.key).where(reservations.c.expires.is_not(None))
    return db.scalar(under_way.limit(1)) is not None
