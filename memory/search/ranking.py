"""The second pass of a search of messages: reads the candidates with their neighbours, and orders them."""

import math
import re
from collections.abc import Mapping, Sequence
from operator import mul
from typing import Any, NamedTuple

from msgspec.structs import asdict
from sqlalchemy import Connection, bindparam, select

from memory.search import periods, words
from memory.search.candidates import Matches
from memory.search.documents import documents, messages, partition_of
from memory.search.hits import MESSAGE_COLUMNS, WORTH_A_LOOK, Hit, Message
from memory.search.languages import SHORTEST_STEM
from memory.search.periods import DAY
from memory.search.query import ANY, Filter, Query
from memory.search.vectors import QueryVector

IMPERSONAL_FACTOR = 0.6  # of the relevance, for a query about nobody here, which more often matches by chance
AROUND = (-2, -1, 1, 2)
OTHER_FORM = 0.9  # how well a message holds a term that it has in another form,
IN_PART = 0.4  # or only asks about, or has the start of

Probe = tuple[str, str, re.Pattern[str] | None]  # a term, its start and its other forms


class Signals(NamedTuple):
    """What is known about a candidate. Its score is a weighted sum."""

    window: float  # the query's terms in it, in the question that it answers, or close by
    topic: float  # the query's terms within five messages
    answer: float  # the query's terms in the message before, if that asks something
    pairs: float  # terms in the query's order
    verbatim: float  # holds the query's text exactly
    subject: float  # written by the person whom the query is about
    addressed: float  # written by the assistant, and the query asks what "you" said
    period: float  # it states the date that the query names, or was written then or soon after
    reported: float  # `period`, if it also says when
    dated: float  # says when, and the query asks when
    personal: float  # about its sender rather than its reader
    specific: float  # has names or numbers
    novel: float  # the share of its telling terms that the two messages before it lack
    question: float  # ends by asking
    length: float  # the logarithm of its number of terms
    meaning: float  # the z-score of its vector's cosine with the query's
    meaning_near: float  # the highest such z-score of it and its neighbours


# From `python -m scripts.fit_ranking`.
BY_WORDS = Signals(5.55, 2.47, 0.98, 0.54, 2, 2.49, 4.52, 3.78, 0.79, 1.4, 0.27, 0.24, 1.8, -0.3, -0.38, 0, 0)
BY_BOTH = Signals(
    2.43, 0.86, 0.86, 0.28, 2, 2.48, 4.52, 3.9, 0.59, 1.24, 0.3, 0.24, 1.75, -0.3, -0.18, 0.67, 1.22
)

_ROWS = (
    select(documents.c.key, documents.c.terms, *MESSAGE_COLUMNS)
    .join_from(documents, messages, messages.c.id == documents.c.item)
    .where(documents.c.key.in_(bindparam("keys", expanding=True)), ~messages.c.hidden)
)
_PLACES = _ROWS.with_only_columns(
    documents.c.key, messages.c.scope, messages.c.session, messages.c.id, messages.c.time
)
_SPECIFIC = re.compile(r'[a-z,] ["A-Z]\w|\d+')
_TIME_TERMS = frozenset(
    words.terms(
        "yesterday today tomorrow tonight ago last next week weekend month year recently "
        "monday tuesday wednesday thursday friday saturday sunday 天 周 月 点"
    )
)


class _Candidate:
    """A message, and how well it holds each of the query's terms. Its terms are searched as one string."""

    __slots__ = ("asked", "asks", "held", "message", "terms", "words")

    def __init__(self, row: Sequence[Any], probes: list[Probe]) -> None:
        self.message = Message(*row[2:])
        self.terms = terms = f" {row[1]} "
        self.words = set(terms.split())
        questions = terms.find(f" {words.QUESTIONS} ")
        self.asks = questions >= 0
        self.held: dict[int, float] = {}  # by the term's place in `probes`
        self.asked: list[int] = []
        for place, (whole, start, forms) in enumerate(probes):
            if start in terms:
                at, how_well = terms.find(whole), 1.0
                if at < 0 and forms:
                    if form := forms.search(terms):
                        at, how_well = form.start(), OTHER_FORM
                    elif len(start) <= 1 + SHORTEST_STEM:
                        continue
                if 0 <= questions < at:
                    self.asked.append(place)
                self.held[place] = how_well if at >= 0 and not 0 <= questions < at else IN_PART


