"""Copies a PostgreSQL database, as it is at one moment, to a SQLite file. Its writers are not held up."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy import Connection, Table, func, select, update

from memory import ledger, migrations
from memory.postgres import connections, rows
from memory.schema import all_tables
from memory.search import word_lists
from memory.search.documents import PARTITION_SIZE, documents
from memory.sqlite import connections as sqlite
from memory.store import Store


def snapshot(url: str, path: Path, check_room: Callable[[int], object]) -> None:
    engine = connections.connect(connections.conninfo(url))
    try:
        with engine.connect() as source:
            if (version := migrations.stored_version(source)) != migrations.CURRENT:
                raise migrations.FormatError(
                    f"the database has format {version}, and this Mynah copies only {migrations.CURRENT}; "
                    "use pg_dump"
                    if version
                    else "the database is empty"
                )
            check_room(source.execute(select(func.pg_database_size(func.current_database()))).scalar_one())
            names = ", ".join(f'"{name}"' for name in all_tables().tables)
            # Locked before the first read, since a table that a scrub replaces later would look empty.
            source.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            source.exec_driver_sql(f"LOCK {names} IN ACCESS SHARE MODE")
            with Store.open(path) as store, store.writing() as target:
                _copy(source, target)
    finally:
        engine.dispose()


def _copy(source: Connection, target: Connection) -> None:
    raw = sqlite.driver(target)
    for table in rows.shared_tables(source, target):
        raw.execute(f'DELETE FROM "{table.name}"')
        places = ", ".join("?" * len(table.c))
        for batch in rows.batches(source, table):
            raw.executemany(
                f'INSERT INTO "{table.name}" ({rows.column_list(table)}) VALUES ({places})', batch
            )
        _continue_ids(source, target, table)
    target.execute(update(ledger.position).values(table_oid=0))
    for number in target.scalars(select(documents.c.key // PARTITION_SIZE).distinct()).all():
        word_lists.keep_up(target, number * PARTITION_SIZE)


def _continue_ids(source: Connection, target: Connection, table: Table) -> None:
    if (column := table.autoincrement_column) is not None:
        sequence = source.scalar(select(func.pg_get_serial_sequence(table.name, column.name)))
        last = source.exec_driver_sql(f"SELECT last_value - (NOT is_called)::int FROM {sequence}").scalar()
        target.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table.name,))
        target.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table.name, last))
