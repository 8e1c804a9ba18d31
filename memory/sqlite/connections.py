"""How Mynah uses SQLite: the connection settings, and how a group of writes is committed."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from sqlalchemy import URL, Connection, Engine, create_engine, event

from memory.sqlite import handles
from memory.sqlite.pages import MOST_PAGES
from memory.writer import Work, WriteResult

LOG_LIMIT = 4 << 20  # bytes of the write-ahead log, past which `checkpoints` copies it
PRAGMAS = (
    *("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", "cache_size=-4000"),
    *("wal_autocheckpoint=0", f"journal_size_limit={LOG_LIMIT}", f"max_page_count={MOST_PAGES}"),
)
SYNCED, UNSYNCED = "PRAGMA synchronous=FULL", "PRAGMA synchronous=NORMAL"  # of the writer's next commits
LOCK_POLL = 0.002  # SQLite's own pauses grow to 100 ms, and would miss the gaps in another's long write
LOCK_TIMEOUT = 60  # seconds to wait for another process's write


def connect(path: Path) -> Engine:
    if not path.exists():
        # Only when new: closing any handle on a database drops this process's locks on it.
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        creator=lambda: handles.connect(
            path,
            "rw",
            timeout=LOCK_TIMEOUT,
            isolation_level=None,
            cached_statements=128,  # an IN of each length is one, and a long one holds much memory
            check_same_thread=False,
        ),
        json_serializer=lambda value: msgspec.json.encode(value).decode(),
        json_deserializer=msgspec.json.decode,
        hide_parameters=True,  # they hold people's words, and errors are logged
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def driver(db: Connection) -> sqlite3.Connection:
    connection = db.connection.driver_connection
    assert isinstance(connection, sqlite3.Connection)
    return connection


def begin_write(db: Connection, timeout: float = LOCK_TIMEOUT) -> None:
    """Take the write lock at once: a transaction that reads first could not wait for it later."""
    db.begin()
    deadline = time.monotonic() + timeout
    while not driver(db).in_transaction:
        try:
            driver(db).execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() >= deadline:
                raise


def data_version(db: Connection) -> int:
    """Changes when any other connection commits."""
    version: int = driver(db).execute("PRAGMA data_version").fetchone()[0]
    return version


def erasures_undergone(db: Connection) -> int:
    """Of the ledger's. A copy in an older format has only its file's header to note that in."""
    return db.exec_driver_sql("PRAGMA user_version").scalar_one() if db.dialect.name == "sqlite" else 0


def wait_at_most(db: Connection, seconds: float) -> None:
    """For a lock."""
    driver(db).execute(f"PRAGMA busy_timeout={int(1000 * seconds)}")


@contextmanager
def waiting_at_most(db: Connection, seconds: float) -> Iterator[None]:
    wait_at_most(db, seconds)
    try:
        yield
    finally:
        wait_at_most(db, LOCK_TIMEOUT)


def commit(db: Connection, group: Sequence[Work], synced: bool) -> list[WriteResult]:
    try:
        if db.info.get("synced", True) != synced:
            driver(db).execute(SYNCED if synced else UNSYNCED)
            db.info["synced"] = synced
        begin_write(db)
        results = [_attempt(db, work) for work in group]
        db.commit()
    except Exception:
        db.rollback()
        driver(db).rollback()
        raise
    return results


def _attempt(db: Connection, work: Work) -> WriteResult:
    raw = driver(db)
    raw.execute("SAVEPOINT work")
    try:
        result: WriteResult = work(db), None
    except Exception as error:
        if not raw.in_transaction:  # SQLite gave up the whole transaction
            raise
        raw.execute("ROLLBACK TO work")
        result = None, error
    raw.execute("RELEASE work")
    return result