class Ranking:
    def __init__(self, query: Query, matches: Matches, vector: QueryVector | None) -> None:
        self._query = query
        self._matches = matches
        self._vector = vector
        self._rarity = [matches.rarity.get(term, matches.unknown_rarity) for term in query.terms]
        # A smoothed and capped IDF, so that relevance is comparable between histories of any size.
        self._term_values = [
            query.weight(term) * min(5, math.log(1 + (matches.size + 100) / (matches.counts[term] + 1)))
            for term in query.terms
        ]
        self._full_coverage = sum(sorted(self._term_values)[-4:])  # nothing covers all of a long query
        self._factor = 1 if query.is_about_self or query.names else IMPERSONAL_FACTOR
        self._pairs = query.pairs
        own = {"i", "my", "we", "our", "me"}.union(*(one.own_terms for one in query.languages))
        yours = {"you", "your"}.union(*(one.your_terms for one in query.languages))
        self._own, self._yours = ([f" {term} " for term in terms] for terms in (own, yours))
        self._asks_assistant = not yours.isdisjoint(query.all_terms)
        self._time_terms = _TIME_TERMS.union(
            *map(periods.time_terms, query.languages if query.asks_when or query.spans else ())
        )
        self._verbatim = query.text.strip("\"'").casefold()
        self._read: dict[int, _Candidate] = {}

    def best(
        self, db: Connection, since: Mapping[int, float], only: Filter, pool: int, limit: int
    ) -> list[Hit]:
        weights = BY_BOTH if self._vector else BY_WORDS
        signals = self.signals(db, since, only, pool)
        scored = sorted(
            ((sum(map(mul, weights, found)), key) for key, found in signals.items()), reverse=True
        )
        return [
            Hit(**asdict(self._read[key].message), score=score, relevance=self._relevance(key))
            for score, key in scored[:limit]
        ]

    def message(self, key: int) -> Message:
        return self._read[key].message

    def signals(
        self, db: Connection, since: Mapping[int, float], only: Filter, pool: int
    ) -> dict[int, Signals]:
        keys = self._candidates(db, since, only, pool)
        around = {key: self._around(key) for key in keys}
        window = {key: _weighed(self._rarity, self._window(key, around[key])) for key in keys}
        topic = {key: self._matches.nearby(key, 5) for key in keys}
        best_window = max(window.values(), default=0) or 1
        best_topic = max(topic.values(), default=0) or 1
        found = {}
        for key in keys:
            read = self._read[key]
            message = read.message
            terms = read.terms
            previous = around[key].get(-1)
            states_date = self._query.date and periods.is_stated(
                self._query.date, message.text, self._query.languages
            )
            answer = _weighed(self._rarity, previous.held) if previous and previous.asks else 0
            own = sum(map(terms.count, self._own))
            other = sum(map(terms.count, self._yours))
            meaning, meaning_near = self._z_scores(key, around[key], window[key] / best_window)
            period = 1 if states_date else self._period(message.time)
            says_when = bool(states_date) or not self._time_terms.isdisjoint(read.words)
            telling = read.words - words.FUNCTION_TERMS
            new = telling.difference(*(around[key][step].words for step in (-1, -2) if step in around[key]))
            found[key] = Signals(
                window=window[key] / best_window,
                topic=topic[key] / best_topic,
                answer=answer / best_window,
                pairs=math.sqrt(sum(map(terms.__contains__, self._pairs))),
                verbatim=bool(read.held) and self._verbatim in message.text.casefold() and not read.asked,
                subject=self._is_subject(read),
                addressed=self._asks_assistant and message.role == "assistant",
                period=period,
                reported=period * says_when,
                dated=self._query.asks_when and says_when,
                personal=(own - other) / (1 + own + other),
                specific=min(2, len(_SPECIFIC.findall(message.text, 0, 400))),
                novel=(1 + len(new)) / (1 + len(telling)),
                question=message.text.endswith(("?", "？")),
                length=math.log(max(8, terms.count(" "))),
                meaning=meaning,
                meaning_near=meaning_near,
            )
        return found

    def _candidates(self, db: Connection, since: Mapping[int, float], only: Filter, pool: int) -> list[int]:
        vector = self._vector
        keys = self._matches.best(max(8, pool // 2) if vector else pool)
        if vector:
            nearest = vector.nearest(db, [partition_of("message", scope) for scope in since])
            if only != ANY or max(since.values()) > -math.inf:
                nearest = _passing(db, nearest[: 20 * pool], since, only)
            # A question in another language shares no word with its answer, and is less close to it.
            least = WORTH_A_LOOK / 2 if self._query.is_sentence else WORTH_A_LOOK
            about_someone = self._query.is_sentence and self._query.names
            if keys or about_someone or (nearest and self._closeness(nearest[0]) >= least):
                keys += nearest[: max(4, pool // 3 if keys else pool // 2)]
                keys += [key + step for key in nearest[: 1 + pool // 12] for step in AROUND]
        if not keys:
            return []
        query = self._query
        probes = [(f" {t} ", " " + query.starts.get(t, f"{t} "), query.forms(t)) for t in query.terms]
        wanted = list({key + step for key in keys for step in (0, *AROUND)})
        for row in db.execute(_ROWS, {"keys": wanted}).all():
            found = _Candidate(row, probes)
            if found.message.time >= since[found.message.scope]:
                self._read[row[0]] = found
        if vector:
            vector.add(db, self._read)
        sender = [f" {term} " for term in words.sender_terms(only.sender)]
        return [
            key
            for key in dict.fromkeys(keys)
            if (read := self._read.get(key))
            and only.lets_through(read.message.session, read.message.id, read.message.time)
            and all(term in read.terms for term in sender)
            # Someone who types keywords expects to see them; a question may be answered in other words.
            and (read.held or self._query.is_sentence or self._closeness(key) >= WORTH_A_LOOK)
        ]

    def _around(self, key: int) -> dict[int, _Candidate]:
        session = self._read[key].message.session
        return {
            s: read for s in AROUND if (read := self._read.get(key + s)) and read.message.session == session
        }

    def _window(self, key: int, around: dict[int, _Candidate]) -> dict[int, float]:
        held = dict(self._read[key].held)
        for step, read in around.items():
            for place, how_well in read.held.items():
                if place in read.asked:
                    how_well = 2.0 if step == -1 else 1.0  # an answer is about what was asked
                held[place] = max(held.get(place, 0), how_well * (0.5 if step < 0 else 0.3))
        return held

    def _is_subject(self, read: _Candidate) -> float:
        if read.message.role != "user":
            return 0
        if names := self._query.names:
            return 1 if f" _{names[0]} " in read.terms else 0.4 * any(f" _{n} " in read.terms for n in names)
        return 0.5 * self._query.is_about_self

    def _period(self, time: float) -> float:
        """People tell of things mostly in the days after they happen."""
        days = (max((start - time) / 2, (time - end) / 7, 0) / DAY for start, end in self._query.spans)
        return math.exp(-min(days, default=math.inf))

    def _z_scores(self, key: int, around: dict[int, _Candidate], window: float) -> tuple[float, float]:
        if not self._vector:
            return 0, 0
        own = self._vector.z_score(key)
        if own is None:  # too new to have a vector: take it to be as close as its words are
            own = 3 * window
        return own, max(own, *(self._vector.z_score(key + step) or 0 for step in around), 0)

    def _closeness(self, key: int) -> float:
        """On the scale of `Hit.relevance`."""
        closeness = self._vector.significant_closeness(key, self._matches.size) if self._vector else 0
        return min(1, closeness * self._factor / IMPERSONAL_FACTOR)

    def _relevance(self, key: int) -> float:
        window = self._window(key, self._around(key))
        covered = min(1, _weighed(self._term_values, window) / self._full_coverage)
        return max(covered * self._factor, self._closeness(key))


def _weighed(weights: list[float], held: dict[int, float]) -> float:
    return sum(weights[place] * how_well for place, how_well in held.items())


def _passing(db: Connection, keys: list[int], since: Mapping[int, float], only: Filter) -> list[int]:
    """Those of the keys that may be read, and that the filter's times and `in_view` let through, in order."""
    passing = {
        key
        for key, scope, session, message_id, time in db.execute(_PLACES, {"keys": keys}).all()
        if time >= since[scope] and only.lets_through(session, message_id, time)
    }
    return [key for key in keys if key in passing]
