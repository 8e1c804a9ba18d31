"""The word index, on whichever database is in use."""

from collections.abc import Sequence

from sqlalchemy import Connection

from memory.search import word_lists
from memory.search.documents import Kind
from memory.search.query import ANY, Filter


def postings(
    db: Connection, kind: Kind, scope: int, wanted: Sequence[Sequence[str]], limit: int, only: Filter = ANY
) -> list[list[int]]:
    """For each group of terms, the keys of the newest rows that hold them all, newest first.

    A term that ends in `*` stands for all that start so. Terms hold no other character that an index reads.
    Of the filter, this applies the times and `in_view`; a sender is asked for by terms.
    A limit of 1 asks only whether there is such a row, and may give any.
    """
    if db.dialect.name == "sqlite":
        return word_lists.postings(db, kind, scope, wanted, limit, only)
    from memory.search import postgres

    return postgres.postings(db, kind, scope, wanted, limit, only)
