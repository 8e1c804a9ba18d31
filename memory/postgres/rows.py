"""A table's rows in one form on both databases: JSON as its text, truth values as numbers, and no NUL."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from sqlalchemy import JSON, Boolean, Column, Connection, Integer, MetaData, String, Table

from memory.plugin_tables import stored_schemas
from memory.postgres.connections import driver
from memory.schema import Id, Json, all_tables
from memory.sqlite import connections as sqlite

BATCH = 2000
Row = tuple[Any, ...]


class Summary(Struct):
    """Of rows in any order. Only summaries from one process can be compared."""

    count: int = 0
    checksum: int = 0

    def add(self, rows: list[Row]) -> None:
        self.count += len(rows)
        self.checksum += sum(map(hash, rows))


def shared_tables(source: Connection, target: Connection) -> list[Table]:
    """Mynah's tables and the plugins'. The latter are made in `target`."""
    tables = all_tables().sorted_tables
    for name in (name for schema in stored_schemas(source).values() for name in schema.tables):
        table = Table(name, MetaData(), autoload_with=source, listeners=[("column_reflect", _make_portable)])
        table.dialect_options["sqlite"]["autoincrement"] = table.autoincrement_column is not None
        table.create(target, checkfirst=True)
        tables.append(table)
    return tables


def column_list(table: Table) -> str:
    return ", ".join(f'"{column.name}"' for column in table.c)


def batches(db: Connection, table: Table) -> Iterator[list[Row]]:
    """Through the driver, which is several times quicker. On PostgreSQL, call it in a transaction."""
    cursor: Any
    if db.dialect.name == "sqlite":
        sqlite.driver(db).create_function("without_nul", 1, lambda text: text.replace("\0", "\ufffd"))
        cursor, values = sqlite.driver(db).cursor(), map(_on_sqlite, table.c)
    else:
        cursor, values = driver(db).cursor("all_rows", binary=True), map(_on_postgres, table.c)
    try:
        cursor.execute(f'SELECT {", ".join(values)} FROM "{table.name}"')
        while rows := cursor.fetchmany(BATCH):
            yield rows
    finally:
        cursor.close()


def summary(db: Connection, table: Table) -> Summary:
    found = Summary()
    for rows in batches(db, table):
        found.add(rows)
    return found


def _on_sqlite(column: Column[Any]) -> str:
    name = f'"{column.name}"'
    if isinstance(column.type, String):
        return f"iif(instr(CAST({name} AS BLOB), x'00'), without_nul({name}), {name})"
    return f"CAST({name} AS TEXT)" if isinstance(column.type, JSON) else name


def _on_postgres(column: Column[Any]) -> str:
    cast = "::text" if isinstance(column.type, JSON) else "::int" if isinstance(column.type, Boolean) else ""
    return f'"{column.name}"{cast}'


def _make_portable(_inspector: object, _table: Table, column: dict[str, Any]) -> None:
    """Give a column of a plugin's table the type and default that its declaration has on either database."""
    kind = column["type"].as_generic()
    column["type"] = Id if isinstance(kind, Integer) else Json if isinstance(kind, JSON) else kind
    default = column["default"] or ""
    if isinstance(kind, Boolean) and default:
        column["default"] = "'1'" if default.strip("'") in ("1", "true") else "'0'"
    elif default.startswith("nextval("):
        column["default"] = None
    elif default.startswith("'"):
        column["default"] = default[: default.rindex("'") + 1]  # without PostgreSQL's cast
