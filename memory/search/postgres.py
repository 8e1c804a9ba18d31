"""The word index and the nearest vectors on PostgreSQL. The server keeps both in step: see `schema.sql`."""

from collections.abc import Sequence

from sqlalchemy import Connection

from memory.postgres.connections import driver
from memory.search.documents import Kind
from memory.search.query import ANY, Filter

# `OFFSET 0` keeps the planner from walking the keys backwards and working out each row's words.
_LISTS = """
    SELECT ARRAY(
        SELECT key FROM (
            SELECT key, item FROM search_documents WHERE scoped_words(kind, scope, terms) @@ wanted OFFSET 0
        ) AS found {conditions} {order} LIMIT %(limit)s
    ) FROM unnest(%(wanted)s::text[]::tsquery[]) WITH ORDINALITY AS asked (wanted, place) ORDER BY place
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

    values = {"wanted": [" & ".join(map(lexeme, group)) for group in wanted], "limit": limit}
    order = "ORDER BY key DESC" if limit > 1 else ""  # ordering reads every row that matches
    query = _LISTS.format(conditions="" if only == ANY else _CONDITIONS, order=order)
    return [keys for (keys,) in driver(db).execute(query, values | only.parameters, binary=True)]


def nearest(db: Connection, embedder: int, keys: range, vector: list[float], limit: int) -> list[int]:
    """Exact, among one scope's rows. An approximate index would be shared by all scopes."""
    return [key for (key,) in driver(db).execute(_NEAREST, (keys.start, keys.stop, embedder, vector, limit))]
