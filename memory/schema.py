"""What all tables share.

Export and erasure follow two column names, so a new table is covered by having them:
`scope` is who owns the row, and `author` is the scope of the person whose words it holds or came from.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from pkgutil import walk_packages
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

from msgspec import Struct, convert
from msgspec.structs import FieldInfo, astuple, fields
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Executable,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    false,
)

from memory.prepared import Prepared, mappings

T = TypeVar("T")
NAMING = {"ix": "%(table_name)s_%(column_0_N_name)s"}
metadata = MetaData(naming_convention=NAMING)
# Found by name, as alembic finds revisions. Each imports only memory.
FEATURE_TABLES = "bot/features/*/tables.py"

# SQLite numbers rows by itself only in a key whose type is exactly INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")
Json = JSON(none_as_null=True)
# Erasure does not delete by owner in these. It leaves the ids in the first two, or catch-up would answer old
# messages again and the person would lose their role. A search document goes with its message, fact or skill.
FOUND_OTHERWISE = ("inbox", "accounts", "search_documents")
# These declare no table, and some need packages that are optional or slow to import.
WITHOUT_TABLES = ("memory.migrations.", "memory.postgres.", "memory.removal.", "memory.search.postgres")
COLUMN_TYPES: dict[Any, Any] = {int: Id, float: Double, bool: Boolean, str: Text, Literal: Text}


def table(
    name: str, row: type[Struct], *more: Column[Any] | Index, key: Sequence[str] = ("id",), **options: Any
) -> Table:
    """A table with a column for each field of `row`, in order. `more` adds columns, or replaces namesakes.

    So a change to such a struct is a change of the stored format, and needs a migration.
    A plugin's table stays out of `metadata`, which every database that this process opens must match.
    """
    is_own = sys._getframe(1).f_globals["__name__"].startswith(("memory.", "bot.features."))
    collection = metadata if is_own else MetaData(naming_convention=NAMING, info={"plugin": True})
    parts = {field.encode_name: _column(field, field.name in key) for field in fields(row)}
    parts |= {part.name: part for part in more if isinstance(part, Column)}
    indexes = [part for part in more if isinstance(part, Index)]
    return Table(name, collection, *parts.values(), *indexes, sqlite_autoincrement="id" in key, **options)


def _column(field: FieldInfo, in_key: bool) -> Column[Any]:
    """A field that is no number, text or truth value is stored as JSON."""
    if field.name == "id" and field.type is int:
        return id_column()
    optional = NoneType in get_args(field.type)
    kind = get_args(field.type)[0] if optional else field.type
    return Column(
        field.encode_name,
        COLUMN_TYPES.get(get_origin(kind) or kind, Json),
        nullable=optional,
        primary_key=in_key,
        autoincrement=False,
        default=field.default if isinstance(field.default, str | int | float) else None,
    )


def without_id(row: Struct) -> dict[str, Any]:
    """The values of a new row, which the database will number."""
    values = dict(zip(row.__struct_encode_fields__, astuple(row), strict=True))
    del values["id"]
    return values


def fetch(db: Connection, shape: type[T], query: Executable | Prepared, **parameters: object) -> list[T]:
    """The query's rows as structs, matched by column name. Every field needs a column."""
    return convert(mappings(db, query, parameters), list[shape])  # type: ignore[valid-type]


def fetch_one(db: Connection, shape: type[T], query: Executable | Prepared, **parameters: object) -> T | None:
    rows = mappings(db, query, parameters, most=1)
    return convert(rows[0], shape) if rows else None


def flag(name: str) -> Column[bool]:
    """With a default in the database, so that a migration can add it to a table that has rows."""
    return Column(name, Boolean, nullable=False, server_default=false())


def id_column() -> Column[Any]:
    return Column("id", Id, primary_key=True)


def batches(items: Iterable[T], size: int = 2000) -> Iterator[list[T]]:
    """By default, few enough for one statement or one short transaction."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


@cache
def all_tables() -> MetaData:
    """Mynah's own tables: those of this package's modules, and those of the built-in features."""
    root = Path(__file__).parents[1]
    for path in sorted(root.glob(FEATURE_TABLES)):
        import_module(".".join(path.relative_to(root).with_suffix("").parts))
    package = import_module("memory")
    for module in walk_packages(package.__path__, "memory."):
        if not module.name.startswith(WITHOUT_TABLES):
            import_module(module.name)
    for declared in metadata.tables.values():
        index_owners(declared)
    return metadata


def elsewhere(owned: Table, authors: Sequence[int]) -> ColumnElement[bool]:
    """The rows that these accounts wrote in scopes other than their own, in the form that the index has."""
    return owned.c.author.in_(authors) & (owned.c.author != owned.c.scope)


def index_owners(owned: Table) -> None:
    """So that erasure scans no table. A direct chat's rows stay out of the index of authors."""
    if "scope" not in owned.c or owned.name in FOUND_OTHERWISE:
        return
    leading = {index.expressions[0] for index in owned.indexes} | set(list(owned.primary_key)[:1])
    if owned.c.scope not in leading:
        Index(None, owned.c.scope)
    if "author" in owned.c and owned.c.author not in leading:
        Index(None, owned.c.author, sqlite_where=owned.c.author != owned.c.scope)
