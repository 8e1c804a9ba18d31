"""What each model call used, and each day's running totals, which the caps are checked against."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, timedelta
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace
from sqlalchemy import Column, Connection, Index, Integer, bindparam, case, func, insert, select, text, update

from memory import people, rooms
from memory.prepared import Prepared
from memory.schema import id_column, table

Grouping = Literal["person", "room", "job", "model", "purpose", "day"]
INSTALL = "install"


class CallRecord(Struct, kw_only=True):
    time: float
    day: str
    scope: int
    person: int | None  # the account that they used
    room: int | None
    job: int | None
    turn: int | None
    purpose: str
    model: str
    input: int  # cached tokens included
    output: int
    cached: int
    cost: float | None  # US dollars; null for a server of one's own that has no price


calls = table(
    "usage",
    CallRecord,
    id_column(),
    # PostgreSQL would sum a wider type as a decimal.
    *(Column(name, Integer, nullable=False) for name in ("input", "output", "cached")),
    Index(None, "day"),
)


class Amount(Struct, frozen=True):
    dollars: float = 0
    tokens: int = 0  # of unknown price

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.dollars + other.dollars, self.tokens + other.tokens)


class Total(Struct, frozen=True):
    """It has no scope: erasing oneself must not reset a cap.

    A person's is stored for each of their accounts, and read as the sum of those that are linked now.
    """

    day: str
    account: str  # "install", "person:2", "room:5", "guests:5" or "job:7"
    cost: float = 0
    tokens: int = 0  # only those of unknown price
    allowances: int = 1  # the cap counts this many times today
    warned: int = 0  # the percentage that the admins were last told of

    @property
    def kind(self) -> str:
        return kind_of(self.account)

    def plus(self, amount: Amount) -> "Total":
        return replace(self, cost=self.cost + amount.dollars, tokens=self.tokens + amount.tokens)


class ChildTotal(Total, frozen=True):
    """A person's total, with a smaller cap."""

    @property
    def kind(self) -> str:
        return "child"


spending = table("spending", Total, key=["day", "account"])


class Parts(Struct):
    """The rows that make a total up."""

    accounts: set[str]
    is_child: bool = False

    def total(self, day: str, account: str, rows: Iterable[Total]) -> Total:
        merged = _merged(day, account, [row for row in rows if row.account in self.accounts])
        return ChildTotal(*astuple(merged)) if self.is_child else merged


class ReportRow(Struct, frozen=True):
    """The calls that share one person, model or the like."""

    key: int | str | None
    name: str
    calls: int
    input: int
    output: int
    cached: int
    cost: float
    unpriced: int  # tokens that `cost` leaves out


_RECORD = Prepared(insert(calls).returning(calls.c.id))
# SQLite and PostgreSQL share this syntax, though SQLAlchemy has no common spelling for it.
_ADD = Prepared(
    text(
        "INSERT INTO spending (day, account, cost, tokens, allowances, warned)"
        " VALUES (:day, :account, :cost, :tokens, 1, 0) ON CONFLICT (day, account)"
        " DO UPDATE SET cost = spending.cost + excluded.cost, tokens = spending.tokens + excluded.tokens"
    )
)
_LINKED = Prepared(
    text(
        "SELECT own.scope, other.scope, other.role FROM accounts AS own"
        " JOIN accounts AS other ON other.person = own.person WHERE own.scope IN :scopes"
    ).bindparams(bindparam("scopes", expanding=True))
)
_ROWS = Prepared(
    select(spending).where(
        spending.c.day == bindparam("day"), spending.c.account.in_(bindparam("accounts", expanding=True))
    )
)


def today() -> str:
    return time.strftime("%Y-%m-%d")


def first_of_last(days: int) -> str:
    """The first of that many days, of which today is the last."""
    return (date.fromisoformat(today()) - timedelta(days - 1)).isoformat()


