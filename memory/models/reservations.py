"""The largest cost of each call that is under way, held against the caps until the call is settled.

A reservation is a lease: its process renews it, and one that expires is written off as spent.
"""

import time
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Index, bindparam, delete, insert, select, text, update

from memory import locks
from memory.models import usage
from memory.models.usage import Amount, CallRecord, Total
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

_ADD = Prepared(insert(reservations).returning(reservations.c.key))  # which makes many rows one statement
_REMOVE = delete(reservations).where(reservations.c.key == bindparam("key"))
_RELEASE = Prepared(_REMOVE.where(reservations.c.expires.is_not(None)))
# One statement, so that a call which settles meanwhile is in one or the other. What is held has no day.
_SPENT_AND_HELD = Prepared(
    text(
        "SELECT day, account, cost, tokens, allowances, warned FROM spending"
        " WHERE day = :day AND account IN :accounts"
        " UNION ALL SELECT NULL, account, sum(cost), CAST(sum(tokens) AS BIGINT), 0, 0 FROM reservations"
        " WHERE account IN :reserving AND day = :day AND expires IS NOT NULL GROUP BY account"
    ).bindparams(bindparam("accounts", expanding=True), bindparam("reserving", expanding=True))
)


class _Known:
    """One day's rows, as first read, with what was reserved since. Settling meanwhile only frees money."""

    def __init__(self) -> None:
        self.parts: dict[str, usage.Parts] = {}
        self.spent: list[Total] = []
        self.held: dict[str, Amount] = {}

    def read(self, db: Connection, day: str, accounts: set[str]) -> None:
        parts = usage.parts_of(db, accounts - self.parts.keys())
        if names := list({name for part in parts.values() for name in part.accounts} - self.held.keys()):
            rows = _SPENT_AND_HELD.all(db, day=day, accounts=names, reserving=names)
            self.spent += [Total(*row) for row in rows if row[0]]
            self.held |= dict.fromkeys(names, Amount())
            self.held |= {row[1]: Amount(row[2], row[3]) for row in rows if not row[0]}
        self.parts |= parts


def standing(
    db: Connection, day: str, accounts: Sequence[str], next_up: Iterable[str] = ()
) -> tuple[list[Total], list[Amount]]:
    """These totals, and what the calls under way may yet add to each.

    Decisions that commit together hold a lock that all turns need, so the first reads those `next_up` too.
    """
    memo = locks.memo(db, locks.RESERVING)
    known: _Known = _Known() if memo is None else memo.setdefault(day, _Known())
    if not all(account in known.parts for account in accounts):
        known.read(db, day, {*accounts, *(() if memo is None else next_up)})
    totals = [known.parts[account].total(day, account, known.spent) for account in accounts]
    return totals, [sum(map(known.held.__getitem__, known.parts[one].accounts), Amount()) for one in accounts]


def held(db: Connection, day: str, accounts: Sequence[str]) -> list[Amount]:
    return standing(db, day, accounts)[1]


def add(db: Connection, key: str, accounts: Sequence[str], worst: CallRecord, amount: Amount) -> None:
    """After `standing`, in the same write."""
    shared = {"key": key, "day": worst.day, "cost": amount.dollars, "tokens": amount.tokens}
    shared["expires"] = time.time() + LEASE_SECONDS
    rows = [shared | {"account": name, "call": worst if name == usage.INSTALL else None} for name in accounts]
    locks.at_commit(db, locks.RESERVING, _insert, rows)
    if memo := locks.memo(db, locks.RESERVING):
        for account in accounts:
            memo[worst.day].held[account] += amount


def _insert(db: Connection, calls: list[list[dict[str, Any]]]) -> None:
    _ADD.run_each(db, [row for rows in calls for row in rows])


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
