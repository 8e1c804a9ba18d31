"""The words of each language, from the TOML files here. They are model-written.

A key is a symbol of the rules, and its value lists words: "a, b(c|d)" is a, bc and bd. In an array, a word's
place is its value; in a section, its key is. Accents and hyphens may be left out by whoever types.
"""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from msgspec import Struct

from scheduler.grammar.when import DAY, ONE_DAY, WEEKEND, WORKDAYS, Clock, Span, When

LANGUAGES = ("en", "de", "es", "fr", "pt", "ru", "zh", "ja")
CJK = "\u3005\u3040-\u30ff\u3400-\u9fff"
ATOM = re.compile(rf"[0-9]+|[^\W\d_{CJK}]+|\n|\S")
FIRST_VALUE = {"month": 1, "ordinal": 1}
MEANINGS: dict[str, Any] = {
    "today": When(days_ahead=0),
    "tomorrow": When(days_ahead=1),
    "in_two_days": When(days_ahead=2),
    "in_three_days": When(days_ahead=3),
    "this_week": When(weeks_ahead=0),
    "next_week": When(weeks_ahead=1),
    "week_after_next": When(weeks_ahead=2),
    "this_month": When(months_ahead=0),
    "next_month": When(months_ahead=1),
    "this_year": When(years_ahead=0),
    "next_year": When(years_ahead=1),
    "end_of_month": When(monthdays=(-1,)),
    "this_weekend": When(weekdays=WEEKEND, pick="first"),
    "this_morning": When(days_ahead=0, part="morning"),
    "tonight": When(days_ahead=0, part="night"),
    "tomorrow_morning": When(days_ahead=1, part="morning"),
    "tomorrow_night": When(days_ahead=1, part="night"),
    "hourly": When(every=Span("hour", 3600)),
    "daily": When(every=ONE_DAY),
    "weekly": When(every=Span("week", 7 * DAY)),
    "monthly": When(every=Span("month", months=1)),
    "quarterly": When(every=Span("month", months=3)),
    "yearly": When(every=Span("year", months=12)),
    "every_morning": When(every=ONE_DAY, part="morning"),
    "every_evening": When(every=ONE_DAY, part="evening"),
    "every_night": When(every=ONE_DAY, part="night"),
    "every_other_day": When(every=Span("day", 2 * DAY)),
    "every_other_week": When(every=Span("week", 14 * DAY)),
    "every_month_end": When(every=Span("month", months=1), monthdays=(-1,)),
    "on_workdays": When(weekdays=WORKDAYS, habit=True),
    "on_weekends": When(weekdays=WEEKEND, habit=True),
    "workdays": WORKDAYS,
    "weekend": WEEKEND,
    "one_oclock": Clock(1),
    "midday": Clock(12, form="exact"),
    "midnight": Clock(24, form="exact"),
    "quarter_hour": Span("minute", 900, counted=True),
    "half_hour": Span("minute", 1800, counted=True),
    "fortnight": Span("week", 14 * DAY, counted=True),
}


class Table(Struct):
    language: str
    words: dict[tuple[str, ...], list[tuple[str, Any]]]  # by a phrase's atoms, its symbols and their values
    beginnings: set[tuple[str, ...]]
    day_names: list[str]  # to tell a slip of the finger by
    date_order: str = ""
    plural: str = "s$"  # how a word after a quantity ends
    split: str = "(?!)"  # where a compound word parts
    other_zone: str = "(?!)"  # "Tokyo time"


def normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'").replace("ё", "е")


@cache
def load(language: str) -> Table:
    own, shared = (_read(name) for name in (language, "shared"))
    settings = own.pop("settings", {})
    words: dict[tuple[str, ...], list[tuple[str, Any]]] = defaultdict(list)
    for phrase, symbol, value in [*_entries(own), *_entries(shared), *_compound_numbers(own, settings)]:
        for spelling in {phrase, re.sub(r"(?<=\w)-(?=\w)", " ", phrase)}:
            words[tuple(ATOM.findall(spelling))].append((symbol, value))
    exact = set(words)
    for atoms in sorted(exact):
        if (bare := tuple(map(_without_accents, atoms))) not in exact:
            words[bare] += words[atoms]
    beginnings = {atoms[:length] for atoms in words for length in range(1, len(atoms) + 1)}
    days = {"weekday", "habitual", "relative"}
    names = [atoms[0] for atoms, labels in words.items() if len(atoms) == 1 and days & dict(labels).keys()]
    return Table(language, dict(words), beginnings, [name for name in names if len(name) > 4], **settings)


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))


def _entries(table: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    for symbol, entry in table.items():
        if isinstance(entry, str):
            yield from ((phrase, symbol, None) for phrase in _phrases(entry))
        elif isinstance(entry, list):
            for value, listed in enumerate(entry, FIRST_VALUE.get(symbol, 0)):
                yield from ((phrase, symbol, value) for phrase in _phrases(listed))
        else:
            for key, listed in entry.items():
                meaning = float(key) if "." in key else int(key) if key.isdigit() else MEANINGS.get(key, key)
                for phrase in _phrases(listed):
                    yield phrase, symbol, meaning
                    yield phrase, f"{symbol}.{key}", meaning


def _phrases(listed: str) -> Iterator[str]:
    for pattern in filter(str.strip, normal(listed).split(",")):
        choices = (part.split("|") for part in re.split("[()]", pattern))
        yield from ("".join(chosen).strip() for chosen in product(*choices))


def _compound_numbers(table: dict[str, Any], settings: dict[str, str]) -> Iterator[tuple[str, str, int]]:
    """From 21 to 59, by the language's pattern."""
    pattern = settings.pop("compound_number")
    for (tens, many), ones in product(table["tens"].items(), range(1, 10)):
        for ten, one in product(_phrases(many), _phrases(table["numeral"][ones])):
            for phrase in _phrases(pattern.format(tens=ten, ones=one)):
                yield phrase, "numeral", int(tens) + ones


def _without_accents(word: str) -> str:
    return word if word > "\u0370" else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
