"""Copies a whole SQLite database to PostgreSQL, and verifies the copy."""

from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, Table, func, select, text

from memory import people, scopes
from memory.migrations import FormatError
from memory.plugin_tables import stored_schemas
from memory.postgres import rows
from memory.postgres.connections import driver
from memory.schema import all_tables

FRESH = {scopes.scopes.name: 2, people.accounts.name: 1}  # the rows that a new database has
_PLAIN_INDEXES = text("""
    SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indrelid = CAST(quote_ident(:table) AS regclass)
        AND indexrelid NOT IN (SELECT conindid FROM pg_constraint)
""")


def is_used(db: Connection) -> bool:
    beyond_fresh = (select(1).select_from(t).offset(FRESH.get(t.name, 0)) for t in all_tables().sorted_tables)
    return any(db.scalar(query.limit(1)) for query in beyond_fresh)


def copy(source: Connection, target: Connection, replace: bool = False) -> dict[str, int]:
    """Returns how many rows each table has. Run it in a write on both, so that it is all or nothing."""
    target.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    if not replace and is_used(target):
        return _verify_earlier_copy(source, target)
    for name in (name for schema in stored_schemas(target).values() for name in schema.tables):
        target.exec_driver_sql(f'DROP TABLE "{name}"')
    tables = rows.shared_tables(source, target)
    names = ", ".join(f'"{table.name}"' for table in tables)
    target.exec_driver_sql(f"TRUNCATE {names}, procrastinate_jobs CASCADE")
    counts = {table.name: _verify(target, table, _fill(source, target, table)) for table in tables}
    target.exec_driver_sql(f"ANALYZE {names}")
    return counts


def _fill(source: Connection, target: Connection, table: Table) -> rows.Summary:
    """Indexes are quicker to build afterwards than to keep up."""
    indexes = target.execute(_PLAIN_INDEXES, {"table": table.name}).all()
    cursor = driver(target).cursor()
    cursor.adapters.register_dumper(str, StrDumperUnknown)
    for name, _ in indexes:
        cursor.execute(f"DROP INDEX {name}")
    sent = rows.Summary()
    with cursor.copy(f'COPY "{table.name}" ({rows.column_list(table)}) FROM STDIN') as stream:
        for batch in rows.batches(source, table):
            sent.add(batch)
            for row in batch:
                stream.write_row(row)
    for _, definition in indexes:
        cursor.execute(definition)
    _continue_ids(source, target, table)
    return sent


def _verify_earlier_copy(source: Connection, target: Connection) -> dict[str, int]:
    """A move that was cut short after its commit has only to be checked again."""
    try:
        tables = rows.shared_tables(source, target)
        return {table.name: _verify(target, table, rows.summary(source, table)) for table in tables}
    except FormatError:
        raise FormatError(
            "the PostgreSQL database is already in use, and differs from mynah.db. "
            "To go on with mynah.db, name an empty database in `url`, or run `mynah db move --replace`. "
            "To go on with PostgreSQL, take mynah.db out of the home"
        ) from None


def _continue_ids(source: Connection, target: Connection, table: Table) -> None:
    """The id of a deleted row is not given out again, as other rows may still name it."""
    if (column := table.autoincrement_column) is not None:
        used = source.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
        if last := max(used or 0, source.scalar(select(func.max(column))) or 0):
            target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, column.name), last)))


def _verify(target: Connection, table: Table, sent: rows.Summary) -> int:
    if rows.summary(target, table) != sent:
        raise FormatError(f"the copy of the table {table.name} differs, so nothing was moved")
    return sent.count
