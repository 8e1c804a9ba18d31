"""Doubts whatever looks like part of the time and was not read, so that half a time is never saved."""

import re
from difflib import get_close_matches

from msgspec.structs import replace

from i18n import tr_noop
from scheduler.grammar.choosing import Choice
from scheduler.grammar.lexer import Edge
from scheduler.grammar.questions import WHICH_END
from scheduler.grammar.tables import CJK
from scheduler.grammar.when import NOTHING

LIKENESS = 0.82  # "firday" is this like "friday", and "dairy" is less like "daily"


def doubt_leftovers(choice: Choice) -> None:
    sentence = choice.sentence
    for mark in sentence.marked("stray", "vague", "odd_limit"):
        if mark.start < choice.end and _bears_on_the_time(choice, mark):
            is_end = choice.when.repeats and sentence.starts(mark.start, "until") and not choice.when.doubt
            choice.doubt(mark, lacks="day" if mark.symbol == "vague" else "")
            if is_end:  # or an answer that only repeats the start would make it endless
                choice.when = replace(choice.when, doubt=WHICH_END, lacks="end")
    marked = {index for mark in sentence.marks for index in range(mark.start, mark.end)}
    has_day = bool(choice.when.aspects & {"day", "repeat"})
    for word in (Edge(index, index + 1, "word") for index in range(choice.end) if index not in marked):
        if sentence.starts(word.start, "digits"):
            if choice.is_near(word, ("dash",)) and _could_be_time(choice, word):
                choice.doubt(word)
        elif sentence.starts(word.start, "month"):
            if not has_day and choice.is_near(word):
                choice.doubt(word, lacks="day")
        elif (not has_day or choice.is_near(word, ("and", "comma"))) and _is_misspelt_day(choice, word):
            choice.doubt(word, lacks="day")
            choice.used.append(word._replace(value=NOTHING))
    if choice.when.clocks and not choice.when.zone and _names_another_zone(choice):
        question = tr_noop("What time is that where you are? Write it like 17:00, or like 17:00 UTC+9.")
        choice.when = replace(choice.when.without("clock"), doubt=question, lacks="clock")


def _bears_on_the_time(choice: Choice, mark: Edge) -> bool:
    sentence, is_near = choice.sentence, choice.is_near(mark, ("comma",))
    if mark.symbol == "odd_limit":
        return is_near or choice.when.repeats
    if mark.symbol == "vague":
        is_own_clause = sentence.follows(mark, "comma", "and") or sentence.is_asked(mark)
        return is_near or is_own_clause or not choice.when.is_whole
    is_confirmation = any("confirmed" in edges for edges in sentence.chart[mark.start :])
    return is_near and not (is_confirmation and sentence.starts(mark.start, "until"))


def _could_be_time(choice: Choice, number: Edge) -> bool:
    """Of a number beside the time: "tomorrow 8 call mum", but not "tomorrow 2 eggs"."""
    sentence, when = choice.sentence, choice.when
    digits = sentence.atoms[number.start].text
    if len(digits) > 4:
        return False
    if not sentence.has_gap(number.end):  # "5p", but not 3张
        return sentence.atoms[number.end].text < CJK[0] and not when.is_whole
    if any(piece.start >= number.end and sentence.touch(number, piece, ("dash",)) for piece in choice.used):
        is_inside = any(piece.end == number.start for piece in choice.used)
        return sentence.opens(number) or is_inside or not when.is_whole
    if sentence.precedes_plural(number):
        return False
    if not when.is_whole or sentence.ends_phrase(number):
        return True
    if not when.clocks:
        return bool(when.part)
    return len(digits) == 2 and when.clocks[-1].form == "spoken" and not when.clocks[-1].part  # "at 7 30"


def _is_misspelt_day(choice: Choice, word: Edge) -> bool:
    text = choice.sentence.atoms[word.start].text
    if len(text) < 5 or choice.sentence.chart[word.start]:
        return False
    names = [name for name in choice.sentence.table.day_names if name[0] == text[0]]
    return bool(get_close_matches(text, names, 1, LIKENESS))


def _names_another_zone(choice: Choice) -> bool:
    sentence = choice.sentence
    places = [place for edge in choice.used for place in sentence.place(edge)]
    zones = re.finditer(sentence.table.other_zone, sentence.text[: max(places, default=0) + 40])
    return any(abs(place - end) <= 2 for zone in zones for end in zone.span() for place in places)
