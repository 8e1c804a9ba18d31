"""Reads a sentence with every language's table, and keeps the reading that accounts for most of it."""

import re
from functools import cache, lru_cache

from msgspec.structs import replace

from scheduler.grammar.sentence import Reading, Sentence
from scheduler.grammar.tables import CJK, LANGUAGES, load, normal
from scheduler.grammar.when import When, not_understood

OTHER_SCRIPT = re.compile(rf"[^\W\d_a-zA-Z\u00aa-\u024f\u0400-\u045f\uff00-\uffef{CJK}]")
WORD = re.compile(rf"[^\W\d]{{3}}|[{CJK}]{{2}}")


def read(text: str, language: str = "") -> Reading | None:
    """`language` is the person's, such as "de" or "en-GB". It settles what the words leave open."""
    order = date_order(language) if re.search(r"\d[-/／]\d", text) else ""
    readings = {
        code: reading
        for code in LANGUAGES
        if (reading := Sentence(text, load(code), order or load(code).date_order).read())
    }
    if not readings:
        return None
    # Of equals, the first counts, which is English: it assumes no order of day and month.
    best = max(readings.values(), key=lambda one: (one.weight, -min(one.places, default=(0, 0))[0]))
    if _is_foreign(text, best):
        return None
    for code, other in readings.items():
        is_rival = other.weight == best.weight and best.when.delay and not other.when.delay
        if is_rival and any(clock.hour > 6 for clock in other.when.clocks):
            if language.startswith(code):  # "18h" is a wait in English, and a time in French
                return other
            if not language and best.rest:
                question = "Is that a wait or a time of day? Write it like 'in 18h' or '18:00'."
                return replace(best, when=When(doubt=question))
    for other in readings.values():
        if not best.when.doubt and (words := _missed(text, best, other)):
            return replace(best, when=replace(best.when, doubt=not_understood(words), lacks="day"))
    return best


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
