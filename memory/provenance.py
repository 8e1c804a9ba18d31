"""Which stored text was made from which.

Any row with an `id` and an owner can be a source or a copy. A copy names its sources as it is stored: a
tool in `Result.sources`, a recall in `Notes.sources`, and anything else by `record`.

What a model writes may repeat anything older in its own scope. That holds for every row, so it takes no
edges. `memory.removal` follows both.
"""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any, Literal, Protocol

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Connection,
    Index,
    Select,
    Table,
    bindparam,
    delete,
    false,
    null,
    select,
    text,
)

from memory.inbox import Superseded
from memory.plugin_tables import tables_in
from memory.schema import batches, fetch, metadata, table
from memory.scopes import scopes

# How a copy holds its source:
#   "text"            its text was made from the source
#   "notes"           the notes that travel with a message were
#   "quote", "skill"  that block of a message's context was
#   "read"            a model wrote it after reading the source, and may have repeated some of it
#   "confirms"        the source says the same, and it stands without that source
Part = Literal["text", "notes", "quote", "skill", "read", "confirms"]


class SourceGone(Superseded):
    """What a write was made from has been removed or changed. Its turn goes on from its last stored step."""


class Source(Struct, frozen=True, gc=False):
    """A stored row."""

    table: str
    id: int
    checksum: int = 0  # of its `text` as it was read, where that can change


class Edge(Struct, frozen=True, gc=False):
    copy: str  # a table's name, as is `source`
    copy_id: int
    part: Part
    source: str
    source_id: int
    scope: int  # the copy's
    origin: int  # the source's scope
    author: int | None  # the source's, which still leads to the copy once the source has expired


edges = table(
    "provenance",
    Edge,
    Index(None, "source", "source_id"),
    key=["copy", "copy_id", "part", "source", "source_id"],
    info={"derived": True},
)
# SQLite and PostgreSQL share this syntax, though SQLAlchemy has no common spelling for it.
_ADD = text(
    "INSERT INTO provenance (copy, copy_id, part, source, source_id, scope, origin, author)"
    " VALUES (:copy, :copy_id, :part, :source, :source_id, :scope, :origin, :author) ON CONFLICT DO NOTHING"
)
_IDS: BindParameter[Any] = bindparam("ids", expanding=True)
_INTO = select(edges).where(edges.c.copy == bindparam("table"), edges.c.copy_id.in_(_IDS))
# An expression, so that the query goes by the index of sources and not by that of copies.
_OF_A_SCOPE = edges.c.copy.concat("") == scopes.name
_FROM = select(edges).where(edges.c.source == bindparam("table"), edges.c.source_id.in_(_IDS))


class Numbered(Protocol):
    @property
    def id(self) -> int: ...


def rows(table_name: str, found: Iterable[Numbered]) -> list[Source]:
    return [Source(table_name, row.id) for row in found]


def as_read(table_name: str, row_id: int, words: str) -> Source:
    """A source whose copy is refused if its text has changed since."""
    return Source(table_name, row_id, _checksum(words))


def person(account: int) -> Source:
    """For words of this account's that are in no row, such as those that a platform quotes."""
    return Source(scopes.name, account)


def record(db: Connection, scope: int, copy: Source, sources: Iterable[Source], part: Part = "text") -> None:
    """Call it in the transaction that stores the copy. Raises `SourceGone`."""
    made = {"copy": copy.table, "copy_id": copy.id, "part": part, "scope": scope}
    added = []
    for source, row in _look_up(db, sources):
        if row is None:
            raise SourceGone
        owners = {"origin": row.scope, "author": row.author}
        added.append(made | owners | {"source": source.table, "source_id": source.id})
    if added:
        db.execute(_ADD, added)


def note_reader(db: Connection, scope: int, sources: Iterable[Source]) -> None:
    """A model may have repeated these anywhere in the scope."""
    record(db, scope, Source(scopes.name, scope), sources, "read")


def inherit(db: Connection, scope: int, copy: Source, original: Source) -> None:
    """For a row that takes the place of another, which may be gone soon."""
    moved = {"copy": copy.table, "copy_id": copy.id, "scope": scope}
    if found := [asdict(edge) | moved for edge in into(db, original.table, [original.id])]:
        db.execute(_ADD, found)


def sources_of(db: Connection, copy: Source, part: Part = "text") -> list[Source]:
    """Those that are still valid."""
    found = into(db, copy.table, [copy.id])
    return still_valid(db, (Source(edge.source, edge.source_id) for edge in found if edge.part == part))


