"""What is done to a SQLite database as a file: looking without writing, copying and checking.

None of it applies to a database server, which has its own tools.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, NullPool, create_engine

from memory.sqlite import handles
from memory.sqlite.connections import LOCK_TIMEOUT

NAME = "mynah.db"
MOVED = "mynah.db.moved"  # what a move to PostgreSQL leaves
COMPANIONS = ("-wal", "-shm", "-journal")


def file_of(engine: Engine) -> Path | None:
    """`None` for a database that is not SQLite."""
    return Path(engine.url.database or "") if engine.dialect.name == "sqlite" else None


def read_only(path: Path) -> closing[sqlite3.Connection]:
    return closing(handles.connect(path, "ro", timeout=LOCK_TIMEOUT))


@contextmanager
def looking_at(path: Path) -> Iterator[Connection]:
    """Whatever its format."""
    with (
        read_only(path) as raw,
        create_engine("sqlite://", creator=lambda: raw, poolclass=NullPool).connect() as db,
    ):
        yield db


def format_of(path: Path) -> str | None:
    with read_only(path) as db:
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone():
            return None
        version: str | None = db.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]
        return version


def snapshot(path: Path, target: Path) -> None:
    """Copy the database as it is at one moment, to a single new file. Its writers are not held up."""
    os.close(os.open(target, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    try:
        with read_only(path) as source, closing(sqlite3.connect(target)) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode=DELETE")
    except BaseException:
        target.unlink()
        raise


def damage(path: Path) -> str:
    """The first thing that is wrong with the database, or nothing."""
    try:
        with read_only(path) as db:
            db.execute("PRAGMA cache_size=-64000")
            verdict: str = db.execute("PRAGMA integrity_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        return str(error)
    return "" if verdict == "ok" else " ".join(verdict.split())
