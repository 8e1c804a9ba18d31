"""Decides which pieces of a sentence make up its time. Each other one is part of the text, or a question."""

from msgspec.structs import replace

from i18n import tr_noop
from scheduler.grammar.lexer import Edge
from scheduler.grammar.pieces import runs_in
from scheduler.grammar.sentence import JOINING, Run, Sentence
from scheduler.grammar.when import DAY, NOTHING, When, not_understood

LIMITS = {"end", "exception"}  # they mean something only to a time that repeats


class Choice:
    def __init__(self, sentence: Sentence) -> None:
        self.sentence = sentence
        self.when = NOTHING
        self.used: list[Edge] = []
        self.doubted: list[Edge] = []
        self.end = len(sentence.atoms)  # from here on, all is text

        runs = runs_in(sentence)
        if main := [run for run in runs if not all(map(_is_limit, run))]:
            self._choose(main)
        pieces = {piece.start: piece for run in runs for piece in run}
        for piece in pieces.values():
            if _is_limit(piece) and piece.start < self.end:
                self._weigh_limit(piece)
        for mark in sentence.marked("maybe", "span", "one_unit"):
            if mark.start not in pieces and mark.start < self.end:
                (self._weigh_maybe if mark.symbol == "maybe" else self._weigh_span)(mark)

    def is_near(self, edge: Edge, between: tuple[str, ...] = JOINING) -> bool:
        return any(self.sentence.touch(edge, piece, between) for piece in self.used)

    def doubt(self, edge: Edge, lacks: str = "") -> None:
        self.doubted.append(edge)
        if not self.when.doubt:
            self.when = replace(self.when, doubt=not_understood(self.sentence.words(edge)), lacks=lacks)

    def _doubt_between(self, edge: Edge, aspects: set[str]) -> None:
        self.doubted.append(edge)
        question = tr_noop("That names more than one time. Which is it? Write it like 'friday 17:00'.")
        lacks = min(aspects & {"day", "clock", "repeat"}, default="")
        self.when = replace(self.when.without(*aspects), doubt=question, lacks=lacks)

    def _take(self, edge: Edge, when: When) -> None:
        if joined := self.when.joined(when):
            self.when = joined
        else:
            self._doubt_between(edge, when.aspects)
        self.used.append(edge._replace(value=when))

    def _choose(self, runs: list[Run]) -> None:
        sentence = self.sentence
        anchor = max(runs, key=lambda run: (sentence.is_asked(*run), not sentence.is_topic(*run)))
        self._take_run(anchor)
        if self.when.is_whole and sentence.starts(after := sentence.extent(anchor[-1]).stop, "that"):
            self.end = after
        for run in runs:
            if run is not anchor and run[0].start < self.end:
                self._weigh_run(run, anchor)

    def _take_run(self, run: Run) -> None:
        for piece in (piece for piece in run if not _is_limit(piece)):
            when: When = piece.value
            is_adjective = when.said.keys() == {"every"} and piece.end - piece.start == 1
            leads_on = piece is run[-1] and not self.sentence.ends_phrase(piece)
            if is_adjective and leads_on and self.when.is_whole and not self.when.repeats:
                self.doubt(piece)  # "friday 4pm weekly report"
                continue
            if when.weekdays and self.used and self.used[-1].value.weekdays and not self.when.monthdays:
                days = tuple(dict.fromkeys(self.when.weekdays + when.weekdays))
                self.when, when = replace(self.when, weekdays=days), replace(when, weekdays=days)
            self._take(piece, when)

    def _weigh_run(self, run: Run, anchor: Run) -> None:
        """One that stands apart from the anchor."""
        sentence, when = self.sentence, self.when
        if all(when.joined(piece.value) == when for piece in run):
            return  # said twice
        words = Edge(run[0].start, run[-1].end, "piece")
        aspects = {aspect for piece in run for aspect in piece.value.aspects} - LIMITS
        settled = when.aspects | ({"clock", "part"} if when.delay and when.delay.is_short else set())
        clash = aspects & settled
        is_later = words.start > anchor[0].start
        if sentence.is_topic(*run) or (aspects == {"start"} and not when.repeats):
            if not (is_later or clash or when.is_whole):
                self.doubt(words, lacks="day")
        elif clash:
            # After a whole time that plainly is the one meant, another belongs to the text.
            is_plain = sentence.is_asked(*anchor) or (is_later and sentence.opens(anchor[0]))
            is_rival = sentence.follows(words, "and", "or", "comma", "correction") or sentence.is_asked(*run)
            if is_rival or not (when.is_whole and is_plain):
                self._doubt_between(words, clash)
        elif sentence.follows(words, "and", "or") or (when.is_whole and "repeat" in aspects):
            self.doubt(words)
        elif not (is_later or sentence.opens(words) or sentence.is_asked(*run)):
            self.doubt(words, lacks="day")  # "my exam is on Friday, remind me at 8pm"
        elif when.is_whole and not self._is_refined_by(aspects):
            if when.repeats:
                self.doubt(words)
        else:
            self._take_run(run)

    def _is_refined_by(self, aspects: set[str]) -> bool:
        """Of a whole time: "Friday at 8" leaves open the week, and the half of the day."""
        if aspects == {"part"}:
            return not self.when.clocks or any(clock.is_open for clock in self.when.clocks)
        return aspects != {"period"} or bool(self.when.weekdays or self.when.monthdays)

    def _weigh_limit(self, piece: Edge) -> None:
        sentence, when, limit = self.sentence, self.when, piece.value
        period = when.every.roughly if when.every else DAY if len(when.weekdays) > 1 else 7 * DAY
        is_near = self.is_near(piece)
        if not self.used:
            if limit.length and (sentence.is_asked(piece) or sentence.is_all(piece)):
                self._take(piece, When(delay=limit.length))  # "snooze it for 10 minutes"
        elif not when.repeats:
            if is_near and (limit.end or limit.excepted or (limit.length and limit.length.roughly > DAY)):
                self.doubt(piece)
        elif limit.count == 1:
            self.used.append(piece)  # "每小时一次"
        elif limit.length and limit.length.roughly <= period:
            return  # how long the thing itself takes
        elif limit.end and limit.end.clocks and period >= DAY:
            if is_near:
                self.doubt(piece)
        elif limit.aspects & when.aspects or (
            limit.count and not (is_near or sentence.follows(piece, "comma"))
        ):
            self.doubt(piece)  # "jump 20 times"
        else:
            self._take(piece, limit)

    def _weigh_span(self, mark: Edge) -> None:
        """One with no "in" or "for"."""
        sentence, when = self.sentence, self.when
        if not self.used:
            if sentence.is_all(mark) or (mark.symbol == "span" and self._is_at_edge(mark)):
                self._take(mark, When(delay=mark.value))
        elif mark.symbol == "span" and self.is_near(mark):
            if when.repeats and not mark.value.is_short:
                self._weigh_limit(mark._replace(value=When(length=mark.value)))
            elif not when.is_whole or (when.delay and mark.value.is_short):
                self.doubt(mark)

    def _weigh_maybe(self, mark: Edge) -> None:
        """One that is in no piece's company."""
        sentence, when, maybe = self.sentence, self.when, mark.value
        if maybe.part and when.clocks:
            self.when = replace(when, hint=maybe.part)
            return
        named = when.aspects | (
            {"day"} if when.is_whole and not (when.every and when.every.months) else set()
        )
        fitting = [edge for edge in sentence.readings(mark) if not (edge.value.aspects or {"day"}) & named]
        if not fitting or when.delay or (when.is_whole and not maybe.monthdays):
            return
        if maybe.weekdays:
            self._weigh_short_name(mark)
        elif len(fitting) == 1 and (sentence.opens(mark) or (self._is_at_edge(mark) and not maybe.part)):
            self._take(mark, fitting[0].value)
        elif (self.used or (self._is_at_edge(mark) and not maybe.part)) and not sentence.is_topic(mark):
            self.doubt(mark, lacks="clock" if maybe.part or maybe.clocks else "day")

    def _weigh_short_name(self, mark: Edge) -> None:
        sentence, word = self.sentence, self.sentence.words(mark)
        is_apart = sentence.has_gap(mark.start) and sentence.has_gap(mark.end)
        is_small_word = len(word) == 2 and word.islower()  # the English "do" is no German Thursday
        if sentence.is_all(mark):
            self._take(mark, mark.value)
        elif self.used and is_apart and not is_small_word and (self.is_near(mark) or self._is_at_edge(mark)):
            self.doubt(mark, lacks="day")

    def _is_at_edge(self, mark: Edge) -> bool:
        return self.sentence.opens(mark) or self.sentence.closes(mark) or self.sentence.is_asked(mark)


def _is_limit(piece: Edge) -> bool:
    aspects: set[str] = piece.value.aspects
    return bool(aspects) and aspects <= LIMITS
