"""What was last read from each skill folder, so that a start parses only what changed."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import Column, Connection, Table, Text, delete, insert, select

from memory.knowledge.skills import search_text
from memory.schema import Json, id_column, metadata
from memory.search import indexing

# Folders belong to no person or room, so they are indexed under a scope that nobody has, and under the
# negatives of their ids, which no learned skill has.
SCOPE = 0

folders = Table(
    "skill_folders",
    metadata,
    id_column(),
    Column("path", Text, nullable=False, unique=True),
    Column("stamp", Text, nullable=False),  # changes when the file does
    Column("header", Json, nullable=False),
    info={"derived": True},
    sqlite_autoincrement=True,
)


class Folder(Struct):
    path: str  # of its SKILL.md
    stamp: str
    header: dict[str, Any]
    key: int = 0  # in the search index, once it is stored


def known(db: Connection) -> dict[str, Folder]:
    """By path."""
    return {row.path: Folder(row.path, row.stamp, row.header, -row.id) for row in db.execute(select(folders))}


def update(db: Connection, gone: Iterable[str], changed: Sequence[Folder]) -> None:
    stale = {*gone, *(folder.path for folder in changed)}
    ids = [row.id for row in db.execute(select(folders.c.id, folders.c.path)) if row.path in stale]
    for stale_id in ids:
        db.execute(delete(folders).where(folders.c.id == stale_id))
    indexing.remove(db, "skill", [-stale_id for stale_id in ids])
    adding = insert(folders).returning(folders.c.id)
    for folder in changed:
        values = {"path": folder.path, "stamp": folder.stamp, "header": folder.header}
        text = search_text(folder.header["name"], folder.header.get("description", ""))
        indexing.index(db, "skill", SCOPE, -db.execute(adding, values).scalar_one(), text)
