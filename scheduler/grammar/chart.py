"""A bottom-up chart parser, which finds every way in which rules can join neighbouring edges."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

from scheduler.grammar.lexer import Edge

LONGEST_EDGE = 32  # atoms; it bounds the work on a sentence of nothing but time words
Chart = list[dict[str, list[Edge]]]  # by start, then by symbol


class Rule(NamedTuple):
    symbol: str
    parts: tuple[str, ...]
    arguments: tuple[int | None, ...]  # which parts' values `build` gets; `None` for an absent one
    build: Callable[..., Any]


class Grammar:
    def __init__(self) -> None:
        self._by_first: dict[str, list[Rule]] = defaultdict(list)

    def rule(self, symbol: str, pattern: str, build: Callable[..., Any] = lambda value=True: value) -> None:
        """In `pattern`, `a|b` is either, `a?` is optional, and `{a}` hands its value to `build`.

        If that returns `None`, the rule does not apply.
        """
        elements = pattern.split()
        choices = [[*element.strip("{}?").split("|"), *[""] * element.endswith("?")] for element in elements]
        wanted = [index for index, element in enumerate(elements) if element.startswith("{")]
        for chosen in product(*choices):
            present = [index for index, part in enumerate(chosen) if part]
            arguments = tuple(present.index(index) if chosen[index] else None for index in wanted)
            parts = tuple(filter(None, chosen))
            self._by_first[parts[0]].append(Rule(symbol, parts, arguments, build))

    def parse(self, edges: list[Edge], length: int) -> Chart:
        chart: Chart = [{} for _ in range(length + 1)]
        agenda = sorted(edges, key=lambda edge: edge.start)  # taken from the right, so what follows is known
        seen: set[Edge] = set()
        while agenda:
            if (edge := agenda.pop()) in seen:
                continue
            seen.add(edge)
            chart[edge.start].setdefault(edge.symbol, []).append(edge)
            for rule in self._by_first.get(edge.symbol, ()):
                if len(rule.parts) > 1 and rule.parts[1] not in chart[edge.end]:
                    continue
                for found in _matches(chart, rule.parts, [edge]):
                    value = rule.build(*(None if at is None else found[at].value for at in rule.arguments))
                    if value is not None and found[-1].end - edge.start <= LONGEST_EDGE:
                        agenda.append(Edge(edge.start, found[-1].end, rule.symbol, value))
        return chart


def _matches(chart: Chart, parts: tuple[str, ...], found: list[Edge]) -> Iterator[list[Edge]]:
    if len(found) == len(parts):
        yield found
    else:
        for edge in chart[found[-1].end].get(parts[len(found)], ()):
            yield from _matches(chart, parts, [*found, edge])
