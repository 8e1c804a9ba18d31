"""What a write needs to itself, where the database can run several at once. SQLite runs one, and ignores it.

A write that declares nothing excludes all others, so it may check and then insert. One that is wrapped in
`under` excludes only those that share a lock with it. If it then turns out to need more, it is rolled back
and run again alone, so it must change nothing outside the database before its last statement.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Protocol, TypeVar, cast

from sqlalchemy import Connection

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
Kind = Literal["home", "scope", "channel", "address", "call", "spending", "reserving", "receipts", "vectors"]
Lock = tuple[Kind, int | str]

HOME_KEY = 0x6D796E6168  # "mynah"; PostgreSQL's advisory lock for `HOME`
HOME: Lock = ("home", 0)  # everything
SPENDING: Lock = ("spending", 0)  # to add to the day's totals
RESERVING: Lock = ("reserving", 0)  # to check the caps, and reserve
RECEIPTS: Lock = ("receipts", 0)  # to add to the ledger's receipts
VECTORS: Lock = ("vectors", 0)


def scope(number: int) -> Lock:
    """For the scope's turns and transcripts. Its messages therefore commit in the order of their ids."""
    return "scope", number


def channel(name: str) -> Lock:
    """For what comes in."""
    return "channel", name


def address(name: str) -> Lock:
    """For what goes out."""
    return "address", name


def call(key: str) -> Lock:
    """For a model call's reservation. It keeps the settling behind the decision."""
    return "call", key


Postponed = tuple[Lock, Callable[[Connection, list[Any]], object], object]


class Held(Protocol):
    """The locks of a write that does not run alone. It is in `Connection.info` while that runs."""

    postponed: list[Postponed]

    def take(self, lock: Lock) -> None: ...

    def memo(self, lock: Lock) -> dict[Any, Any] | None: ...


class _Declared(partial[Any]):
    locks: tuple[Lock, ...]


def under(function: F, *locks: Lock) -> F:
    """For `Store.write`. It may pass, or be passed by, other such writes that share no lock with it."""
    declared = _Declared(function)
    declared.locks = locks
    return cast(F, declared)


def of(function: Callable[..., Any]) -> tuple[Lock, ...]:
    return function.locks if isinstance(function, _Declared) else (HOME,)


def need(db: Connection, lock: Lock) -> None:
    """For a function that relies on a lock which its write may not have declared."""
    if held := _held(db):
        held.take(lock)


def memo(db: Connection, lock: Lock) -> dict[Any, Any] | None:
    """Shared by the writes of one transaction that declared this lock, unless it runs alone."""
    return held.memo(lock) if (held := _held(db)) else None


def at_commit(db: Connection, lock: Lock, function: Callable[[Connection, list[T]], object], item: T) -> None:
    """For a lock that all turns need: the writes of a transaction share one call, which comes last."""
    if held := _held(db):
        held.postponed.append((lock, function, item))
    else:
        function(db, [item])


def wait_for_writes(db: Connection) -> None:
    """In a read: afterwards, every row with a lower id than one that was read before is visible too."""
    if db.dialect.name != "sqlite":
        db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({HOME_KEY})")  # outside a write, only for a moment


def _held(db: Connection) -> Held | None:
    held: Held | None = db.info.get("locks")
    return held
