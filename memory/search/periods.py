"""Finds the days that a query names, such as "in May 2024" or "last week"."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache

from memory.search import words
from memory.search.languages import Language, says

DAY = 86400
MOST_CHARACTERS = 2000  # of a message, in which dates are looked for
Span = tuple[float, float]
Date = tuple[int, int, int]  # year, month and day, each 0 if it is not given

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_DAY_NUMBER = r"(\d\d?)(?:st|nd|rd|th)?\b"
_IN_WORDS = re.compile(
    rf"\b(?:{_DAY_NUMBER} (?:of )?)?({'|'.join(_MONTHS)})\b,? ?(?:{_DAY_NUMBER},? ?)?(?:of )?(\d{{4}})?"
)
_IN_NUMBERS = re.compile(
    r"(\d{4})[-/](\d\d?)(?:[-/](\d\d?))?(?!\d)"
    r"|(?:(\d{4}) ?[年년] ?)?(\d\d?) ?[月월] ?(?:(\d\d?) ?[日号號일])?"
)
_DAY_FIRST = re.compile(r"(?<![\d./])(\d\d?)(?:[./](\d\d?)[./](\d{4})|\.(\d\d?)\.)(?!\d)")
_HAN_DIGITS = "一二三四五六七八九"
_HAN_NUMBER = re.compile(f"(?=[十{_HAN_DIGITS}])(?:([二三]?)(十))?([{_HAN_DIGITS}]?)(?=[月日号號])")
_YEAR = re.compile(r"(?<!\d)20\d\d(?!\d)")
_ENGLISH = Language("en", yesterday="yesterday, last night", last_week="last week", last_month="last month")


def named_in(query: str, now: float, spoken: Sequence[Language] = ()) -> list[Span]:
    """The spans that it may mean, newest first: a date without a year is one in each recent year."""
    query = words.folded(query)
    if date := next(dates_in(query, spoken), None):
        year, month, day = date
        this_year = datetime.fromtimestamp(now, UTC).year
        years = [year] if year else range(this_year, this_year - 10, -1)
        return [span for year in years if (span := _span(year, month, day))]
    for one in (*spoken, _ENGLISH):
        for phrases, start, end in (one.yesterday, 2, 0.25), (one.last_week, 14, 2), (one.last_month, 62, 7):
            if says(query, phrases):
                return [(now - start * DAY, now - end * DAY)]
    return []


def is_stated(date: Date, text: str, spoken: Sequence[Language] = ()) -> bool:
    """Whether the text has this date, or a day within it. One without a year may be in any."""
    year, month, day = date
    return any(
        (its_year == year or (month and 0 in (year, its_year)))
        and month in (0, its_month)
        and day in (0, its_day)
        for its_year, its_month, its_day in dates_in(text[:MOST_CHARACTERS], spoken)
    )


def dates_in(text: str, spoken: Sequence[Language] = ()) -> Iterator[Date]:
    """Those in words first, and bare years last."""
    text = words.folded(text)
    if not text.isascii():
        text = _HAN_NUMBER.sub(_in_digits, text)
    for language in spoken:
        yield from _dates_in_language(text, language)
    for match in _IN_WORDS.finditer(text):
        day, month, year = match[1] or match[3], match[2], match[4]
        if month != "may" or day or year or text.endswith("in ", 0, match.start()):
            yield int(year or 0), _MONTHS.index(month) + 1, int(day or 0)
    for match in _IN_NUMBERS.finditer(text):
        year, month, day = (int(match[n] or match[n + 3] or 0) for n in (1, 2, 3))
        yield year, month, day
    yield from ((int(year), 0, 0) for year in _YEAR.findall(text))


def _dates_in_language(text: str, language: Language) -> Iterator[Date]:
    if language.code in ("zh", "ja", "ko"):  # their months are numbers
        return
    months, pattern = _month_names(language)
    for match in pattern.finditer(text):
        before, day, name, year = match.groups()
        if before or day or year:
            yield int(year or 0), months[name], int(day or 0)
    for day, month, year, month_alone in _DAY_FIRST.findall(text):
        yield int(year or 0), int(month or month_alone), int(day)


@cache
def _month_names(language: Language) -> tuple[dict[str, int], re.Pattern[str]]:
    from babel.dates import get_month_names

    names = [
        *get_month_names("wide", "format", language.code).items(),
        *get_month_names("wide", "stand-alone", language.code).items(),
        *enumerate(language.months.split(), 1),
    ]
    months = {words.folded(name): number for number, name in names}
    before = "|".join(words.folded(language.in_month).split()) or "(?!)"
    day = r"(\d\d?)(?:\.|er|o|°|-?го)? ?(?:de )?"
    return months, re.compile(rf"\b(?:({before}) |{day})?({'|'.join(months)})\b(?:,? (?:del? )?(\d{{4}}))?")


@cache
def time_terms(language: Language) -> frozenset[str]:
    """Terms that show that a text says when."""
    from babel.dates import get_day_names

    days = " ".join(get_day_names("wide", "format", language.code).values())
    found = words.terms(f"{days} {language.yesterday} {language.last_week} {language.last_month}")
    return frozenset(term for term in found if len(term) > 1) - language.stop_terms


def _in_digits(number: re.Match[str]) -> str:
    tens, ten, ones = number.groups()
    return str(
        (10 * (_HAN_DIGITS.index(tens) + 1) if ten else 0) + (_HAN_DIGITS.index(ones) + 1 if ones else 0)
    )


def _span(year: int, month: int, day: int) -> Span | None:
    try:
        start = datetime(year, month or 1, day or 1, tzinfo=UTC).timestamp()
    except ValueError:  # no such day
        return None
    return start, start + DAY * (1 if day else 31 if month else 366)
