"""The rule for words that are taken back: by erasure, unlinking, deletion on a platform, or `/undo`."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from functools import partial

from memory.removal import passages
from memory.removal.holders import Held
from memory.removal.plan import CLOCK_SKEW

FENCES = re.compile(r"^</?(quote|untrusted)>$", re.M)
LONG_CODE = 6
DOCUMENT_CHARS = 4000
MOST_COMPARED = 20  # of the statements that have one term


class Repeats:
    """Strikes what a model wrote later in these words, unless they were known before or others said them too.

    No person's own text is changed.
    """

    def __init__(self, names: Iterable[str] = (), is_going: Callable[[Held], bool] = lambda _: False) -> None:
        self._names = passages.telling(" ".join(names))
        self._is_going = is_going
        self._statements: dict[str, list[frozenset[str]]] = defaultdict(list)  # by term
        self._giveaways: set[str] = set()
        self._first: dict[str, float] = {}  # when each term was first said
        # By scope, the terms that are not theirs alone. A later pass sees only the newest messages.
        self._known: dict[int, set[str]] = defaultdict(set)

    @property
    def terms(self) -> Collection[str]:
        return self._first.keys()

    def add(self, said: Held, since: float = -math.inf) -> None:
        """Only what a person wrote, sent or had kept counts. Of a reply, only a long code does."""
        when = -math.inf if math.isinf(said.time) else said.time - CLOCK_SKEW
        when = max(when, since)
        is_passed_on = said.row.get("sender") and said.row.get("text", "").startswith("<untrusted>")
        for text, typed in said.texts():
            if typed or said.holder.kept or is_passed_on:
                self.add_text(text, when)
        if said.row.get("role") == "assistant":  # it may have read one from their photo, say
            for term in passages.telling(said.row["text"]):
                if passages.is_code(term) and len(term) >= LONG_CODE:
                    self.add_text(term, max(said.time, since))

    def add_text(self, text: str, when: float = -math.inf) -> None:
        text = FENCES.sub("", text)
        # A document has so many long words and names that some would meet others' by chance.
        rare = passages.giveaways(text)
        self._giveaways.update(rare if len(text) < DOCUMENT_CHARS else filter(passages.is_code, rare))
        for statement in passages.statements(text):
            for term in passages.substantial(statement) - self._names:
                self._first[term] = min(when, self._first.get(term, math.inf))
                self._statements[term].append(statement)
                del self._statements[term][:-MOST_COMPARED]

    def strike(self, scope: int, found: Iterable[Held]) -> Iterator[Held]:
        private = set(self._first) - self._known[scope]
        suspects = []
        for one in found:
            if self._is_going(one):
                continue
            suspected = False
            for text, typed in one.texts():
                if typed:
                    private -= passages.telling(text)
                elif terms := passages.telling(text) & private:
                    private -= {term for term in terms if one.time < self._first[term]}
                    suspected = True
            suspects += [one] if suspected else []
        self._known[scope] = set(self._first) - private
        for one in suspects:
            one.rewrite(partial(self._rewrite, private, one.time))
            yield one

    def _rewrite(self, private: Set[str], when: float, text: str, typed: bool) -> str:
        spans = []
        for sentence in () if typed else passages.sentences(text):
            terms = passages.telling(text[slice(*sentence)])
            theirs = {term for term in terms & private if self._first[term] <= when}
            wanted: set[str] = set()
            for statement in {statement for term in theirs for statement in self._statements[term]}:
                if self._repeats(terms, statement, theirs):
                    wanted |= statement & terms
            wanted |= theirs & self._giveaways
            found = passages.find(text, wanted | self._names, [sentence]) if wanted else ()
            spans += [(passage.start, passage.end) for passage in found if passage.shared & theirs]
        return passages.strike(text, spans)

    def _repeats(self, terms: frozenset[str], statement: frozenset[str], theirs: Set[str]) -> bool:
        shared = terms & statement
        if terms == statement or terms & self._names or shared & theirs & self._giveaways:
            return True
        if passages.weight(shared & theirs) >= 2:
            return True
        several = sum(passages.weight([term]) == 1 for term in shared) >= 2
        return several and 2 * passages.weight(shared) >= min(map(passages.weight, (terms, statement)))
