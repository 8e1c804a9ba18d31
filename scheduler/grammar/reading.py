"""Reads a sentence with every language's table, and keeps the reading that accounts for most of it."""

import re
from functools import cache, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from i18n import tr_noop
from scheduler.grammar.choosing import Choice
from scheduler.grammar.leftovers import doubt_leftovers
from scheduler.grammar.sentence import Sentence
from scheduler.grammar.tables import CJK, LANGUAGES, load, normal
from scheduler.grammar.text import without_time
from scheduler.grammar.when import When, not_understood

OTHER_SCRIPT = re.compile(rf"[^\W\d_a-zA-Z\u00aa-\u024f\u0400-\u045f\uff00-\uffef{CJK}]")
WORD = re.compile(rf"[^\W\d]{{3}}|[{CJK}]{{2}}")


class Reading(Struct, frozen=True):
    when: When
    rest: str  # the sentence without its time
    places: list[tuple[int, int]]  # of the time, in the sentence
    known: list[tuple[int, int]]  # the places of all words that the language has a use for
    weight: float  # how much of the sentence the language accounts for
    is_asked: bool  # the time comes with or after a "remind me"
    is_only: bool  # the text names no other time
    is_sure: bool  # some of it can be nothing but a time


def read(text: str, language: str = "") -> Reading | None:
    """`language` is the person's, such as "de" or "en-GB". It settles what the words leave open."""
    order = date_order(language) if re.search(r"\d[-/／]\d", text) else ""
    readings = {
        code: reading
        for code in LANGUAGES
        if (reading := _read(Sentence(text, load(code), order or load(code).date_order)))
    }
    if not readings:
        return None
    # Of equals, the first counts, which is English: it assumes no order of day and month.
    best = max(readings.values(), key=lambda one: (one.weight, -min(one.known, default=(0, 0))[0]))
    if _is_foreign(text, best):
        return None
    for code, other in readings.items():
        is_rival = other.weight == best.weight and best.when.delay and not other.when.delay
        if is_rival and any(clock.hour > 6 for clock in other.when.clocks):
            if language.startswith(code):  # "18h" is a wait in English, and a time in French
                return other
            if not language and best.rest:
                question = tr_noop("Is that a wait or a time of day? Write it like 'in 18h' or '18:00'.")
                return replace(best, when=When(doubt=question))
    for other in readings.values():
        if not best.when.doubt and (words := _missed(text, best, other)):
            return replace(best, when=replace(best.when, doubt=not_understood(words), lacks="day"))
    return best


def _read(sentence: Sentence) -> Reading | None:
    choice = Choice(sentence)
    if not choice.used and not choice.doubted:
        return None
    doubt_leftovers(choice)
    hints = {edge.value for edges in sentence.chart for edge in edges.get("hint", ())}
    starts = {edge.start for edge in choice.used}
    understood = sum(len(sentence.extent(edge)) for edge in choice.used + sentence.asks)
    noticed = {at for edge in choice.doubted + sentence.marked("piece") for at in range(edge.start, edge.end)}
    noticed -= {at for edge in choice.used for at in range(edge.start, edge.end)}
    return Reading(
        replace(choice.when, hint=min(hints, default=choice.when.hint)),
        without_time(sentence, choice.used),
        places=sorted(map(sentence.place, choice.used)),
        known=list(map(sentence.place, sentence.marks)),
        weight=understood + 0.9 * len(noticed),
        is_asked=any(
            sentence.is_asked(edge) or any(ask.start < edge.start for ask in sentence.asks)
            for edge in choice.used
        ),
        is_only=all(mark.start in starts for mark in sentence.marked("piece", "vague")),
        is_sure=any(mark.start in starts for mark in sentence.marked("piece")),
    )


@lru_cache(64)
def date_order(language: str) -> str:
    """Empty if it is not known, as for English without a country."""
    if language.lower() in ("", "en"):
        return ""
    from babel import Locale, UnknownLocaleError

    try:
        pattern = Locale.parse(language.replace("-", "_")).date_formats["short"].pattern
    except (UnknownLocaleError, ValueError):
        return ""
    return "".join(dict.fromkeys(re.findall("[dmy]", pattern.lower())))


def _is_foreign(text: str, reading: Reading) -> bool:
    """A time of day in digits among words that no table has: those may well name its day."""
    if reading.when.aspects != {"clock"} or not reading.places:
        return False
    if OTHER_SCRIPT.search(text) or _foreign_days().intersection(re.findall(r"\w+", normal(text))):
        return True
    before, after = text[: reading.places[0][0]], text[reading.places[-1][1] :]
    has_words = reading.is_asked or any(re.search(r"[^\W\d]|@", text[a:b]) for a, b in reading.places)
    return not has_words and not reading.when.doubt and all(WORD.search(side) for side in (before, after))


@cache
def _foreign_days() -> set[str]:
    return {atoms[0] for atoms, labels in load("en").words.items() if ("foreign", None) in labels}


def _missed(text: str, best: Reading, other: Reading) -> str:
    """Words of another language that give what `best` lacks, as in "tomorrow 8点"."""
    if best.when.is_whole or not other.is_sure or not other.when.aspects - best.when.aspects:
        return ""
    for start, end in other.places:
        is_apart = all(end <= first or last <= start for first, last in best.known)
        if is_apart and (WORD.search(text[start:end]) or other.when.clocks):
            return text[start:end]
    return ""
