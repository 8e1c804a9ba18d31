"""The word index and the nearest vectors on PostgreSQL. The server keeps both in step: see `schema.sql`."""

from collections.abc import Sequence

from sqlalchemy import Connection

from memory.postgres.connections import driver
from memory.search.documents import PARTITION_SIZE, Kind, partition_of
from memory.search.query import ANY, Filter

_ASKED = "FROM unnest(%(wanted)s::text[]::tsquery[]) WITH ORDINALITY AS asked (wanted, place) ORDER BY place"
# `OFFSET 0` keeps the planner from walking the keys backwards and working out each row's words.
_FOUND = """(
    SELECT key, item FROM search_documents WHERE scoped_words(kind, scope, terms) @@ wanted OFFSET 0
) AS found"""
_NEWEST = f"SELECT ARRAY(SELECT key FROM {_FOUND} {{conditions}} ORDER BY key DESC LIMIT %(limit)s) {_ASKED}"
# The index reads a term's whole list even for one row. A sender's is long, and likely among the latest rows.
_ANY_ONE = f"""
    WITH latest AS MATERIALIZED (
        SELECT key, scoped_words(kind, scope, terms) AS words FROM (
            SELECT * FROM search_documents
            WHERE key > %(partition)s AND key < %(partition)s + {PARTITION_SIZE} ORDER BY key DESC LIMIT 8
        ) AS few
    )
    SELECT ARRAY(SELECT key FROM latest WHERE words @@ wanted UNION ALL SELECT key FROM {_FOUND} LIMIT 1)
    {_ASKED}
"""
_CONDITIONS = """WHERE (
    SELECT time >= %(after)s AND time < %(before)s AND NOT (session = %(session)s AND id >= %(first)s)
    FROM messages WHERE id = item
)"""
# The inner SELECT converts the vector once; a prepared statement would do it for each row.
_NEAREST = """
    SELECT key FROM search_vectors WHERE key >= %s AND key < %s AND embedder = %s
    ORDER BY vector <=> (SELECT %s::real[]::halfvec) LIMIT %s
"""


def postings(
    db: Connection, kind: Kind, scope: int, wanted: Sequence[Sequence[str]], limit: int, only: Filter
) -> list[list[int]]:
    def lexeme(term: str) -> str:
        return f"'{kind[0]}{scope}_{term.rstrip('*')}'" + ":*" * term.endswith("*")

    # Reading the rows takes most of the time, so "photo*" leaves out those that "photos" has just read.
    narrower = [_narrower(group, wanted[:place]) for place, group in enumerate(wanted)]
    asked = [
        " & ".join([*map(lexeme, group), *([] if known is None else ["!" + lexeme(wanted[known][0])])])
        for group, known in zip(wanted, narrower, strict=True)
    ]
    if only != ANY:
        query = _NEWEST.format(conditions=_CONDITIONS)
    else:
        query = _NEWEST.format(conditions="") if limit > 1 else _ANY_ONE
    values = {"wanted": asked, "limit": limit, "partition": partition_of(kind, scope), **only.parameters}
    lists: list[list[int]] = []
    for (keys,), known in zip(driver(db).execute(query, values, binary=True), narrower, strict=True):
        lists.append(keys if known is None else sorted(keys + lists[known], reverse=True)[:limit])
    return lists


def _narrower(group: Sequence[str], earlier: Sequence[Sequence[str]]) -> int | None:
    """The place of a group that differs only in its first term, which this one's stands for."""
    if group and group[0].endswith("*"):
        for place, other in enumerate(earlier):
            if other and other[0].startswith(group[0][:-1]) and other[1:] == group[1:]:
                return place
    return None


def nearest(db: Connection, embedder: int, keys: range, vector: list[float], limit: int) -> list[int]:
    """Exact, among one scope's rows. An approximate index would be shared by all scopes."""
    return [key for (key,) in driver(db).execute(_NEAREST, (keys.start, keys.stop, embedder, vector, limit))]
