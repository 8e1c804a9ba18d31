"""The largest cost of each call that is under way, held against the caps until the call is settled.

A reservation is a lease: its process renews it, and one that expires is written off as spent.
"""

import time
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Index, bindparam, delete, select, text, update

from memory import locks
from memory.models import usage
from memory.models.usage import Amount, CallRecord, Total
from memory.prepared import Prepared
from memory.schema import Json, batches, table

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

_ADD = Prepared(
    text(
        "INSERT INTO reservations (key, account, day, cost, tokens, expires, call)"
        " SELECT :key, account, :day, :cost, :tokens, :expires, CASE account WHEN :install THEN :call END"
        f" FROM ({usage.NAMED}) AS named WHERE account != ''"
    ).bindparams(bindparam("call", type_=Json))
)
_REMOVE = delete(reservations).where(reservations.c.key == bindparam("key"))
_RELEASE = Prepared(_REMOVE.where(reservations.c.expires.is_not(None)))
# A row with no day is what is held.
_STANDING = Prepared(
    text(
        f"{usage.TOTALS} UNION ALL SELECT NULL, account, sum(cost), CAST(sum(tokens) AS BIGINT), 0, 0"
        f" FROM reservations WHERE account IN ({usage.COUNTED})"
        " AND day = :day AND expires IS NOT NULL GROUP BY account"
    )
)


def standing(db: Connection, day: str, accounts: Sequence[str]) -> tuple[list[Total], list[Amount]]:
    """These totals, and what the calls under way may yet add to each.

    It is one statement, so a call that settles meanwhile is in one or the other. The install's takes a row
    for each call under way, so decisions that commit together read it once: settling only frees money.
    """
    memo = locks.memo(db, locks.RESERVING)
    known = {usage.INSTALL: memo[day]} if day in memo else {}
    asked = [account for account in accounts if account not in known]
    spent, amounts = [], dict.fromkeys(usage.KINDS, Amount())
    for row in _STANDING.all(db, day=day, **usage.by_kind(asked)):
        if row[0] is None:
            amounts[usage.kind_of(row[1])] += Amount(row[2], row[3])
        else:
            spent.append(Total(*row))
    for total in usage.totals_from(spent, day, asked):
        known[total.account] = total, amounts[usage.kind_of(total.account)]
    if usage.INSTALL in known:
        memo[day] = known[usage.INSTALL]
    return [known[account][0] for account in accounts], [known[account][1] for account in accounts]


def held(db: Connection, day: str, accounts: Sequence[str]) -> list[Amount]:
    return standing(db, day, accounts)[1]


def add(db: Connection, key: str, accounts: Sequence[str], worst: CallRecord, amount: Amount) -> None:
    values = {"key": key, "day": worst.day, "cost": float(amount.dollars), "tokens": amount.tokens}
    _ADD.run(db, expires=time.time() + LEASE_SECONDS, call=worst, **values, **usage.by_kind(accounts))
    if worst.day in (memo := locks.memo(db, locks.RESERVING)):
        total, taken = memo[worst.day]
        memo[worst.day] = total, taken + amount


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
