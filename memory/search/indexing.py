"""Keeps the index in step with what is stored, inside the caller's transaction."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, bindparam, delete, insert

from memory.schema import batches
from memory.search import word_lists, words
from memory.search.documents import EMBEDDED_CHARACTERS, Kind, documents, extent, shelf_of

if TYPE_CHECKING:
    from memory.transcripts import Entry

_ADD = insert(documents)
_REMOVE = delete(documents).where(
    documents.c.kind == bindparam("of_kind"), documents.c.item.in_(bindparam("items", expanding=True))
)


def index_messages(db: Connection, scope: int, entries: Sequence["Entry"]) -> None:
    """Make newly stored messages searchable."""
    rows = [
        {
            "item": entry.id,
            "author": entry.author,
            "terms": " ".join(words.message_terms(entry.text, entry.sender)),
        }
        for entry in entries
    ]
    if rows:
        _add(db, "message", scope, rows)


def index(db: Connection, kind: Kind, scope: int, item_id: int, text: str, author: int | None = None) -> None:
    """Make a fact or a skill searchable by this text, in place of any that it had."""
    remove(db, kind, [item_id])
    row = {"item": item_id, "author": author, "terms": " ".join(words.terms(text))}
    _add(db, kind, scope, [row | {"text": text[:EMBEDDED_CHARACTERS]}])


def remove(db: Connection, kind: Kind, item_ids: Iterable[int]) -> None:
    for items in batches(item_ids):
        db.execute(_REMOVE, {"of_kind": kind, "items": items})


def _add(db: Connection, kind: Kind, scope: int, rows: list[dict[str, Any]]) -> None:
    shelf = shelf_of(kind, scope)
    has_lists = db.dialect.name == "sqlite"  # PostgreSQL indexes the rows by itself
    start = max(extent(db, shelf).stop, word_lists.last_listed(db, shelf) + 1 if has_lists else 0)
    keys = range(start, start + len(rows))
    db.execute(
        _ADD, [row | {"key": key, "kind": kind, "scope": scope} for key, row in zip(keys, rows, strict=True)]
    )
    if has_lists:
        word_lists.keep_up(db, shelf)
