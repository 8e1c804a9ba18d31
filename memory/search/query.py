"""What a search asks for."""

import math
import re
import time
from collections.abc import Collection
from itertools import pairwise

from msgspec import Struct

from memory.search import periods, words

MOST_CHARACTERS = 2000  # the middle of a longer query is left out
MOST_TERMS = 48
_SELF = frozenset(words.terms("I my our we ich mein meine mi mis je mon ma mes я мой моя наш 我 私"))
_ASKS_WHEN = re.compile(r"\bwhen\b|how long|(what|which) (year|month|day|date|time)|什么时候|哪天|几点")


class Filter(Struct, frozen=True, kw_only=True):
    """Which messages may be hits."""

    sender: str = ""  # a name, or some of its words
    after: float = -math.inf
    before: float = math.inf
    in_view: tuple[int, int] = (0, 0)  # (session, id): that session is left out from that message on

    @property
    def parameters(self) -> dict[str, float]:
        """For a query that does what `lets_through` does."""
        session, first = self.in_view
        return {"after": self.after, "before": self.before, "session": session, "first": first}

    def lets_through(self, session: int, message_id: int, time: float) -> bool:
        is_in_view = session == self.in_view[0] and message_id >= self.in_view[1]
        return self.after <= time < self.before and not is_in_view


ANY = Filter()


class Query:
    def __init__(self, text: str) -> None:
        half = MOST_CHARACTERS // 2
        self.text = text.strip() if len(text) <= MOST_CHARACTERS else f"{text[:half]} {text[-half:]}"
        self.all_terms = words.terms(self.text)
        telling = words.telling(self.all_terms)
        self.is_empty_talk = all(words.weight(term) < 0.5 for term in telling)
        if len(telling) > MOST_TERMS:
            telling = sorted(telling, key=lambda term: (-words.weight(term), -len(term)))
        self.terms = (telling or list(dict.fromkeys(self.all_terms)))[:MOST_TERMS]
        self.names: list[str] = []  # the terms that are a sender's name, in the query's order
        self.is_sentence = "?" in text or "？" in text or len(set(self.all_terms)) > len(telling) + 1
        # In a sentence, a term also counts, for less, by its start: "photographer" for "photos".
        self.starts = {t: t[:5] for t in self.terms if self.is_sentence and len(t) > 3 and t.isalpha()}
        self.is_about_self = not _SELF.isdisjoint(self.all_terms)
        self.asks_when = bool(_ASKS_WHEN.search(self.text.lower()))
        self.date = next(periods.dates_in(self.text), None)
        self.spans = periods.named_in(self.text, time.time())

    def set_names(self, senders: Collection[str]) -> None:
        """A query of nothing but names looks for mentions of them."""
        names = [term for term in self.terms if term in senders]
        self.names = names if len(names) < len(self.terms) else []

    @property
    def pairs(self) -> list[str]:
        """Terms that follow each other, as they stand in a row's terms."""
        topic = set(self.terms).difference(self.names)
        pairs = dict.fromkeys(pairwise(self.all_terms))
        return [f" {a} {b} " for a, b in pairs if a in topic or b in topic][:MOST_TERMS]

    @property
    def topic(self) -> str:
        """The text without senders' names, which would make its vector close to all their messages."""

        def unless_name(word: re.Match[str]) -> str:
            return "" if set(words.terms(word[0])) <= set(self.names) else word[0]

        return " ".join(re.sub(r"\w+(?:['’]s)?", unless_name, self.text).split()) if self.names else self.text