def accounts(
    person: int | None = None, room: int | None = None, job: int | None = None, *, guest: bool = False
) -> list[str]:
    """The totals that a call counts in, widest first."""
    owners = {"room": room, "guests": room if guest else None, "person": person, "job": job}
    return [INSTALL, *(f"{kind}:{owner}" for kind, owner in owners.items() if owner is not None)]


def kind_of(account: str) -> str:
    return account.partition(":")[0]


def parts_of(db: Connection, wanted: Collection[str]) -> dict[str, Parts]:
    """Decided here, so that no caller can give a child an adult's cap."""
    parts = {account: Parts({account}) for account in wanted}
    if scopes := [int(account.partition(":")[2]) for account in wanted if kind_of(account) == "person"]:
        for own, other, role in _LINKED.all(db, scopes=scopes):
            found = parts[f"person:{own}"]
            found.accounts.add(f"person:{other}")
            found.is_child |= role == "child"
    return parts


def add_call(db: Connection, call: CallRecord) -> int:
    return int(_RECORD.scalar(db, **msgspec.structs.asdict(call)))


def add(db: Connection, day: str, counted_in: Sequence[str], amount: Amount) -> None:
    add_each(db, {(day, account): amount for account in counted_in})


def add_each(db: Connection, amounts: Mapping[tuple[str, str], Amount]) -> None:
    """By day and account."""
    rows = [
        {"day": day, "account": account, "cost": float(amount.dollars), "tokens": amount.tokens}
        for (day, account), amount in amounts.items()
    ]
    _ADD.run_each(db, rows)


def totals(db: Connection, day: str, wanted: Sequence[str]) -> list[Total]:
    parts = parts_of(db, wanted)
    rows = _rows(db, day, parts.values())
    return [parts[account].total(day, account, rows) for account in wanted]


def all_totals(db: Connection, day: str) -> list[Total]:
    linked = select(people.accounts.c.scope, people.accounts.c.person)
    owners = {f"person:{scope}": f"person:{person}" for scope, person in db.execute(linked)}
    parts: dict[str, list[Total]] = {}
    for row in db.execute(select(spending).where(spending.c.day == day)):
        parts.setdefault(owners.get(row.account, row.account), []).append(Total(*row))
    return [_marked(db, _merged(day, name, rows)) for name, rows in parts.items()]


def move_spending(db: Connection, giver: int, taker: int) -> None:
    """Count what one account has spent today as another's."""
    day, account = today(), f"person:{giver}"
    for row in db.execute(select(spending).filter_by(day=day, account=account)).all():
        add(db, day, [f"person:{taker}"], Amount(row.cost, row.tokens))
        db.execute(update(spending).filter_by(day=day, account=account).values(cost=0, tokens=0))


def _marked(db: Connection, total: Total) -> Total:
    if total.kind == "person" and people.is_child(db, int(total.account.partition(":")[2])):
        return ChildTotal(*astuple(total))
    return total


def _rows(db: Connection, day: str, parts: Iterable[Parts]) -> list[Total]:
    names = [account for part in parts for account in part.accounts]
    return [Total(*row) for row in _ROWS.all(db, day=day, accounts=names)]


def _merged(day: str, account: str, rows: Sequence[Total]) -> Total:
    return Total(
        day,
        account,
        cost=sum(row.cost for row in rows),
        tokens=sum(row.tokens for row in rows),
        allowances=1 + sum(row.allowances - 1 for row in rows),
        warned=max((row.warned for row in rows), default=0),
    )


def _rows_as_seen(db: Connection, total: Total) -> list[Total]:
    """Empty if the cap was raised since the caller read `total`."""
    add(db, total.day, [total.account], Amount())
    rows = _rows(db, total.day, parts_of(db, [total.account]).values())
    return rows if _merged(total.day, total.account, rows).allowances == total.allowances else []


def _change(db: Connection, rows: Sequence[Total], **values: int) -> None:
    for row in rows:
        same = spending.c.day == row.day, spending.c.account == row.account
        db.execute(update(spending).where(*same).values(values))


