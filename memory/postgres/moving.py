"""Copies a whole database into an empty one on PostgreSQL, and verifies the copy."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Connection,
    Integer,
    MetaData,
    Table,
    delete,
    func,
    insert,
    select,
    text,
    tuple_,
)

from memory import people, scopes
from memory.migrations import FormatError
from memory.plugin_tables import stored_schemas
from memory.schema import Id, Json, all_tables

BATCH = 2000
FRESH = {scopes.scopes.name: 2, people.accounts.name: 1}  # the rows that a new database has


def copy(source: Connection, target: Connection) -> dict[str, int]:
    """Returns how many rows each table has. Run it in a write on both, so that it is all or nothing."""
    target.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    tables = all_tables().sorted_tables
    for name in (name for schema in stored_schemas(source).values() for name in schema.tables):
        table = Table(name, MetaData(), autoload_with=source, listeners=[("column_reflect", _make_portable)])
        table.create(target, checkfirst=True)
        tables.append(table)
    if any(_count(target, table) > FRESH.get(table.name, 0) for table in tables):
        return _verify_earlier_copy(source, target, tables)
    for table in tables:
        target.execute(delete(table))
        for rows in _batches(source, table):
            target.execute(insert(table), rows)
        _continue_ids(source, target, table)
    target.exec_driver_sql("ANALYZE " + ", ".join(f'"{table.name}"' for table in tables))
    return {table.name: _verify(source, target, table) for table in tables}


def _make_portable(_inspector: object, _table: Table, column: dict[str, Any]) -> None:
    """Give a column of a plugin's table the type that its declaration has on PostgreSQL."""
    kind = column["type"].as_generic()
    column["type"] = Id if isinstance(kind, Integer) else Json if isinstance(kind, JSON) else kind
    if isinstance(kind, Boolean) and column["default"] in ("0", "1"):
        column["default"] = f"'{column['default']}'"


def _verify_earlier_copy(source: Connection, target: Connection, tables: list[Table]) -> dict[str, int]:
    """A move that was cut short after its commit has only to be checked again."""
    try:
        return {table.name: _verify(source, target, table) for table in tables}
    except FormatError:
        raise FormatError(
            "the PostgreSQL database is already in use, and differs from mynah.db. "
            "To go on with mynah.db, name an empty database in `url`, and move again. "
            "To go on with PostgreSQL, take mynah.db out of the home"
        ) from None


def _count(db: Connection, table: Table) -> int:
    return db.execute(select(func.count()).select_from(table)).scalar_one()


def _batches(source: Connection, table: Table) -> Iterator[list[dict[str, Any]]]:
    for rows in source.execute(select(table)).mappings().partitions(BATCH):
        yield [{name: _storable(value) for name, value in row.items()} for row in rows]


def _storable(value: object) -> object:
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


def _continue_ids(source: Connection, target: Connection, table: Table) -> None:
    """The id of a deleted row is not given out again, as other rows may still name it."""
    if (column := table.autoincrement_column) is not None:
        used = source.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
        if last := max(used or 0, source.scalar(select(func.max(column))) or 0):
            target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, column.name), last)))


def _verify(source: Connection, target: Connection, table: Table) -> int:
    """Read every row back, and compare every value."""
    key = list(table.primary_key)
    for rows in _batches(source, table):
        wanted = {tuple(row[column.name] for column in key): row for row in rows}
        among = key[0].in_([only for (only,) in wanted]) if len(key) == 1 else tuple_(*key).in_(wanted)
        copied = target.execute(select(table).where(among)).mappings()
        if wanted != {tuple(row[column.name] for column in key): dict(row) for row in copied}:
            raise FormatError(f"the copy of the table {table.name} differs, so nothing was moved")
    if (count := _count(source, table)) != _count(target, table):
        raise FormatError(f"the copy of the table {table.name} is incomplete, so nothing was moved")
    return count
