"""Tells which language a text is in, and what a search needs to know of that language.

The index is the same for all languages. Only queries are read in one, so a home can mix and change them.
"""

import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from os.path import commonprefix
from pathlib import Path

from i18n.languages import ENGLISH
from memory.search import words

OTHER = "und"  # not English, and none that has a table
SHORTEST_STEM = 3
CHARACTERS_READ = 300
_KANA = {"HIRAGANA", "KATAKANA"}
_WIDE = {"CJK", "HANGUL", *_KANA}  # a character of these says as much as some three letters
_WORD = re.compile(r"[^\W\d_]+")
_NOT_PROSE = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`|[!-~]*[/@\\_=][!-~]*|\w+(?:\.[a-z]+)+", re.DOTALL | re.ASCII
)


@dataclass(frozen=True)
class Language:
    code: str
    script: str = "LATIN"  # the first word of its letters' names in Unicode
    stemmer: str = ""  # Snowball's name for it
    stop: str = ""
    everyday: str = ""  # words of small talk, which count for little
    first_person: str = ""
    second_person: str = ""
    when: str = ""  # phrases that ask for a time
    in_month: str = ""  # words after which a month's name is no person's
    months: str = ""  # the form that the names take there, if they change
    yesterday: str = ""
    last_week: str = ""
    last_month: str = ""

    @cached_property
    def common_words(self) -> frozenset[str]:
        listed = f"{self.stop} {self.everyday} {self.first_person} {self.second_person}"
        return frozenset(words.folded(listed).split())

    @cached_property
    def stop_terms(self) -> frozenset[str]:
        return _terms(f"{self.stop} {self.first_person} {self.second_person}")

    @cached_property
    def everyday_terms(self) -> frozenset[str]:
        return _terms(self.everyday)

    @cached_property
    def own_terms(self) -> frozenset[str]:
        return _terms(self.first_person)

    @cached_property
    def your_terms(self) -> frozenset[str]:
        return _terms(self.second_person)

    def stem(self, word: str) -> str:
        """What the index's terms for all forms of the word start with; empty if that is too little."""
        if not self.stemmer or _script(word[0]) != self.script:
            return ""
        stem = words.stemmer(self.stemmer).stemWord(word.lower())
        start = commonprefix([words.folded(stem), *words.terms(word), *words.terms(stem)])  # noqa: RUF071
        return start if len(start) >= SHORTEST_STEM else ""


def _terms(listed: str) -> frozenset[str]:
    """Of a pair of characters, only the pair."""
    return frozenset(words.terms(word)[-1] for word in listed.split())


@cache
def _tables() -> dict[str, Language]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return {code: Language(code, **table) for code, table in tables.items()}


def known(locales: Iterable[str]) -> list[Language]:
    codes = dict.fromkeys(locale.partition("-")[0].lower() for locale in locales)
    return [_tables()[code] for code in codes if code != ENGLISH and code in _tables()]


def says(text: str, phrases: str) -> bool:
    """Whether the folded text has one of a table's phrases."""
    return bool(phrases and _pattern(phrases).search(text))


@cache
def _pattern(phrases: str) -> re.Pattern[str]:
    either = "|".join(words.folded(phrases).split(", "))
    return re.compile(either if _script(phrases[0]) in _WIDE else rf"\b(?:{either})\b")


def guess(text: str) -> str:
    """A language's code, by the script and the commonest words; empty if the text does not show it."""
    text = _NOT_PROSE.sub(" ", text[:CHARACTERS_READ])
    found = _WORD.findall(unicodedata.normalize("NFC", text))
    # Past the first word, a capital marks a name, such as Los Angeles.
    plain = {word.lower() for word in found[:1] + [w for w in found[1:] if w == "I" or not w[0].isupper()]}
    english = len(plain & words.ENGLISH_WORDS)
    script = "LATIN" if text.isascii() else _main_script("".join(found), has_english=english > 0)
    folded = set(words.folded(" ".join(plain)).split())
    scores = {code: len(folded & one.common_words) for code, one in _tables().items() if one.script == script}
    best = max(scores, key=scores.__getitem__, default=OTHER)
    if script != "LATIN":
        return best
    accented = sum(not word.isascii() for word in plain)
    if scores[best] > english and scores[best] + bool(accented) >= 2:
        return best
    if accented >= max(2, 2 * english):
        return OTHER
    return ENGLISH if english > scores[best] or english > 1 else ""


def _main_script(letters: str, has_english: bool) -> str:
    """Other scripts borrow Latin names freely, so any one counts unless the text also has English words."""
    scripts = Counter(map(_script, letters))
    latin = scripts.pop("LATIN", 0)
    amount = sum(count * (3 if script in _WIDE else 1) for script, count in scripts.items())
    if amount < 3 or (has_english and amount < latin):
        return "LATIN"
    return "HIRAGANA" if _KANA & scripts.keys() else scripts.most_common(1)[0][0]


def _script(letter: str) -> str:
    name = unicodedata.name(unicodedata.normalize("NFKD", letter)[0], "")
    return name.replace("-", " ").partition(" ")[0]
