"""Settles which marks are pieces of a time, by their neighbours, and which pieces form a run."""

from bisect import insort

from scheduler.grammar.lexer import Edge
from scheduler.grammar.sentence import Run, Sentence


def runs_in(sentence: Sentence) -> list[Run]:
    pieces = [mark for mark in sentence.marked("piece") if not _counts_things(sentence, mark)]
    maybes = [mark for mark in sentence.marked("maybe", "piece") if mark not in pieces]
    for mark in [*maybes, *reversed(maybes)]:  # each may be the company that its neighbour needs
        if all(piece.start != mark.start for piece in pieces) and (
            piece := _in_company(sentence, mark, pieces, maybes)
        ):
            insort(pieces, piece, key=lambda edge: edge.start)
    return _runs(sentence, pieces)


def _counts_things(sentence: Sentence, piece: Edge) -> bool:
    """As in "look at 10 flats"."""
    if not piece.value.clocks or sentence.opens(piece) or sentence.is_asked(piece):
        return False
    clock = piece.value.clocks[-1]
    is_bare = sentence.starts(piece.end - 1, "number") and not (clock.part or clock.minute)
    return (
        is_bare and sentence.precedes_plural(piece) and not sentence.starts(piece.end, "piece", "ask", "that")
    )


def _in_company(sentence: Sentence, mark: Edge, pieces: list[Edge], maybes: list[Edge]) -> Edge | None:
    """The one reading of a `maybe` that adds to the pieces beside it."""
    clocks = [maybe for maybe in maybes if maybe.value.clocks]
    before = [piece for piece in pieces + clocks if piece.end <= mark.start and sentence.touch(piece, mark)]
    after = [piece for piece in pieces + clocks if piece.start >= mark.end and sentence.touch(mark, piece)]
    if not before and not after:
        return None
    near = [piece for run in _runs(sentence, pieces) if {*run} & {*before, *after} for piece in run]
    named = {aspect for piece in near + before + after for aspect in piece.value.aspects}
    fitting = [edge for edge in sentence.readings(mark) if not edge.value.aspects & named]
    leads_on = not after and not sentence.ends_phrase(mark)
    if weekdays := mark.value.weekdays:
        if (leads_on and len(weekdays) == 1) or not (before or sentence.has_gap(mark.start)):
            return None  # "every monday sun cream"
        if len(weekdays) > 1 or any(piece.value.weekdays for piece in before):
            return mark
    elif mark.value.part and leads_on and before[-1].value.clocks:
        return None  # "9:00 evening dress"
    return fitting[0] if len(fitting) == 1 else None


def _runs(sentence: Sentence, pieces: list[Edge]) -> list[Run]:
    runs: list[Run] = []
    for index, piece in enumerate(pieces):
        if runs and sentence.touch(runs[-1][-1], piece):
            # In "at 8 tomorrow's lunch", the day is the lunch's.
            is_last = not any(sentence.touch(piece, other) for other in pieces[index + 1 : index + 2])
            owns = is_last and "day" in piece.value.aspects and sentence.starts(piece.end, "possessive")
            if not (owns and any(other.value.clocks or other.value.delay for other in runs[-1])):
                runs[-1].append(piece)
                continue
        runs.append([piece])
    return runs
