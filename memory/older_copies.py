"""Changes a database of an older format and leaves it in that format, so that it remains a way back.

Today's code does the change on an upgraded duplicate. The rows that it touched are then carried back.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from memory import scratch
from memory.sqlite import connections, files
from memory.store import Store

Shape = tuple[list[str], list[str]]  # a table's columns, and those of its key
_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage AND name NOT GLOB 'sqlite_*'"
# Format 0001 has FTS5 indexes, which keep deleted terms.
_REINDEX = """
    INSERT INTO {kind}_words ({kind}_words) VALUES ('delete-all');
    INSERT INTO {kind}_words (rowid, terms)
    SELECT key, scope || '_' || replace(terms, ' ', ' ' || scope || '_')
    FROM search_documents WHERE kind = '{kind}' ORDER BY key;
    DROP TABLE IF EXISTS new_{kind}_words;
    DELETE FROM words_to_purge;
"""


def change(path: Path, home: Path, work: Callable[[Store], object], erasures_undergone: int) -> None:
    """The file is replaced only at the end. Nothing that `work` deleted is left in it."""
    with scratch.folder(home, path.parent) as folder:
        older, newer = folder / "older.db", folder / files.NAME
        files.snapshot(path, older)
        files.snapshot(path, newer)
        with closing(sqlite3.connect(older, isolation_level=None)) as db:
            with Store.open(newer, keep_copy=False) as store:
                with store.writing() as writing:
                    shapes = dict(_common_tables(db, connections.driver(writing)))
                    _note_changes(connections.driver(writing), shapes)
                work(store)
            db.execute("ATTACH ? AS newer", [str(newer)])
            db.executescript(f"BEGIN; {''.join(_carrying_back(shapes))} COMMIT; DETACH newer")
            if files.format_of(path) == "0001":
                db.executescript("".join(_REINDEX.format(kind=kind) for kind in ("fact", "skill", "message")))
            db.executescript(f"PRAGMA user_version = {erasures_undergone}; VACUUM")
        for ending in files.COMPANIONS:
            Path(f"{path}{ending}").unlink(missing_ok=True)
        older.rename(path)


def _common_tables(older: sqlite3.Connection, newer: sqlite3.Connection) -> Iterator[tuple[str, Shape]]:
    listing = "SELECT name, pk FROM pragma_table_info(?)"
    for (table,) in older.execute(_TABLES).fetchall():
        old, new = (dict(db.execute(listing, [table])) for db in (older, newer))
        if (key := [name for name in old if old[name]]) and new.keys() >= set(key):
            yield table, ([f'"{name}"' for name in old if name in new], [f'"{name}"' for name in key])


def _note_changes(db: sqlite3.Connection, shapes: dict[str, Shape]) -> None:
    for table, (_, key) in shapes.items():
        db.execute(f"CREATE TABLE changed_{table} AS SELECT {', '.join(key)} FROM [{table}] LIMIT 0")
        for event, row in (("INSERT", "new"), ("UPDATE", "old"), ("DELETE", "old")):
            noting = f"INSERT INTO changed_{table} VALUES ({', '.join(f'{row}.{name}' for name in key)})"
            db.execute(f"CREATE TRIGGER {event}_{table} AFTER {event} ON [{table}] BEGIN {noting}; END")


def _carrying_back(shapes: dict[str, Shape]) -> Iterator[str]:
    for table, (column_names, key_names) in shapes.items():
        columns, key = ", ".join(column_names), ", ".join(key_names)
        changed = f"({key}) IN (SELECT * FROM newer.changed_{table})"
        same_row = " AND ".join(f"now.{name} = [{table}].{name}" for name in key_names)
        now = f"SELECT {columns} FROM newer.[{table}] AS now WHERE"
        yield f"DELETE FROM main.[{table}] WHERE {changed} AND NOT EXISTS ({now} {same_row});"
        yield f"UPDATE OR REPLACE main.[{table}] SET ({columns}) = ({now} {same_row}) WHERE {changed};"
        yield f"INSERT OR IGNORE INTO main.[{table}] ({columns}) {now} {changed};"
