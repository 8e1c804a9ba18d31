"""`memory.locks` as advisory locks, and the splitting of a group of writes into transactions.

Each transaction holds the home's lock, shared unless it runs alone. It takes its other locks in one order
as it begins, and later only tries for more, so no two wait for each other. `at_commit` takes its locks
last, and in one order too.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import Any, get_args

import psycopg
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from memory.locks import HOME, RESERVING, Kind, Lock, Postponed
from memory.postgres.connections import IDLE_LIMIT, WRITE_LOCK, driver
from memory.schema import batches
from memory.writer import Work

KINDS: tuple[Kind, ...] = get_args(Kind)
MOST_WRITES = 60  # in a transaction: each is a subtransaction, and over 64 of those slow all other sessions
FEW_WRITES = 4  # between two that run alone, these are not worth two more commits
# What each lock makes safe. A write that tries anything else is run again alone.
CHANGES: dict[Kind, set[str]] = {
    "scope": {
        *("UPDATE inbox", "INSERT outbox", "DELETE procrastinate_jobs", "INSERT sessions", "UPDATE sessions"),
        *("INSERT messages", "INSERT search_documents", "INSERT provenance"),
        *("INSERT room_lines", "DELETE room_lines"),
    },
    "channel": {"INSERT inbox", "INSERT cursors", "UPDATE cursors", "INSERT sightings", "UPDATE outbox"},
    "address": {"UPDATE outbox"},
    "call": {"UPDATE reservations", "DELETE reservations", "INSERT usage"},
    "vectors": {"UPDATE search_documents"},
}
_CHANGE = re.compile(r'\b(INSERT|UPDATE|DELETE)\s+(?:INTO\s+|FROM\s+)?"?(?!SET\b)(\w+)', re.I)
_QUERY = re.compile(r"\s*(SELECT|WITH|INSERT|UPDATE|DELETE)\b", re.I)


class MustRunAlone(Exception):
    """A write needs more than the locks that it declared."""


def begin(locks: Collection[Lock]) -> str:
    """The locks that all turns need sort last, and so are not held during a wait for the others."""
    start = f"BEGIN; SET LOCAL idle_in_transaction_session_timeout = '{IDLE_LIMIT}s'; SELECT "
    if HOME in locks:
        return f"{start}pg_advisory_xact_lock({WRITE_LOCK})"
    keys = ",".join(f"({kind},{number})" for kind, number in sorted(set(map(_key, locks))))
    others = f"; SELECT count(pg_advisory_xact_lock(a, b)) FROM (VALUES {keys}) AS keys (a, b)"
    return f"{start}pg_advisory_xact_lock_shared({WRITE_LOCK}){others if keys else ''}"


def transactions(declared: Sequence[Collection[Lock]]) -> Iterator[tuple[list[int], set[Lock]]]:
    """Each has its writes' places in the group, and its locks.

    Two writes that share a lock keep their order, and none passes one that runs alone.
    """
    alone = [HOME in locks for locks in declared]
    for run in _runs(alone):
        if len(run) <= FEW_WRITES and run[0] > 0 and run[-1] < len(alone) - 1:
            alone[run[0] : run[-1] + 1] = [True] * len(run)
    for run in _runs(alone):
        for stage in [run] if alone[run[0]] else _stages(run, declared):
            for places in batches(stage, MOST_WRITES):
                yield places, {HOME} if alone[run[0]] else {lock for one in places for lock in declared[one]}


def _runs(alone: Sequence[bool]) -> list[list[int]]:
    return [list(run) for _, run in groupby(range(len(alone)), alone.__getitem__)]


def _stages(places: list[int], declared: Sequence[Collection[Lock]]) -> list[list[int]]:
    """Every turn needs `RESERVING`, so its writes get a transaction of their own, between two others."""
    stages: list[list[int]] = [[], [], []]
    latest: dict[Lock, int] = {}
    for place in places:
        locks = declared[place]
        own = int(RESERVING in locks)
        stage = own if all(latest.get(lock, 0) <= own for lock in locks) else 2
        latest |= dict.fromkeys(locks, stage)
        stages[stage].append(place)
    return stages


class Transaction:
    """One that does not run alone."""

    def __init__(self) -> None:
        self._memos: dict[Lock, dict[Any, Any]] = defaultdict(dict)  # has each declared lock
        self._postponed: list[Postponed] = []

    def run(self, work: Work, declared: Collection[Lock], db: Connection) -> object:
        """Raises `MustRunAlone` before a statement that the locks do not make safe, and on a deadlock."""
        connection, info = driver(db), db.info
        held = info["locks"] = _Held(db, set(declared), {lock: self._memos[lock] for lock in declared})
        connection.checks.append(held.check)
        try:
            result = work(db)
        except (DBAPIError, psycopg.Error) as error:
            if isinstance(getattr(error, "orig", error), psycopg.errors.DeadlockDetected):
                raise MustRunAlone from error
            raise
        finally:
            connection.checks.remove(held.check)
            info["locks"] = None
        self._postponed += held.postponed
        return result

    def finish(self, db: Connection) -> None:
        calls = dict.fromkeys(entry[:2] for entry in self._postponed)
        for lock, function in sorted(calls, key=lambda call: _key(call[0])):
            if lock not in self._memos:
                driver(db).execute("SELECT pg_advisory_xact_lock(%s::int, %s::int)", _key(lock))
            function(db, [item for _, same, item in self._postponed if same is function])


@dataclass(eq=False)
class _Held:
    _db: Connection
    _locks: set[Lock]
    _memos: dict[Lock, dict[Any, Any]]
    postponed: list[Postponed] = field(default_factory=list)

    def take(self, lock: Lock) -> None:
        if lock not in self._locks:
            trying = "SELECT 1 WHERE pg_try_advisory_xact_lock(%s::int, %s::int)"
            if lock == HOME or not driver(self._db).execute(trying, _key(lock)).fetchone():
                raise MustRunAlone
            self._locks.add(lock)

    def memo(self, lock: Lock) -> dict[Any, Any] | None:
        return self._memos.get(lock)

    def check(self, statement: object) -> None:
        if not isinstance(statement, str) or (changes := _changes(statement)) is None:
            raise MustRunAlone
        if not all(any(change in CHANGES.get(kind, ()) for kind, _ in self._locks) for change in changes):
            raise MustRunAlone


@lru_cache(512)
def _changes(statement: str) -> list[str] | None:
    """`None` if it is no query at all."""
    found = [f"{verb.upper()} {table}" for verb, table in _CHANGE.findall(statement)]
    return found if _QUERY.match(statement) else None


def _key(lock: Lock) -> tuple[int, int]:
    kind, name = lock
    number = name if isinstance(name, int) else zlib.crc32(name.encode(errors="replace"))
    return KINDS.index(kind), number & 0x7FFFFFFF
