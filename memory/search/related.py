"""Finds facts and skills, and scores them on a scale that is the same for every search."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, bindparam, select

from memory.search.documents import Kind, documents, partition_of
from memory.search.postings import postings
from memory.search.query import Query
from memory.search.vectors import QueryVector

RELEVANT = 0.2  # worth showing to the model
SIMILAR = 0.45  # may say the same thing; the same words score 1
DEPTH = 1000

_ROWS = select(documents.c.key, documents.c.item, documents.c.terms).where(
    documents.c.key.in_(bindparam("keys", expanding=True))
)


def find(
    db: Connection, kind: Kind, scopes: Sequence[int], query: Query, limit: int, vector: QueryVector | None
) -> list[tuple[int, float]]:
    shared: Counter[int] = Counter()
    for scope in scopes:
        lists = postings(db, kind, scope, [[query.wanted(term)] for term in query.terms], DEPTH)
        for term, keys in zip(query.terms, lists, strict=True):
            shared.update(dict.fromkeys(keys, query.weight(term) / math.log(2 + len(keys))))
    keys = [key for key, _ in shared.most_common(limit + 20)]
    if vector:
        keys += vector.nearest(db, [partition_of(kind, scope) for scope in scopes])[:limit]
        vector.add(db, keys)
    scored = []
    for key, item, terms in db.execute(_ROWS, {"keys": keys}).all() if keys else ():
        by_words = _cosine(query, terms)
        by_meaning = vector.closeness(key) if vector else 0
        # Either can find it alone, and it counts for a little more when they agree.
        better, worse = max(by_words, by_meaning), min(by_words, by_meaning)
        if better:
            scored.append((item, min(1.0, better + (1 - better) * worse / 2)))
    return sorted(scored, key=lambda pair: (-pair[1], -pair[0]))[:limit]


def _cosine(query: Query, terms: str) -> float:
    def size(some: Iterable[str]) -> float:
        return sum(query.weight(term) ** 2 for term in some)

    asked, held = query.telling(query.all_terms), query.telling(terms.split())
    spaced = f" {' '.join(held)} "
    shared = [t for t in asked if t in held or ((forms := query.forms(t)) and forms.search(spaced))]
    return min(1, size(shared) / (math.sqrt(size(asked) * size(held)) or 1))
