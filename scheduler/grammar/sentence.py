"""Finds the time in a sentence of one language: which pieces belong to it, and which are part of the text."""

import re
from difflib import get_close_matches
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from scheduler.grammar.lexer import Edge, lex
from scheduler.grammar.rules import GRAMMAR
from scheduler.grammar.tables import CJK, Table
from scheduler.grammar.when import DAY, NOTHING, When, not_understood

# Of two labels on the same words, the earlier one here counts.
MARKS = ("plain", "ask", "stray", "piece", "odd_limit", "vague", "maybe", "span", "one_unit")
PAUSES = frozenset(",.;:!?、。\n-–—")
LIMITS = {"end", "exception"}  # they mean something only to a time that repeats
Run = list[Edge]  # pieces that stand side by side


class Reading(Struct, frozen=True):
    when: When
    rest: str  # the sentence without its time
    places: tuple[tuple[int, int], ...] = ()  # of the time, in the sentence
    known: tuple[tuple[int, int], ...] = ()  # the places of all words that the language has a use for
    weight: float = 0  # how much of the sentence the language accounts for
    is_asked: bool = False  # the time comes with or after a "remind me"
    is_only: bool = True  # the text names no other time
    is_sure: bool = True  # some of it can be nothing but a time


class Sentence:
    def __init__(self, text: str, table: Table, date_order: str) -> None:
        self.text, self.table = text, table
        self.atoms, edges = lex(text, table, date_order)
        self.chart = GRAMMAR.parse(edges, len(self.atoms))
        self.endings = {(edge.end, edge.symbol): edge for edge in sorted(edges, key=lambda e: -e.start)}
        self.marks = self._cover()
        self.asks = self._marked("ask") + self.chart[0].get("opening", [])
        self.when = NOTHING
        self.used: list[Edge] = []
        self.doubted: list[Edge] = []

    def read(self) -> Reading | None:
        pieces = self._pieces()
        runs = self._runs(pieces)
        if main := [
            run
            for run in runs
            if any(not piece.value.aspects <= LIMITS or piece.value.doubt for piece in run)
        ]:
            anchor = max(main, key=lambda run: (self._is_asked(run), not self._is_topic(run)))
            self._take_run(anchor)
            if self.when.is_whole and self._starts(self._after(anchor[-1], "particle"), "that"):
                self.marks = [mark for mark in self.marks if mark.start < anchor[-1].end]
                runs = runs[: runs.index(anchor) + 1]
            for run in runs:
                if run in main and run is not anchor:
                    self._weigh(run, anchor)
        for piece in (piece for run in runs for piece in run if piece.value.aspects & LIMITS):
            if piece.value.aspects <= LIMITS:
                self._weigh_limit(piece)
        for mark in self.marks:
            if mark.symbol in ("maybe", "span", "one_unit") and all(p.start != mark.start for p in pieces):
                self._weigh_maybe(mark)
        if not self.used and not self.doubted:
            return None
        self._look_for_what_was_missed()
        hints = {edge.value for edges in self.chart for edge in edges.get("hint", ())}
        counted = [*self.used, *self.asks]
        return Reading(
            replace(self.when, hint=min(hints, default="") or self.when.hint),
            self._rest(),
            tuple(sorted(map(self._place, self.used))),
            tuple(map(self._place, self.marks)),
            sum(self._after(edge, "particle") - edge.start for edge in counted)
            + sum(edge.end - edge.start for edge in self.doubted) * 0.9,
            any(ask.start < edge.start or self._touch(ask, edge) for ask in self.asks for edge in self.used),
            all(mark.start in {edge.start for edge in self.used} for mark in self._marked("piece", "vague")),
            any(mark.symbol == "piece" and self._overlaps(mark, self.used) for mark in self.marks),
        )

    def _cover(self) -> list[Edge]:
        """The marks that cover the most atoms without overlap; then the fewest, and the longest first."""
        best: list[tuple[int, int, Edge | None]] = [(0, 0, None)] * (len(self.atoms) + 1)
        for start in reversed(range(len(self.atoms))):
            best[start] = (*best[start + 1][:2], None)
            edges = [edge for symbol in reversed(MARKS) for edge in self.chart[start].get(symbol, ())]
            for edge in sorted(edges, key=lambda edge: (edge.end, -MARKS.index(edge.symbol), _detail(edge))):
                covered, fewness, _ = best[edge.end]
                if (score := (covered + edge.end - start, fewness - 1)) >= best[start][:2]:
                    best[start] = (*score, edge)
        marks, start = [], 0
        while start < len(self.atoms):
            mark = best[start][2]
            marks += [mark] if mark else []
            start = mark.end if mark else start + 1
        return marks

    def _pieces(self) -> list[Edge]:
        """The sure pieces, and each `maybe` that is in their company."""
        pieces = [mark for mark in self._marked("piece") if not self._counts_things(mark)]
        maybes = [mark for mark in self.marks if mark.symbol in ("maybe", "piece") and mark not in pieces]
        for mark in [*maybes, *reversed(maybes)]:
            if any(piece.start == mark.start for piece in pieces):
                continue
            before = [piece for piece in pieces if piece.end <= mark.start and self._touch(piece, mark)]
            after = [
                other
                for other in pieces + [maybe for maybe in maybes if maybe.value.clocks]
                if other.start >= mark.end and self._touch(mark, other)
            ]
            near = [piece for run in self._runs(pieces) if set(run) & {*before, *after} for piece in run]
            named = {aspect for piece in near + after for aspect in piece.value.aspects}
            fitting = [edge for edge in self._readings(mark) if not edge.value.aspects & named]
            closes = self._is_boundary(mark.end)
            if mark.value.weekdays:
                is_glued = not before and not self._has_gap(mark.start)
                is_list = any(piece.value.weekdays for piece in before) or len(mark.value.weekdays) > 1
                fitting = [mark] if is_list else fitting
                fits = not is_glued and bool(
                    after or (before and closes) or (before and mark.end - mark.start > 1)
                )
            elif mark.value.part:
                fits = bool(after or (before and (closes or not before[-1].value.clocks)))
            else:
                fits = bool(before or after)
            if fits and len(fitting) == 1:
                pieces = sorted([*pieces, fitting[0]], key=lambda piece: piece.start)
        return pieces

    def _runs(self, pieces: list[Edge]) -> list[Run]:
        runs: list[Run] = []
        for piece, following in zip(pieces, [*pieces[1:], None], strict=False):
            # In "at 8 tomorrow's lunch", the day is the lunch's.
            owns = self._starts(piece.end, "possessive") and not (following and self._touch(piece, following))
            if (
                runs
                and self._touch(runs[-1][-1], piece)
                and not (owns and self._owner_is_day(piece, runs[-1]))
            ):
                runs[-1].append(piece)
            else:
                runs.append([piece])
        return runs

    def _owner_is_day(self, piece: Edge, run: Run) -> bool:
        return "day" in piece.value.aspects and any(other.value.clocks or other.value.delay for other in run)

    def _take_run(self, run: Run) -> None:
        for piece in run:
            when: When = piece.value
            if when.aspects and when.aspects <= LIMITS:
                continue
            is_adjective = when.said.keys() == {"every"} and piece.end - piece.start == 1 and piece is run[-1]
            if (
                is_adjective
                and self.when.is_whole
                and not self.when.repeats
                and not self._is_boundary(piece.end)
            ):
                self._doubt(piece)  # "friday 4pm weekly report"
                continue
            if when.weekdays and self.used and self.used[-1].value.weekdays and not self.when.monthdays:
                days = tuple(dict.fromkeys(self.when.weekdays + when.weekdays))
                self.when, when = replace(self.when, weekdays=days), replace(when, weekdays=days)
            if joined := self.when.joined(when):
                self.when = joined
            else:
                self._doubt_between(piece, when.aspects)
            self.used.append(piece)

    def _weigh(self, run: Run, anchor: Run) -> None:
        """Add a run that stands apart from the anchor, leave it in the text, or ask."""
        aspects = {aspect for piece in run for aspect in piece.value.aspects} - LIMITS
        own = self.when.aspects | (
            {"clock", "part"} if self.when.delay and self.when.delay.is_short else set()
        )
        clash = aspects & (
            own | ({"day"} if self.when.every and self.when.every.unit == "day" else set()) - {"day"} | own
        )
        whole = Edge(run[0].start, run[-1].end, "piece")
        is_later = run[0].start > anchor[0].start
        is_another = self._ends(whole.start, "and", "or", "correction") or self._is_asked(run)
        if all(self.when.joined(piece.value) == self.when for piece in run):
            return  # said twice
        if self._is_topic(run) or ("start" in aspects and not self.when.repeats and "repeat" not in aspects):
            if not (is_later or clash or self.when.is_whole):
                self._doubt(whole, lacks="day")
        elif clash:
            is_sure = self._is_asked(anchor) or (is_later and self._opens(anchor[0]))
            if is_another or self._ends(whole.start, "comma") or not (self.when.is_whole and is_sure):
                self._doubt_between(whole, clash)
        elif self._ends(whole.start, "and", "or") or (
            "repeat" in aspects and self.when.is_whole and not self.when.repeats
        ):
            self._doubt(whole)
        elif (
            self.when.is_whole
            and aspects <= {"part", "period"}
            and self.when.clocks
            and not any(c.is_open for c in self.when.clocks)
            and not self.when.weekdays
        ):
            return
        elif not is_later and not self._opens(run[0]) and not self._is_asked(run):
            if not self.when.is_whole:
                self._doubt(whole, lacks="day")  # "my exam is on Friday, remind me at 8pm"
        else:
            self._take_run(run)

    def _weigh_limit(self, piece: Edge) -> None:
        limit: When = piece.value
        every, is_near = self.when.every, self._is_near(piece)
        period = every.roughly if every else DAY if len(self.when.weekdays) > 1 else 7 * DAY
        if not self.when.repeats:
            if not self.used and limit.length and (self._is_asked([piece]) or self._is_all(piece)):
                self._take(piece, When(delay=limit.length))  # "snooze it for 10 minutes"
            elif is_near and not limit.count and (not limit.length or limit.length.roughly > DAY):
                self._doubt(piece)
        elif limit.count == 1:
            self.used.append(piece)  # "once every hour"
        elif limit.length and limit.length.roughly <= period:
            return  # how long the thing itself takes
        elif limit.end and limit.end.clocks and period >= DAY and not is_near:
            return
        elif (
            limit.count and not is_near and not self._ends(piece.start, "comma")
        ) or limit.aspects & self.when.aspects:
            self._doubt(piece)
        else:
            self._take(piece, limit)

    def _weigh_maybe(self, mark: Edge) -> None:
        """One that is in no piece's company."""
        is_at_edge = self._opens(mark) or self._closes(mark) or self._is_asked([mark])
        if mark.symbol != "maybe":
            every = self.when.every
            if (
                not self.used
                and not self.doubted
                and is_at_edge
                and (mark.symbol == "span" or self._is_all(mark))
            ):
                self._take(mark, When(delay=mark.value))
            elif mark.symbol == "span" and self._is_near(mark):
                if (
                    self.when.repeats
                    and not mark.value.is_short
                    and (not every or every.roughly < mark.value.roughly)
                ):
                    self._weigh_limit(mark._replace(value=When(length=mark.value)))
                elif not self.when.is_whole or (self.when.delay and mark.value.is_short):
                    self._doubt(mark)
            return
        when: When = mark.value
        fitting = [edge for edge in self._readings(mark) if not edge.value.aspects & self.when.aspects]
        if when.doubt and "day" in self.when.aspects:
            fitting = []
        if not fitting or self.when.delay or (self.when.is_whole and not self._needs_monthday(when)):
            if when.part and self.when.clocks:
                self.when = replace(self.when, hint=when.part)
        elif when.part and self.when.clocks:
            self.when = replace(self.when, hint=when.part)
        elif when.weekdays:
            word = self.text[slice(*self._place(mark))]
            is_apart = self._has_gap(mark.start) and self._has_gap(mark.end)
            if self._is_all(mark) or (
                is_apart and not self.used and self._is_asked([mark]) and self._closes(mark)
            ):
                self._take(mark, when)
            elif (
                is_apart
                and self.used
                and (len(word) > 2 or not word.islower())
                and (self._is_near(mark) or self._opens(mark))
            ):
                self._doubt(mark, lacks="day")
        elif len(fitting) == 1 and (self._opens(mark) or (is_at_edge and not when.part)):
            self._take(mark, fitting[0].value)
        elif (self.used or is_at_edge) and not self._is_topic([mark]) and (self.used or not when.part):
            self._doubt(mark, lacks="clock" if when.part or when.clocks else "day")

    def _needs_monthday(self, when: When) -> bool:
        return bool(when.monthdays and self.when.every and self.when.every.months)

    def _look_for_what_was_missed(self) -> None:
        """Ask about whatever looks like part of the time, and was not read."""
        has_day = bool(self.when.aspects & {"day", "repeat"})
        for mark in self._marked("stray", "vague", "odd_limit"):
            is_near = self._is_near(mark, "comma")
            if mark.symbol == "stray":
                is_confirmation = any("confirmed" in edges for edges in self.chart[mark.start :])
                if is_near and not (is_confirmation and self._starts(mark.start, "until")):
                    self._doubt(mark)
            elif mark.symbol == "odd_limit":
                if is_near or self.when.repeats:
                    self._doubt(mark)
            elif (
                is_near
                or not self.when.is_whole
                or self._ends(mark.start, "comma", "and")
                or self._is_asked([mark])
            ):
                self._doubt(mark, lacks="day")
        marked = {index for mark in self.marks for index in range(mark.start, mark.end)}
        for index, atom in enumerate(self.atoms):
            word = Edge(index, index + 1, "word")
            if index in marked or (
                self.marks and index > self.marks[-1].end and self.when.is_whole and not self._is_near(word)
            ):
                continue
            if self._starts(index, "digits") and self._is_near(word, "dash") and self._could_be_time(word):
                self._doubt(word)
            elif self._starts(index, "month") and not has_day and self._is_near(word):
                self._doubt(word, lacks="day")
            elif (not has_day or self._is_near(word)) and self._is_misspelt(atom.text, index):
                self._doubt(word, lacks="day")
                self.used.append(word._replace(value=NOTHING))
        if self.when.clocks and not self.when.zone:
            for match in re.finditer(self.table.other_zone, self.text):
                if any(
                    abs(a - b) <= 2 for edge in self.used for a in self._place(edge) for b in match.span()
                ):
                    question = "What time is that where you are? Write it like 17:00, or like 17:00 UTC+9."
                    self.when = replace(self.when.without("clock"), doubt=question, lacks="clock")

    def _could_be_time(self, number: Edge) -> bool:
        """Of a number beside the time: "tomorrow 8 call mum", but not "tomorrow 2 eggs"."""
        digits, clocks = self.atoms[number.start].text, self.when.clocks
        if not self._has_gap(number.end) or len(digits) > 4:
            return False
        if any(piece.start >= number.end and self._touch(number, piece, "dash") for piece in self.used):
            if self._opens(number) or any(piece.end == number.start for piece in self.used):
                return True
            return (
                "day" not in self.when.aspects
                or not (clocks or self.when.delay)
                or bool(self.when.weekdays and int(digits) <= 31 and False)
            )
        if self._is_plural(number.end):
            return False
        if clocks:
            return (
                not self.when.is_whole
                or (len(digits) == 2 and clocks[-1].form == "spoken" and not clocks[-1].part)
                or self._is_boundary(number.end)
            )
        return not self.when.is_whole or bool(self.when.part) or self._is_boundary(number.end)

    def _is_misspelt(self, word: str, index: int) -> bool:
        names = [name for name in self.table.day_names if name[0] == word[0]]
        return len(word) > 4 and not self.chart[index] and bool(get_close_matches(word, names, 1, 0.82))

    def _counts_things(self, piece: Edge) -> bool:
        """As in "look at 10 flats"."""
        clocks = piece.value.clocks
        is_bare = clocks and clocks[-1].form == "spoken" and self._ends(piece.end, "digits", "numeral")
        if (
            not is_bare
            or clocks[-1].part
            or clocks[-1].minute
            or self._opens(piece)
            or self._is_asked([piece])
        ):
            return False
        return self._is_plural(piece.end) and not self._starts(piece.end, "piece", "ask", "that")

    def _take(self, piece: Edge, when: When) -> None:
        self.when = self.when.joined(when) or self.when
        self.used.append(piece._replace(value=when))

    def _doubt(self, edge: Edge, lacks: str = "") -> None:
        self.doubted.append(edge)
        if not self.when.doubt:
            self.when = replace(
                self.when, doubt=not_understood(self.text[slice(*self._place(edge))]), lacks=lacks
            )

    def _doubt_between(self, edge: Edge, aspects: set[str]) -> None:
        self.doubted.append(edge)
        question = "That names more than one time. Which is it? Write it like 'friday 17:00'."
        lacks = min(aspects & {"day", "clock", "repeat"}, default="")
        self.when = replace(self.when.without(*aspects), doubt=question, lacks=lacks)

    def _rest(self) -> str:
        cuts = [(self._before(edge, "lead_in"), self._after(edge, "particle")) for edge in self.used]
        ordered = sorted(self.used, key=lambda edge: edge.start)
        cuts += [(a.end, b.start) for a, b in pairwise(ordered) if self._touch(a, b)]
        gone = {index for start, end in cuts for index in range(start, end)}
        for ask in [*self.asks, *reversed(self.asks)]:
            if self._opens(ask) or self._closes(ask) or {ask.start - 1, ask.end} & gone:
                gone.update(range(ask.start, ask.end))
        kept = [index for index in range(len(self.atoms)) if index not in gone]
        while kept and self.atoms[kept[0]].text in PAUSES:
            kept.pop(0)
        for symbol in ("to", "that", *["about"] * bool(self.asks)) if kept else ():
            if edges := self.chart[kept[0]].get(symbol):
                kept = [index for index in kept if index >= max(edge.end for edge in edges)]
                break
        is_cut_short = kept and (
            kept[-1] + 1 < len(self.atoms) or kept[-1] - 1 in gone or self._marked("ask")
        )
        while is_cut_short and kept and self.atoms[kept[-1]].text in PAUSES:
            kept.pop()
        rest = ""
        for previous, index in zip([None, *kept], kept, strict=False):
            atom = self.atoms[index]
            end = (
                self.atoms[index + 1].start
                if atom.text == "\ufffc" and index + 1 < len(self.atoms)
                else atom.end
            )
            if previous == index - 1:
                rest += (
                    ""
                    if self.atoms[index - 1].text == "\ufffc"
                    else self.text[self.atoms[index - 1].end : atom.start]
                )
            elif rest and atom.text in PAUSES:
                rest = rest.rstrip(",，、")
            elif rest and not re.fullmatch(f"[{CJK}，、]{{2}}", rest[-1] + atom.text[0]):
                rest += " "
            rest += self.text[atom.start : end]
        return rest

    def _marked(self, *symbols: str) -> list[Edge]:
        return [mark for mark in self.marks if mark.symbol in symbols]

    def _readings(self, mark: Edge) -> list[Edge]:
        """9.10 is a time or a date."""
        edges = [edge for edge in self.chart[mark.start][mark.symbol] if edge.end == mark.end]
        return list({frozenset(edge.value.aspects): edge for edge in [*edges, mark]}.values())

    def _place(self, edge: Edge) -> tuple[int, int]:
        return self.atoms[edge.start].start, self.atoms[edge.end - 1].end

    def _starts(self, index: int, *symbols: str) -> bool:
        return any(symbol in self.chart[index] for symbol in symbols)

    def _ends(self, index: int, *symbols: str) -> bool:
        return any((index, symbol) in self.endings for symbol in symbols)

    def _before(self, edge: Edge, symbol: str) -> int:
        return self.endings.get((edge.start, symbol), edge).start

    def _after(self, edge: Edge, symbol: str) -> int:
        return max(other.end for other in self.chart[edge.end].get(symbol, [edge]))

    def _overlaps(self, edge: Edge, others: list[Edge]) -> bool:
        return any(edge.start < other.end and other.start < edge.end for other in others)

    def _touch(self, one: Edge, other: Edge, *between: str) -> bool:
        """Nothing stands between them but a word or two that join."""
        first, second = sorted((one, other), key=lambda edge: edge.start)
        reached = {first.end}
        for _ in range(2 if 0 < second.start - first.end < 6 else 0):
            symbols = between or ("glue", "particle", "lead_in")
            reached |= {e.end for at in reached for symbol in symbols for e in self.chart[at].get(symbol, ())}
        return second.start in reached

    def _is_near(self, edge: Edge, *between: str) -> bool:
        return any(self._touch(edge, piece, *between) for piece in self.used)

    def _is_asked(self, run: Run) -> bool:
        return any(self._touch(ask, end) for ask in self._marked("ask") for end in (run[0], run[-1]))

    def _is_topic(self, run: Run) -> bool:
        """What the text is about: "for tomorrow", "Friday's"."""
        marked = self._ends(run[0].start, "topic") or self._starts(run[-1].end, "possessive")
        return marked and not any(ask.end == run[0].start for ask in self.asks)

    def _is_filler(self, indexes: range) -> bool:
        return all(
            self.atoms[index].text in PAUSES or any(ask.start <= index < ask.end for ask in self.asks)
            for index in indexes
        )

    def _opens(self, edge: Edge) -> bool:
        return self._is_filler(range(self._before(edge, "lead_in")))

    def _closes(self, edge: Edge) -> bool:
        return self._is_filler(range(self._after(edge, "particle"), len(self.atoms)))

    def _is_all(self, edge: Edge) -> bool:
        return self._opens(edge) and self._closes(edge)

    def _is_boundary(self, index: int) -> bool:
        return (
            index == len(self.atoms)
            or self.atoms[index].text in PAUSES
            or self._starts(index, "to", "particle")
        )

    def _has_gap(self, index: int) -> bool:
        """No word runs on across the start of this atom."""
        if index in (0, len(self.atoms)) or self.atoms[index - 1].end < self.atoms[index].start:
            return True
        return not (self.atoms[index - 1].text.isalnum() and self.atoms[index].text.isalnum())

    def _is_plural(self, index: int) -> bool:
        return index < len(self.atoms) and bool(re.search(self.table.plural, self.atoms[index].text))


def _detail(edge: Edge) -> tuple[bool, ...]:
    """Of two readings of the same words, "08" is exact, and "le lundi" repeats."""
    if not isinstance(when := edge.value, When):
        return ()
    return bool(when.every), when.habit, bool(when.nth), any(clock.form == "exact" for clock in when.clocks)
