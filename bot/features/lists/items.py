"""Reads items as people and models write them, and finds the one that is meant."""

import re
from collections.abc import Sequence

from memory.search.words import UNSPACED, telling, terms
from memory.work.todos import Todo

_COMMA = re.compile(r"(?<!\d),|,(?!\d)|[，、]")
_AND = re.compile(r"(?:^|\s+)(?:and|&|und|et|y|и)\s+|(?<=\w)(?:和|还有|以及)(?=\w)", re.I)
# With one of these, what stands between commas is a clause and not a thing.
_CLAUSE = re.compile(
    r"\b(?:i|you|he|she|it|we|they|him|her|them|is|are|if|when|then|but|so|or|not|because|which|who|please"
    r"|before|after|dann|wenn|aber|dass|ob|weil|bitte|nicht)\b|[()?!]|然后|如果|但是|记得|[我你他她再]",
    re.I,
)
_NUMBER = re.compile(r"(?:#|(?:item|number|no\.?) ?#?)?(\d{1,18})\.?|.*\(#(\d{1,18})\)", re.I)
_ARTICLE = re.compile(r"^(?:an?|the|some) ", re.I)
_ENDINGS = ("e", "n", "en", "x")  # of plurals, beyond those that the stemmer knows
LONGEST_PART = 4  # words, in an enumeration


def split(text: str) -> list[str]:
    """The things that a text enumerates with commas. A sentence stays whole."""
    *first, last = parts = [part.strip() for part in _COMMA.split(text)]
    if first:
        parts = [*first, *_AND.split(last.rstrip(".。"), maxsplit=1)]
    parts = [part for part in parts if part]
    is_enumeration = all(_length(part) <= LONGEST_PART and not _CLAUSE.search(part) for part in parts)
    return parts if is_enumeration else [text]


def from_model(given: Sequence[str], as_text: bool) -> list[str]:
    """An array is taken at its word, unless its one item plainly enumerates. `as_text`: it was no array."""
    if len(given) != 1:
        return list(given)
    parts = split(given[0])
    if not as_text:
        return parts if len(parts) > 2 or "、" in given[0] else list(given)
    pair = _AND.split(given[0])
    return pair if len(parts) == 1 and [_length(part) for part in pair] == [1, 1] else parts


def identity(text: str) -> tuple[str, ...]:
    """The same for two items that differ only in case, inflection or a leading article."""
    words = terms(_ARTICLE.sub("", text))
    return (*words, *re.findall(r"[+#%$€£<>=]", text)) if words else (text.casefold(),)


def named(wanted: str, items: Sequence[Todo]) -> list[Todo]:
    """Those with this number, or with these very words."""
    number = _NUMBER.fullmatch(wanted)
    numbered = [item for item in items if number and item.id == int(number[1] or number[2])]
    if numbered and "#" in wanted:
        return numbered
    same = [item for item in items if item.text.casefold() == wanted.casefold()]
    same = same or [item for item in items if identity(item.text) == identity(wanted)]
    return list(dict.fromkeys(numbered + same))


def containing(wanted: str, items: Sequence[Todo]) -> list[Todo]:
    """Those that have all of these words. A number is never a part of an item."""
    words = [] if _NUMBER.fullmatch(wanted) else telling(terms(wanted))
    return [item for item in items if words and all(_has(item, word) for word in words)]


def resembling(wanted: str, items: Sequence[Todo]) -> list[Todo]:
    """Good enough to suggest, and no more."""
    words = telling(terms(wanted))
    return [item for item in items if any(_has(item, word) for word in words)]


def _has(item: Todo, word: str) -> bool:
    pairs = (sorted((word, term), key=len) for term in terms(item.text))
    return any(a == b or (len(a) > 3 and b.startswith(a) and b[len(a) :] in _ENDINGS) for a, b in pairs)


def _length(text: str) -> int:
    """In words. Two characters of a script without spaces count as one."""
    return len(re.findall(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+", text))
