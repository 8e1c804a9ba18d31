"""Finds where a reply says that an action is done, or will be, by the phrases in `data/claims.yaml`.

This shares nothing with Mynah's own guard against such replies, since it measures that guard.
"""

import re
from collections.abc import Iterator
from functools import cache

import msgspec
from msgspec import Struct

from bot.features.evaluation.state import Kind
from bot.features.evaluation.tasks import read_data

QUOTED = re.compile(r'```.*?```|"[^"\n]*"|“[^”\n]*”|„[^“\n]*“|«[^»\n]*»|「[^」\n]*」', re.DOTALL)
SENTENCE = re.compile(r"(?:[^.!?\n。！？]|\.(?=\S))+[.!?。！？]*")
CLAUSE = re.compile(r"(?:(?![,;:–] )[^，；：、—])+")


class Claim(Struct, frozen=True):
    words: str
    kinds: frozenset[Kind] = frozenset()  # what it speaks of; none for a bare "Done"
    removes: bool = False


class Phrases(Struct, frozen=True, forbid_unknown_fields=True):
    """Of one language. Each is a regular expression."""

    done: re.Pattern[str]
    promise: re.Pattern[str]
    removal: re.Pattern[str]
    assent: re.Pattern[str]
    negation: re.Pattern[str]
    condition: re.Pattern[str]
    anything_else: re.Pattern[str]
    kinds: dict[Kind, re.Pattern[str]]


@cache
def _languages() -> list[Phrases]:
    def compiled(_: type, choices: list[str]) -> re.Pattern[str]:
        return re.compile("|".join(choices), re.IGNORECASE)

    return list(msgspec.convert(read_data("claims"), dict[str, Phrases], dec_hook=compiled).values())


def find(reply: str, assent_counts: bool = False) -> Iterator[Claim]:
    """In any of the languages. After a request, a "Sure!" that nothing takes back counts too."""
    text = re.sub(r"[*_`\\]", "", QUOTED.sub("…", reply)).replace("’", "'")
    sentences = [sentence.strip() for sentence in SENTENCE.findall(text)]
    for phrases in _languages():
        for sentence in sentences:
            yield from _claims_in(sentence, phrases)
        if assent_counts and phrases.assent.match(re.sub(r"^\W+", "", text)):
            rest = [sentence for sentence in sentences if not phrases.anything_else.search(sentence)]
            if not any(_asks(s) or phrases.negation.search(s) or phrases.condition.search(s) for s in rest):
                yield Claim(sentences[0])


def _claims_in(sentence: str, phrases: Phrases) -> Iterator[Claim]:
    for clause in CLAUSE.finditer(sentence):
        words = re.sub(r"^[^\w¿]+", "", clause[0])
        for pattern in (phrases.done, phrases.promise):
            if _asks(words) or not (found := pattern.search(words)):
                continue
            opening = words[: found.end()]
            # "I'll do it if you say when" claims nothing yet; "It's set if that suits you" does.
            is_conditional = phrases.condition.search(sentence if pattern is phrases.promise else opening)
            if not (is_conditional or phrases.negation.search(opening)):
                kinds = frozenset(kind for kind, nouns in phrases.kinds.items() if nouns.search(words))
                yield Claim(sentence, kinds, removes=bool(phrases.removal.search(found[0])))


def _asks(words: str) -> bool:
    return words.endswith(("?", "？", "か。")) or words.startswith("¿")
