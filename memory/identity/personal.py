"""All that is stored about one person, found by `scope` and `author`."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, or_, select

from memory import inbox
from memory.plugin_tables import tables_in
from memory.schema import elsewhere


def rows_of(db: Connection, scopes: Sequence[int]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row that is the person's, with the name of its table."""
    for table in tables_in(db).values():
        if (ways := owned(table, scopes)) and not table.info.get("derived"):
            columns = [one for one in table.c if one.name != "epoch" and one.info.get("exported", True)]
            theirs = select(*columns).where(or_(*ways)).execution_options(yield_per=1000)
            for row in db.execute(theirs).mappings():
                yield table.name, dict(row)


def stop_turns(db: Connection, scopes: Sequence[int], reason: str, sparing: int | None = None) -> None:
    for turn in inbox.unfinished(db):
        if turn.id != sparing and (turn.author in scopes or turn.scope in scopes):
            inbox.stop(db, turn, reason)


def owned(table: Table, scopes: Sequence[int]) -> list[ColumnElement[bool]]:
    """The conditions under which a row is the person's. Each can use an index."""
    if "scope" not in table.c:
        return [table.c.author.in_(scopes)] if "author" in table.c else []
    return [table.c.scope.in_(scopes), *([elsewhere(table, scopes)] if "author" in table.c else [])]