def still_valid(db: Connection, sources: Iterable[Source]) -> list[Source]:
    """Those that a copy may still be made from."""
    return [source for source, row in _look_up(db, sources) if row is not None]


def into(db: Connection, table_name: str, ids: Iterable[int]) -> list[Edge]:
    """What these rows were made from."""
    return _edges(db, _INTO, table_name, ids)


def out_of(db: Connection, table_name: str, ids: Iterable[int]) -> list[Edge]:
    """What was made from these rows."""
    return _edges(db, _FROM, table_name, ids)


def where(db: Connection, *conditions: ColumnElement[bool]) -> list[Edge]:
    return [Edge(*row) for row in db.execute(select(edges).where(*conditions))]


def detach(db: Connection, table_name: str, ids: Collection[int], part: Part | None = None) -> None:
    """These copies, or this part of them, are no longer there.

    A model may have repeated them, so their scope as a whole is still noted as having read the sources.
    """
    gone = delete(edges).where(edges.c.copy == table_name, edges.c.copy_id.in_(ids))
    found = db.execute((gone.where(edges.c.part == part) if part else gone).returning(edges)).mappings().all()
    # Within one scope no edge is needed, but an overheard line is kept only while it has an edge.
    lasting = [edge for edge in found if edge["origin"] != edge["scope"] or edge["source"] == "room_lines"]
    kept = [dict(edge) | {"copy": scopes.name, "copy_id": edge["scope"], "part": "read"} for edge in lasting]
    # The source may go next, and may itself have repeated others in its scope.
    as_a_whole = {"source": scopes.name, "author": None}
    kept += [
        edge | as_a_whole | {"source_id": edge["origin"]} for edge in kept if edge["origin"] != edge["scope"]
    ]
    if kept:
        db.execute(_ADD, kept)


def scopes_that_read(db: Connection, scope: int) -> list[int]:
    """Those that had copies from this scope, and have lost them."""
    return [edge.scope for edge in out_of(db, scopes.name, [scope]) if edge.copy == scopes.name]


def drop(db: Connection, table_name: str, ids: Collection[int]) -> None:
    """These rows are deleted."""
    detach(db, table_name, ids)
    db.execute(delete(edges).where(edges.c.source == table_name, edges.c.source_id.in_(ids), _OF_A_SCOPE))


def release(db: Connection, table_name: str, ids: Collection[int]) -> None:
    """These rows are deleted, and their copies stay."""
    widen(db, table_name, ids)
    drop(db, table_name, ids)


def widen(db: Connection, table_name: str, ids: Collection[int]) -> None:
    """Their copies keep words that these rows lose. A later removal still reaches the scopes of those."""
    foreign = [edge for edge in out_of(db, table_name, ids) if edge.scope != edge.origin]
    whole = {"copy": scopes.name, "part": "read", "source": scopes.name, "author": None}
    if kept := [asdict(edge) | whole | {"copy_id": edge.scope, "source_id": edge.origin} for edge in foreign]:
        db.execute(_ADD, kept)


def _edges(db: Connection, query: Select[Any], table_name: str, ids: Iterable[int]) -> list[Edge]:
    return [edge for some in batches(ids) for edge in fetch(db, Edge, query, table=table_name, ids=some)]


def _look_up(db: Connection, sources: Iterable[Source]) -> Iterator[tuple[Source, Any]]:
    """Each source with its row, or with `None` if that is gone, hidden or changed."""
    by_table = defaultdict(list)
    for source in dict.fromkeys(sources):
        by_table[source.table].append(source)
    for name, wanted in by_table.items():
        query = _owners(metadata.tables[name] if name in metadata.tables else tables_in(db)[name])
        for some in batches(wanted):
            found = {row.id: row for row in db.execute(query, {"ids": [one.id for one in some]})}
            for source in some:
                row = found.get(source.id)
                is_valid = row and not row.hidden and source.checksum in (0, _checksum(row.text or ""))
                yield source, row if is_valid else None


@lru_cache
def _owners(source: Table) -> Select[Any]:
    columns = source.c
    wanted: dict[str, ColumnElement[Any]] = {"author": null(), "text": null(), "hidden": false()}
    if source is scopes:
        wanted |= {"scope": columns.id, "author": columns.id}
    wanted |= {name: columns[name] for name in ("id", "scope", *wanted) if name in columns}
    return select(*(value.label(name) for name, value in wanted.items())).where(columns.id.in_(_IDS))


def _checksum(words: str) -> int:
    return zlib.crc32(words.encode(errors="replace")) + 1
