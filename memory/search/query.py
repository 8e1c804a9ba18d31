"""What a search asks for."""

import math
import re
import time
from collections.abc import Collection, Iterable
from itertools import pairwise

from msgspec import Struct

from memory.search import languages, periods, words

MOST_CHARACTERS = 2000  # the middle of a longer query is left out
MOST_TERMS = 48
_SELF = frozenset(words.terms("I my our we ich mein meine mi mis je mon ma mes я мой моя наш 我 私"))
_ASKS_WHEN = re.compile(r"\bwhen\b|how long|(what|which) (year|month|day|date|time)")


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
        self.language = languages.guess(self.text)  # empty for keywords that do not show it
        self.names: list[str] = []  # the terms that are a sender's name, in the query's order
        self.read_in([self.language])

    def read_in(self, locales: Iterable[str]) -> None:
        """Take the stop words, stems and dates of these languages, beside those of English."""
        self.languages = spoken = languages.known(locales)
        self._stop = frozenset().union(*(one.stop_terms for one in spoken))
        self._everyday = frozenset().union(*(one.everyday_terms for one in spoken))
        telling = self.telling(self.all_terms)
        self.is_empty_talk = all(self.weight(term) < 0.5 for term in telling)
        if len(telling) > MOST_TERMS:
            telling = sorted(telling, key=lambda term: (-self.weight(term), -len(term)))
        self.terms = (telling or list(dict.fromkeys(self.all_terms)))[:MOST_TERMS]
        asks = any(mark in self.text for mark in "?？؟")
        self.is_sentence = asks or len(set(self.all_terms)) > len(telling) + 1
        self.stems = self._stems() if spoken else {}
        # In a sentence, a term also counts, for less, by its start: "photographer" for "photos".
        self.starts = {t: t[:5] for t in self.terms if self.is_sentence and len(t) > 3 and t.isalpha()}
        self.starts |= {term: stem[:5] for term, stem in self.stems.items()}
        self.is_about_self = bool(_SELF.union(*(one.own_terms for one in spoken)) & set(self.all_terms))
        folded = words.folded(self.text)
        self.asks_when = bool(_ASKS_WHEN.search(folded)) or any(
            languages.says(folded, s.when) for s in spoken
        )
        self.date = next(periods.dates_in(self.text, spoken), None)
        self.spans = periods.named_in(self.text, time.time(), spoken)

    def _stems(self) -> dict[str, str]:
        found = {}
        for word in words.spaced_words(self.text):
            stems = [stem for one in self.languages if (stem := one.stem(word))]
            if stems and not any(map(str.isdigit, word)) and (term := words.terms(word)[0]) in self.terms:
                found[term] = min(stems, key=len)
        return found

    def telling(self, terms: list[str]) -> list[str]:
        return [term for term in words.telling(terms) if term not in self._stop]

    def weight(self, term: str) -> float:
        return 0.25 if term in self._everyday else words.weight(term)

    def forms(self, term: str) -> re.Pattern[str] | None:
        """Finds its other forms among terms that have a space on each side. Long stems take long endings."""
        stem = self.stems.get(term)
        return re.compile(rf" {stem}\S{{0,{max(2, min(4, len(stem) - 2))}}} ") if stem else None

    def wanted(self, term: str) -> str:
        """What to ask the word index for. Too many other words start like a very short stem."""
        stem = self.stems.get(term, "")
        return f"{stem}*" if len(stem) > languages.SHORTEST_STEM else term

    def set_names(self, senders: Collection[str]) -> None:
        """A query of nothing but names looks for mentions of them."""
        names = [term for term in self.terms if term in senders]
        self.names = names if len(names) < len(self.terms) else []
        for name in self.stems.keys() & names:  # Mario is no form of Maria
            del self.stems[name], self.starts[name]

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
