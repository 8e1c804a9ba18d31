"""A sentence as one language's table sees it: what is marked in it, and what stands beside what."""

import re

from scheduler.grammar.lexer import Edge, lex
from scheduler.grammar.rules import GRAMMAR
from scheduler.grammar.tables import Table
from scheduler.grammar.when import When

# Of two labels on the same words, the earlier one here counts.
MARKS = ("plain", "ask", "stray", "piece", "odd_limit", "vague", "maybe", "span", "one_unit")
PAUSES = frozenset(",.;:!?¿¡、。\n-–—")
JOINING = ("glue", "comma", "particle", "lead_in")
Run = list[Edge]  # pieces that stand side by side


class Sentence:
    def __init__(self, text: str, table: Table, date_order: str) -> None:
        self.text, self.table = text, table
        self.atoms, edges = lex(text, table, date_order)
        self.chart = GRAMMAR.parse(edges, len(self.atoms))
        self.marks = self._cover()
        self.asks = self.marked("ask") + self.chart[0].get("opening", [])
        self._by_end = {(edge.end, edge.symbol): edge for edge in sorted(edges, key=lambda e: -e.start)}
        asking = {index for ask in self.asks for index in range(ask.start, ask.end)}
        self._content = [
            at for at, atom in enumerate(self.atoms) if atom.text not in PAUSES and at not in asking
        ]

    def _cover(self) -> list[Edge]:
        """The marks that cover the most atoms without overlap; then the fewest, surest, and longest first."""
        best: list[tuple[int, int, Edge | None]] = [(0, 0, None)] * (len(self.atoms) + 1)
        for start in reversed(range(len(self.atoms))):
            best[start] = (*best[start + 1][:2], None)
            edges = [edge for symbol in MARKS for edge in self.chart[start].get(symbol, ())]
            edges.sort(key=lambda edge: (edge.end, -MARKS.index(edge.symbol), _detail(edge)))
            for edge in {edge.end: edge for edge in edges}.values():
                covered, fewness, _ = best[edge.end]
                cost = 100 + (len(MARKS) if edge.symbol == "stray" else MARKS.index(edge.symbol))
                if (score := (covered + edge.end - start, fewness - cost)) >= best[start][:2]:
                    best[start] = (*score, edge)
        marks, start = [], 0
        while start < len(self.atoms):
            mark = best[start][2]
            marks += [mark] if mark else []
            start = mark.end if mark else start + 1
        return marks

    def marked(self, *symbols: str) -> list[Edge]:
        return [mark for mark in self.marks if mark.symbol in symbols]

    def readings(self, mark: Edge) -> list[Edge]:
        """9.10 is a time or a date."""
        edges = [edge for edge in self.chart[mark.start][mark.symbol] if edge.end == mark.end]
        return list({frozenset(edge.value.aspects): edge for edge in [*edges, mark]}.values())

    def place(self, edge: Edge) -> tuple[int, int]:
        return self.atoms[edge.start].start, self.atoms[edge.end - 1].end

    def words(self, edge: Edge) -> str:
        return self.text[slice(*self.place(edge))]

    def starts(self, index: int, *symbols: str) -> bool:
        return any(symbol in self.chart[index] for symbol in symbols)

    def follows(self, edge: Edge, *symbols: str) -> bool:
        return any((edge.start, symbol) in self._by_end for symbol in symbols)

    def extent(self, edge: Edge) -> range:
        """With the particles that cling to it, as in 在8点 and 8時に."""
        start = self._by_end.get((edge.start, "lead_in"), edge).start
        return range(start, max(other.end for other in self.chart[edge.end].get("particle", [edge])))

    def touch(self, one: Edge, other: Edge, between: tuple[str, ...] = JOINING) -> bool:
        """At most two of the symbols `between` stand between them."""
        first, second = (one, other) if one.start < other.start else (other, one)
        reached = {first.end}
        for _ in range(2 if 0 < second.start - first.end < 6 else 0):
            reached |= {e.end for at in reached for symbol in between for e in self.chart[at].get(symbol, ())}
        return second.start in reached

    def is_asked(self, *run: Edge) -> bool:
        """It stands beside a "remind me". In "it is on Friday, remind me", Friday does not."""
        before = JOINING if self.opens(run[0]) else ("particle",)
        return any(
            self.touch(ask, run[0]) if ask.start < run[0].start else self.touch(run[-1], ask, before)
            for ask in self.marked("ask")
        )

    def is_topic(self, *run: Edge) -> bool:
        """It is what the text is about: "for tomorrow", "Friday's"."""
        is_marked = self.follows(run[0], "topic") or self.starts(run[-1].end, "possessive")
        return is_marked and not any(ask.end == run[0].start for ask in self.asks)

    def opens(self, edge: Edge) -> bool:
        return not self._content or self.extent(edge).start <= self._content[0]

    def closes(self, edge: Edge) -> bool:
        return not self._content or self.extent(edge).stop > self._content[-1]

    def is_all(self, edge: Edge) -> bool:
        return self.opens(edge) and self.closes(edge)

    def ends_phrase(self, edge: Edge) -> bool:
        if edge.end == len(self.atoms) or self.atoms[edge.end].text in PAUSES:
            return True
        return self.starts(edge.end, "to", "particle", "ask")

    def has_gap(self, index: int) -> bool:
        """No word runs on across the start of this atom."""
        if index in (0, len(self.atoms)) or self.atoms[index - 1].end < self.atoms[index].start:
            return True
        return not (self.atoms[index - 1].text.isalnum() and self.atoms[index].text.isalnum())

    def precedes_plural(self, edge: Edge) -> bool:
        return edge.end < len(self.atoms) and bool(re.search(self.table.plural, self.atoms[edge.end].text))


def _detail(edge: Edge) -> tuple[bool, ...]:
    """Of two readings of the same words, "08" is exact, and "le lundi" repeats."""
    if not isinstance(when := edge.value, When):
        return ()
    return bool(when.every), when.habit, bool(when.nth), any(clock.form == "exact" for clock in when.clocks)
