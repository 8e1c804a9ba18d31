"""The first pass of a search of messages: a few dozen keys, picked from the posting lists alone."""

import heapq
import math
from collections.abc import Mapping
from itertools import combinations

from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, select

from memory.prepared import Prepared
from memory.search import words
from memory.search.documents import IN_PARTITION, documents, messages, partition_of
from memory.search.periods import DAY
from memory.search.postings import postings
from memory.search.query import Filter, Query

DEPTH = 2000
HURRIED_DEPTH = 200
NAME_WEIGHT = 0.2  # a sender's name in a text is mostly a greeting
SHARES = {0: 1, -1: 0.5, -2: 0.25, 1: 0.25, 2: 0.15}  # of a message's score and its neighbours', by offset

_ANY_OUT_OF_VIEW = Prepared(
    select(documents.c.key)
    .join_from(documents, messages, messages.c.id == documents.c.item)
    .where(IN_PARTITION, (messages.c.session != bindparam("session")) | (messages.c.id < bindparam("first")))
    .limit(1)
)


def any_out_of_view(db: Connection, scope: int, only: Filter) -> bool:
    return bool(_ANY_OUT_OF_VIEW.scalar(db, partition=partition_of("message", scope), **only.parameters))


def senders_named(db: Connection, scopes: Mapping[int, range], query: Query) -> set[str]:
    # A single character of a Chinese name is also an ordinary word.
    terms = [term for term in query.terms if len(term) > 1]
    wanted = [["_" + term] for term in terms]
    lists = (postings(db, "message", scope, wanted, 1) for scope in scopes)
    return {term for found in lists for term, keys in zip(terms, found, strict=True) if keys}


class Matches:
    """Which messages hold which terms, and each term's rarity (its IDF) among those that may be read.

    Only the newest `DEPTH` of a list are read, so the time does not grow with the history. An older message
    is still found by a rarer term, or by two common ones together.
    """

    def __init__(
        self,
        db: Connection,
        partitions: Mapping[int, range],
        since: Mapping[int, float],
        query: Query,
        only: Filter,
        thorough: bool,
    ) -> None:
        self._db = db
        self._query = query
        self._depth = DEPTH if thorough else HURRIED_DEPTH
        self._sender = words.sender_terms(only.sender)
        self._topic = [term for term in query.terms if term not in query.names]
        self._keys: dict[str, set[int]] = {term: set() for term in query.terms}
        self._keys_by_start: dict[str, set[int]] = {}
        self._in_period: set[int] = set()
        self.counts = dict.fromkeys(query.terms, 0.0)
        for scope, partition in partitions.items():
            within = replace(only, sender="", after=max(only.after, since[scope]))
            self._read_terms(scope, partition, within, with_starts=thorough or bool(query.stems))
            if len(query.spans) == 1:
                self._read_period(scope, within)

        self.size = sum(map(len, partitions.values()))
        self.rarity = {term: self._rarity(term, count) for term, count in self.counts.items() if count}
        self.unknown_rarity = math.log(2 + self.size)

    def _read(self, scope: int, groups: list[list[str]], within: Filter) -> list[list[int]]:
        wanted = [[*map(self._query.wanted, group), *self._sender] for group in groups]
        lists = postings(self._db, "message", scope, wanted, self._depth, within)
        for group, keys in zip(groups, lists, strict=True):
            for term in self._keys.keys() & group:
                self._keys[term].update(keys)
        return lists

    def _read_terms(self, scope: int, partition: range, within: Filter, with_starts: bool) -> None:
        """Each term alone and by its start, and then the rarest of the common ones together."""
        terms, starts = self._query.terms, self._query.starts
        started = [term for term in self._topic if with_starts and term in starts]
        lists = self._read(scope, [[term] for term in terms] + [[starts[t] + "*"] for t in started], within)
        for term, keys in zip(started, lists[len(terms) :], strict=True):
            self._keys_by_start.setdefault(term, set()).update(keys)
        common = []
        for term, keys in zip(terms, lists, strict=False):
            is_cut = len(keys) == self._depth
            self.counts[term] += (
                len(keys) * len(partition) / (partition.stop - keys[-1]) if is_cut else len(keys)
            )
            if is_cut and term in self._topic:
                common.append(term)
        if len(common) > 1:
            rarest = sorted(common, key=self.counts.__getitem__)[:3]
            self._read(
                scope, [list(group) for size in (2, 3) for group in combinations(rarest, size)], within
            )

    def _read_period(self, scope: int, within: Filter) -> None:
        """What was written at the time that the query names, or in the week after."""
        [(start, end)] = self._query.spans
        during = replace(within, after=max(within.after, start), before=min(within.before, end + 7 * DAY))
        terms = self._topic + [f"_{name}" for name in self._query.names[:1]]
        self._in_period.update(*self._read(scope, [[term] for term in terms], during))

    def _rarity(self, term: str, count: float) -> float:
        rarity = math.log(1 + (max(0, self.size - count) + 0.5) / (count + 0.5))
        return rarity * NAME_WEIGHT if term in self._query.names else rarity

    def best(self, count: int) -> list[int]:
        """Those that match best together with their neighbours, including neighbours that match nothing."""
        own = dict.fromkeys(self._in_period, max(self.rarity.values(), default=0))
        for term, rarity in self.rarity.items():
            for key in self._keys[term]:
                own[key] = own.get(key, 0) + rarity
        for term, keys in self._keys_by_start.items():
            rarity = 0.5 * math.log(1 + self.size / (1 + len(keys)))
            for key in keys - self._keys[term]:
                own[key] = own.get(key, 0) + rarity

        def with_neighbours(key: int) -> tuple[float, int]:
            return sum([share * own.get(key + step, 0) for step, share in SHARES.items()]), key

        seeds = [key for _, key in heapq.nlargest(3 * count, zip(own.values(), own, strict=True))]
        around = {seed + step for seed in seeds for step in SHARES}
        return list(dict.fromkeys(seeds[: count // 3] + heapq.nlargest(count, around, key=with_neighbours)))

    def nearby(self, key: int, reach: int) -> float:
        """The rarity of the terms that occur within so many messages of this one."""
        near = range(key - reach, key + reach + 1)
        return sum(rarity for term, rarity in self.rarity.items() if not self._keys[term].isdisjoint(near))
