"""Finds the days that a query names, such as "in May 2024" or "last week"."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

DAY = 86400
MOST_CHARACTERS = 2000  # of a message, in which dates are looked for
Span = tuple[float, float]
Date = tuple[int, int, int]  # year, month and day, each 0 if it is not given

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_DAY_NUMBER = r"(\d\d?)(?:st|nd|rd|th)?\b"
_IN_WORDS = re.compile(
    rf"\b(?:{_DAY_NUMBER} (?:of )?)?({'|'.join(_MONTHS)})\b,? ?(?:{_DAY_NUMBER},? ?)?(?:of )?(\d{{4}})?"
)
_IN_NUMBERS = re.compile(r"(\d{4})-(\d\d)(?:-(\d\d))?(?!\d)|(?:(\d{4})年)?(\d\d?)月(?:(\d\d?)[日号])?")
_YEAR = re.compile(r"(?<!\d)20\d\d(?!\d)")
_DAYS_AGO = {  # (from, to)
    ("yesterday", "last night", "昨天", "昨晚"): (2, 0.25),
    ("last week", "上周", "上星期", "上个星期"): (14, 2),
    ("last month", "上个月"): (62, 7),
}


def named_in(query: str, now: float) -> list[Span]:
    """The spans that it may mean, newest first: a date without a year is one in each recent year."""
    query = query.lower()
    if date := next(dates_in(query), None):
        year, month, day = date
        this_year = datetime.fromtimestamp(now, UTC).year
        years = [year] if year else range(this_year, this_year - 10, -1)
        return [span for year in years if (span := _span(year, month, day))]
    for phrases, (start, end) in _DAYS_AGO.items():
        if any(phrase in query for phrase in phrases):
            return [(now - start * DAY, now - end * DAY)]
    return []


def is_stated(date: Date, text: str) -> bool:
    """Whether the text has this date, or a day within it. One without a year may be in any."""
    year, month, day = date
    return any(
        (its_year == year or (month and 0 in (year, its_year)))
        and month in (0, its_month)
        and day in (0, its_day)
        for its_year, its_month, its_day in dates_in(text[:MOST_CHARACTERS])
    )


def dates_in(text: str) -> Iterator[Date]:
    """Those in words first, and bare years last."""
    text = text.lower()
    for match in _IN_WORDS.finditer(text):
        day, month, year = match[1] or match[3], match[2], match[4]
        if month != "may" or day or year or text.endswith("in ", 0, match.start()):
            yield int(year or 0), _MONTHS.index(month) + 1, int(day or 0)
    for match in _IN_NUMBERS.finditer(text):
        year, month, day = (int(match[n] or match[n + 3] or 0) for n in (1, 2, 3))
        yield year, month, day
    yield from ((int(year), 0, 0) for year in _YEAR.findall(text))


def _span(year: int, month: int, day: int) -> Span | None:
    try:
        start = datetime(year, month or 1, day or 1, tzinfo=UTC).timestamp()
    except ValueError:  # no such day
        return None
    return start, start + DAY * (1 if day else 31 if month else 366)
