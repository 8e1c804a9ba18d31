"""Keeps the index in step with what is stored, inside the caller's transaction."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert

from memory.prepared import Prepared
from memory.schema import batches
from memory.search import word_lists, words
from memory.search.documents import EMBEDDED_CHARACTERS, Kind, documents, extent, partition_of

_ADD = Prepared(insert(documents))
_REMOVE = delete(documents).where(
    documents.c.kind == bindparam("of_kind"), documents.c.item.in_(bindparam("items", expanding=True))
)


def index(db: Connection, kind: Kind, scope: int, item_id: int, text: str, author: int | None = None) -> None:
    """Make a fact or a skill searchable by this text, in place of any that it had."""
    remove(db, kind, [item_id])
    row = {"item": item_id, "author": author, "terms": " ".join(words.terms(text))}
    add(db, kind, scope, [row | {"text": text[:EMBEDDED_CHARACTERS]}])


def remove(db: Connection, kind: Kind, item_ids: Iterable[int]) -> None:
    for items in batches(item_ids):
        db.execute(_REMOVE, {"of_kind": kind, "items": items})


def add(db: Connection, kind: Kind, scope: int, rows: list[dict[str, Any]]) -> None:
    """Each row has an `item`, its `author` and its `terms`."""
    partition = partition_of(kind, scope)
    has_lists = db.dialect.name == "sqlite"  # PostgreSQL indexes the rows by itself
    start = max(extent(db, partition).stop, word_lists.last_listed(db, partition) + 1 if has_lists else 0)
    keys = range(start, start + len(rows))
    _ADD.run_each(
        db, [row | {"key": key, "kind": kind, "scope": scope} for key, row in zip(keys, rows, strict=True)]
    )
    if has_lists:
        word_lists.keep_up(db, partition)
