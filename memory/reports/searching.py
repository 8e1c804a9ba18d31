"""The operator's search. It lists everything that has the words, and then what only ranks well for them.

A word also finds those that start with it. An order never depends on `limit`, so that pages fit together.
"""

from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import ColumnElement, Connection, select

from memory import rooms
from memory.knowledge.facts import facts
from memory.schema import batches
from memory.search import words
from memory.search.documents import Kind, documents
from memory.search.hits import Hit
from memory.search.postings import postings
from memory.search.query import Query

DEPTH = 20_000  # the newest matches that are read in one scope
SHORTEST_START = 3


def message_ids(
    db: Connection, scopes: Sequence[int], query: Query, ranked: Sequence[Hit], limit: int
) -> list[int]:
    """In these scopes, and by these accounts in any room. The best come first, then the newest."""
    found = list(_holding(db, "message", scopes, query, min(limit, DEPTH)))
    others = [room.scope for room in rooms.every(db) if room.scope not in scopes]
    found += _holding(db, "message", others, query, DEPTH, documents.c.author.in_(scopes))
    best = [hit.id for hit in ranked if _holds_all(hit.text, query)]
    return list(dict.fromkeys([*best, *sorted(found, reverse=True), *(hit.id for hit in ranked)]))[:limit]


def fact_ids(
    db: Connection, scopes: Sequence[int], query: Query, scores: Mapping[int, float], order: str
) -> list[int]:
    """`order` is "newest", "oldest", or empty for relevance."""
    holding = set(_holding(db, "fact", scopes, query, DEPTH))
    found = holding | scores.keys()
    if not order:
        return sorted(found, key=lambda fact: (fact in holding, scores.get(fact, 0), fact), reverse=True)
    times = select(facts.c.created, facts.c.id)
    dated = [tuple(row) for some in batches(found) for row in db.execute(times.where(facts.c.id.in_(some)))]
    return [fact for _, fact in sorted(dated, reverse=order != "oldest")]


def _holding(
    db: Connection, kind: Kind, scopes: Sequence[int], query: Query, limit: int, *only: ColumnElement[bool]
) -> Iterator[int]:
    wanted = [f"{term}*" if len(term) >= SHORTEST_START else term for term in query.terms]
    for scope in scopes if wanted else ():
        [keys] = postings(db, kind, scope, [wanted], limit)
        for some in batches(keys):
            yield from db.scalars(select(documents.c.item).where(documents.c.key.in_(some), *only))


def _holds_all(text: str, query: Query) -> bool:
    held = words.terms(text)
    return all(any(term.startswith(wanted) for term in held) for wanted in query.terms)
