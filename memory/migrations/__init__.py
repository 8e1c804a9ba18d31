"""Creates a new database, and brings an old one to the current format.

`python -m memory.migrations` writes revisions.
"""

import fcntl
import logging
import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, Table, Text, insert, inspect, select

from memory import people, scopes, scratch
from memory.schema import all_tables
from memory.sqlite import files

log = logging.getLogger(__name__)
CURRENT = max(path.name[:4] for path in Path(__file__).with_name("versions").glob("[0-9]*.py"))
COPIES = "format-*.db"  # in the home's backups/
SCOPES_RESERVED = 1_000_000

# Alembic's own table, read directly so that an ordinary start need not import alembic.
versions = Table("alembic_version", MetaData(), Column("version_num", Text, primary_key=True))


class FormatError(Exception):
    """The database cannot be used by this version of Mynah."""


def stored_version(db: Connection) -> str | None:
    return db.scalar(select(versions.c.version_num)) if inspect(db).has_table(versions.name) else None


def refuse_newer(version: str | None) -> None:
    if version and version > CURRENT:
        raise FormatError(
            f"the database has format {version}, from a newer Mynah; this one reads up to {CURRENT}. "
            "Upgrade Mynah, or go back to a backup"
        )


def bring_up_to_date(db: Connection, keep_copy: bool = True) -> None:
    """Call it in a write. It reads the version again, as another process may have been first."""
    version = stored_version(db)
    refuse_newer(version)
    if version is None:
        _create(db)
    elif version != CURRENT:
        _upgrade(db, version, keep_copy)


def _create(db: Connection) -> None:
    all_tables().create_all(db)
    versions.create(db)
    db.execute(insert(versions), {"version_num": CURRENT})
    scopes.create(db, "shared")
    people.add(db, *people.OPERATOR_ACCOUNT, "Operator")


def _upgrade(db: Connection, version: str, keep_copy: bool) -> None:
    """All of it is one transaction, whose lock also keeps the copy from falling behind."""
    if db.dialect.name == "postgresql":  # on a slow machine, the work between two statements can take long
        db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    from memory.migrations import revisions

    copy = None
    if keep_copy and (path := files.file_of(db.engine)):
        if _is_served(path.parent):
            raise FormatError(
                "the database needs an upgrade, and an older `mynah serve` has it; stop that first"
            )
        copy = _keep_copy(path, version)
        log.warning("upgrading the database from format %s to %s; a copy is in %s", version, CURRENT, copy)
    try:
        revisions.upgrade(db, CURRENT)
    except Exception as error:
        if copy:
            copy.unlink()
        cause = getattr(error, "orig", error)
        raise FormatError(
            f"the database was left at format {version}: its upgrade failed: {cause}"
        ) from error


def _keep_copy(path: Path, version: str) -> Path:
    """The way back. It gets its name only once it is whole."""
    copy = path.parent / "backups" / f"format-{version}-{time.time_ns()}.db"
    copy.parent.mkdir(mode=0o700, exist_ok=True)
    with scratch.folder(path.parent, copy.parent) as folder:
        files.snapshot(path, draft := folder / copy.name)
        if damage := files.damage(draft):
            raise FormatError(f"the database is damaged, so it was not upgraded: {damage}")
        _reserve_scopes(draft, copy.parent.glob(COPIES))
        return draft.rename(copy)


def _reserve_scopes(copy: Path, earlier: Iterable[Path]) -> None:
    """An older Mynah reads no ledger, and would give newcomers the folders of those who came since."""
    numbering = "UPDATE sqlite_sequence SET seq = {} WHERE name = 'scopes'"
    with closing(sqlite3.connect(copy)) as db, db:
        db.execute(numbering.format(f"seq + {SCOPES_RESERVED}"))
        [(reserved,)] = db.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = 'scopes'")
    for path in earlier:
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as db, db:
            db.execute(numbering.format(f"max(seq, {int(reserved)})"))


def _is_served(home: Path) -> bool:
    """`mynah serve` holds this lock from just after it has opened the database."""
    try:
        with (home / "run" / "serve").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (FileNotFoundError, BlockingIOError) as error:
        return isinstance(error, BlockingIOError)
    return False
