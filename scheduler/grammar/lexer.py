"""Cuts a sentence into atoms, and labels what a table's words and the forms written in digits cover."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from i18n import tr
from scheduler.grammar.tables import ATOM, CJK, Table, normal
from scheduler.grammar.when import Clock, When

READ_AT_EACH_END = 400  # characters of a long text
PUNCTUATION = {
    ",": "comma",
    "、": "comma",
    "・": "comma",
    "/": "comma",
    "&": "and",
    "+": "and",
    "@": "at",
    "-": "to_end dash",
    "–": "to_end dash",
    "~": "to_end",
    "〜": "to_end",
    ".": "dot",
    "(": "open",
    ")": "close",
}
NEVER_A_TIME = re.compile(
    r"""(?x) (?<=.)(?: "[^"\n]*" | “[^”\n]*” | „[^“\n]*“ | «[^»\n]*»
      | 「[^」\n]*」 | 《[^》\n]*》 | `[^`\n]*` )
    | https?://[!-~]+ | [a-z0-9._-]+@[a-z][a-z0-9.-]+ | [a-z0-9_-]+\.(?:com|org|net|pdf|txt|md|docx|xlsx)\b
    | [$€£¥\#]\ ?\d[\d.,]*
    | \d[\d.,/]*\ ?(?:[$€£%°元円]|(?:kg|g|mg|ml|l|lbs?|oz|cups?|tsp|tbsp|km|cm|euros?|кг|руб)\b)"""
)
DIGITS = re.compile(
    r"""(?x) (?:
      (?P<year_first>\d{4}(?P<mark>[-/.])\d\d?(?P=mark)\d\d?)
    | (?P<colon>(?:(?<=\d)t|(?<!\d:))\d\d?:\d\d)(?::\d\d)?
    | (?P<full_stops>\d\d?\.\d\d?\.(?:\d{4}|\d\d(?![:\d]))?)(?!\.)
    | (?P<slashes>\d\d?/\d\d?(?:/\d{4}|/\d\d)?|\d\d?-\d\d?-\d{4})(?!/)
    | (?P<thousands>[1-9]\d{0,2}(?:[.,]\d{3})+)(?![.,]\d)
    | (?P<decimal>\d{1,12}\.\d{1,3}|\d,\d)(?![.,]\d)
    | (?P<other>\d+(?:[.:/]\d+)+)
    )(?![0-9])""",
    re.ASCII,
)
OFFSET = re.compile(r"(?<![a-z])(?:utc|gmt)(?: ?[+−-] ?\d\d?(?::?\d\d)?)?(?![a-z])")
ISO_OFFSET = re.compile(r"\d(?:t\d\d:\d\d(?::\d\d)?(-\d\d:?\d\d)|:\d\d(z\b|\+\d\d:?\d\d))")


class Atom(NamedTuple):
    """A word, a run of digits, or one other character. `start` and `end` are in the sentence as typed."""

    text: str
    start: int
    end: int


class Edge(NamedTuple):
    """A label on the atoms from `start` up to `end`."""

    start: int
    end: int
    symbol: str
    value: Any = None


def lex(sentence: str, table: Table, date_order: str) -> tuple[list[Atom], list[Edge]]:
    text, origins = _normal(sentence)
    parted = [match.start() for match in re.finditer(table.split, text)]
    places: list[tuple[int, int]] = []
    for match in ATOM.finditer(text):
        cuts = [cut for cut in parted if match.start() < cut < match.end()]
        places += zip([match.start(), *cuts], [*cuts, match.end()], strict=True)
    atoms = [Atom(text[start:end], origins[start], origins[end]) for start, end in places]
    starts = {start: index for index, (start, _) in enumerate(places)}
    ends = {end: index + 1 for index, (_, end) in enumerate(places)}

    edges: list[Edge] = []
    taken: set[int] = set()
    for start, end, labels in _written_forms(text, date_order):
        if start in starts and end in ends and starts[start] not in taken:
            edges += [Edge(starts[start], ends[end], *label) for label in labels]
            taken.update(range(starts[start], ends[end]))
    words = ["" if index in taken else atom.text for index, atom in enumerate(atoms)]
    for index, word in enumerate(words):
        if word.isascii() and word.isdigit() and len(word) <= 12:
            edges += [Edge(index, index + 1, "digits", word)]
        edges += [Edge(index, index + 1, symbol) for symbol in PUNCTUATION.get(word, "").split()]
        end = index + 1
        while end <= len(words) and (phrase := tuple(words[index:end])) in table.beginnings:
            edges += [Edge(index, end, *label) for label in table.words.get(phrase, ())]
            if end < len(atoms) and atoms[end - 1].end < atoms[end].start and word >= CJK[0]:
                break  # these scripts have no space inside a word
            end += 1
    return atoms, edges


def _normal(sentence: str) -> tuple[str, list[int]]:
    """In lower case and half width, with the place in `sentence` of each character and of the end."""
    text, origins = "", []
    skipped = range(READ_AT_EACH_END, len(sentence) - READ_AT_EACH_END)
    places = range(len(sentence))
    for index in [*places[: skipped.start + 1], *places[skipped.stop :]] if skipped else places:
        if text and unicodedata.combining(sentence[index]):
            text = text[:-1] + unicodedata.normalize("NFC", text[-1] + sentence[index])[0]
            continue
        characters = "\ufffc" if index in skipped else normal(sentence[index])
        text += characters
        origins += [index] * len(characters)
    return text, [*origins, len(sentence)]


def _written_forms(text: str, date_order: str) -> Iterator[tuple[int, int, list[tuple[str, Any]]]]:
    for match in NEVER_A_TIME.finditer(text):
        yield *match.span(), []
    for match in OFFSET.finditer(text):
        yield *match.span(), [("zone", match[0])]
    for match in ISO_OFFSET.finditer(text):
        group = match.lastindex or 0
        yield *match.span(group), [("zone", f"utc{match[group].strip('z')}")]
    for match in DIGITS.finditer(text):
        yield *match.span(), list(_in_digits(match, date_order))


def _in_digits(match: re.Match[str], date_order: str) -> Iterator[tuple[str, Any]]:
    fields = re.findall(r"\d+", match[0])
    first, second, *rest = map(int, fields)
    year = rest[0] + 2000 * (rest[0] < 100) if rest else 0
    clock = Clock(first, second, "exact" if fields[0][0] == "0" else "written")
    if match["year_first"]:
        yield "date", When(year=first, month=second or 13, monthdays=(rest[0],))
    elif match["colon"]:
        yield "clock", clock
    elif match["full_stops"] and (rest or 0 < second <= 12):
        yield "date", When(year=year, month=second or 13, monthdays=(first,))
    elif match["slashes"] and (rest or (0 < min(first, second) <= 12 and max(first, second) <= 31)):
        yield "date" if rest else "fraction", _date(match[0], first, second, year, date_order)
    elif match["thousands"]:  # or a decimal, in another country
        yield "several", None
    elif match["decimal"] or match["full_stops"]:
        yield "decimal", float(f"{fields[0]}.{fields[1]}")
        if "." in match[0] and len(fields[1]) == 2 and first <= 24 and second < 60:
            yield "dotted", clock
        if "." in match[0] and 0 < first <= 31 and 0 < second <= 12 and (len(fields[1]) == 2 or first > 12):
            yield "fraction", When(month=second, monthdays=(first,))


def _date(text: str, first: int, second: int, year: int, order: str) -> When:
    is_short_year = year and str(year) not in text
    if (not order and first != second and max(first, second) <= 12) or (is_short_year and order == "ymd"):
        return When(
            doubt=tr("Which date is {text}? Write it with the month's name, like '3 April'.", text=text),
            lacks="day",
        )
    month_first = second > 12 or (first <= 12 and order != "dmy")
    month, day = (first, second) if month_first else (second, first)
    return When(year=year, month=month or 13, monthdays=(day,))