def mark_warned(db: Connection, total: Total, level: int) -> bool:
    """True for the one caller that is to give the warning."""
    rows = _rows_as_seen(db, total)
    if not rows or any(row.warned >= level for row in rows):
        return False
    _change(db, rows, warned=level)
    return True


def allow(db: Connection, total: Total, allowances: int) -> None:
    """Raise a cap. Of linked accounts the biggest spender gets the raise, and keeps it on unlinking."""
    if rows := _rows_as_seen(db, total):
        biggest = max(rows, key=lambda row: (row.cost, row.tokens))
        _change(db, [biggest], allowances=biggest.allowances + allowances - total.allowances)
        _change(db, rows, warned=0)


def withdraw_allowances(db: Connection, total: Total) -> None:
    """Put a raised cap back to what the config says."""
    _change(db, _rows_as_seen(db, total), allowances=1, warned=0)


def cost_by_day(db: Connection, since: str) -> dict[str, float]:
    """The whole install's, as the cap counts it. Unlike a `report`, it includes what erased people spent."""
    query = select(spending.c.day, spending.c.cost).where(
        spending.c.account == INSTALL, spending.c.day >= since
    )
    return dict(db.execute(query).all())


def report(db: Connection, by: Grouping, since: str, **only: int) -> list[ReportRow]:
    """Usage from the day `since` on, dearest first. `only` picks one person, room, job or scope."""
    tokens = calls.c.input + calls.c.output
    cost = func.coalesce(func.sum(calls.c.cost), 0.0)
    sums = [func.sum(calls.c[name]) for name in ("input", "output", "cached")]
    unpriced = func.sum(case((calls.c.cost.is_(None), tokens), else_=0))
    key = func.coalesce(people.accounts.c.person, calls.c.person) if by == "person" else calls.c[by]
    source = calls.outerjoin(people.accounts, people.accounts.c.scope == calls.c.person)
    picked = [calls.c[column] == value for column, value in only.items() if column != "person"]
    if "person" in only:
        linked = [account.scope for account in people.linked(db, only["person"])]
        picked.append(calls.c.person.in_(linked or [only["person"]]))
    query = (
        select(key, func.count(), *sums, cost, unpriced)
        .select_from(source if by == "person" else calls)
        .where(calls.c.day >= since, *picked)
        .group_by(key)
        .order_by(*([calls.c.day] if by == "day" else [cost.desc(), func.sum(tokens).desc()]))
    )
    return [ReportRow(key, _name(db, by, key), *numbers) for key, *numbers in db.execute(query).all()]


def summed(lines: Sequence[ReportRow]) -> ReportRow:
    amounts = ("calls", "input", "output", "cached", "cost", "unpriced")
    return ReportRow(None, "total", **{name: sum(getattr(line, name) for line in lines) for name in amounts})


def account_name(db: Connection, account: str) -> str:
    kind, _, owner = account.partition(":")
    return _name(db, kind, int(owner)) if owner else "the whole install"


def blame(db: Connection, total: Total) -> tuple[str, str]:
    """The name of the total's owner, and who or what spent most of it."""
    kind, _, owner = total.account.partition(":")
    kind = "room" if kind == "guests" else kind
    only = {kind: int(owner)} if owner else {}
    groupings: tuple[Grouping, ...] = ("job", "room", "person", "purpose", "model")
    leaders = [line for by in groupings if by != kind for line in report(db, by, total.day, **only)[:1]]
    biggest = ", ".join(line.name for line in leaders if line.key is not None)
    return account_name(db, total.account), biggest


def _name(db: Connection, kind: str, key: int | str | None) -> str:
    if key is None or isinstance(key, str):
        return key or f"no {kind}"
    if kind == "guests":
        return f"the guests of {_name(db, 'room', key)}"
    name = None
    if kind == "person":
        name = db.scalar(select(people.accounts.c.name).where(people.accounts.c.scope == key))
    elif kind == "room":
        name = db.scalar(select(rooms.rooms.c.name).where(rooms.rooms.c.scope == key))
    return name or f"{kind} {key}"
