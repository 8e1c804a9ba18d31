"""Creates and migrates a plugin's tables. An ordinary start does not import this module."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import Connection, Integer, Table, delete, insert, inspect

from memory.migrations import FormatError
from memory.plugin_tables import schemas, stored_schemas
from memory.schema import all_tables, index_owners

NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
# Mynah's tables that are not declared, as only one of the two databases has them.
RESERVED = re.compile(
    r"(alembic|sqlite|pg|procrastinate|scrub)_.*|word_lists|words_(listed|removed)|search_vectors|leases|parcels"
)


def migrate(
    db: Connection, plugin: str, tables: Sequence[Table], steps: Sequence[Callable[[Operations], object]]
) -> None:
    """Call it in a write, whose lock makes a second process wait and then find nothing to do."""
    others = stored_schemas(db)
    stored = others.pop(plugin, None)
    version = stored.version if stored else 0
    if version > len(steps):
        raise FormatError(
            f"its tables have had {version} migrations, and this version of it has only {len(steps)}. "
            "Upgrade the plugin, or go back to a backup"
        )
    owners = {name: f"the plugin {other.plugin}" for other in others.values() for name in other.tables}
    before = set(inspect(db).get_table_names())
    for table in tables:
        _check(table, owners)
        index_owners(table)
        table.create(db, checkfirst=True)
    declared = {table.name for table in tables}
    if stored or declared & before:
        operations = _Operations(db, up_to_date=declared - before)
        for step in steps[version:]:
            step(operations)

    # A table that is no longer declared may still hold people's data.
    inspector = inspect(db)
    foreign = before.difference(declared, stored.tables if stored else ())
    columns = {
        name: sorted(column["name"] for column in inspector.get_columns(name))
        for name in set(inspector.get_table_names()) - foreign
    }
    for table in tables:
        if differing := set(table.c.keys()).symmetric_difference(columns.get(table.name, ())):
            raise FormatError(
                f"the table {table.name} differs from the stored one in {', '.join(sorted(differing))}: "
                "add a step to MIGRATIONS"
            )
    db.execute(delete(schemas).filter_by(plugin=plugin))
    db.execute(insert(schemas).values(plugin=plugin, version=len(steps), tables=columns))


class _Operations(Operations):
    """Skips changes to the tables that have just been created, which have their latest shape."""

    def __init__(self, db: Connection, up_to_date: set[str]) -> None:
        super().__init__(MigrationContext.configure(db))
        self._up_to_date = up_to_date

    def invoke(self, operation: Any) -> Any:
        is_needless = getattr(operation, "table_name", None) in self._up_to_date
        return None if is_needless else super().invoke(operation)


def _check(table: Table, owners: dict[str, str]) -> None:
    """Refuse what erasure, export or a move to PostgreSQL could not handle."""
    name, columns = table.name, table.c
    if name in owners or name in all_tables().tables or RESERVED.fullmatch(name):
        raise FormatError(f"the table name {name} is taken by {owners.get(name, 'Mynah')}")
    if not NAME.fullmatch(name):
        raise FormatError(f"the table name {name!r} must be up to 40 lower-case letters, digits and _")
    if not table.primary_key or table.foreign_keys:
        raise FormatError(f"the table {name} must have a key, such as `id: int`, and no foreign key")
    if "scope" not in columns and "author" not in columns:
        return
    ids = [columns[column] for column in ("id", "scope", "author") if column in columns]
    if "scope" not in columns or columns.scope.nullable or not all(isinstance(c.type, Integer) for c in ids):
        raise FormatError(f"the table {name} needs `scope: int`, and `author` and `id` must be integers too")
    if ("id" in columns or "text" in columns) and table.primary_key.columns.keys() != ["id"]:
        raise FormatError(f"the table {name} needs `id: int` as its key")
