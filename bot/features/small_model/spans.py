"""Cuts a call's arguments out of the message, by the roles that the head gave its words."""

import re
from itertools import groupby

from msgspec import Struct

from bot.features.small_model.head import Judgement
from bot.features.small_model.roles import ROLES, WORD

# These part items whatever the head says. Those of Chinese and Japanese also occur inside words.
SEPARATOR = re.compile(
    r"(?<!\d),|,(?!\d)|[;、，；\n]|\s(?:and|&|und|y|e|et|и)\s|(?<=\w\w)和(?=\w)"
    r"|(?<=[一-鿿ァ-ー])と(?=[一-鿿ァ-ー])"
)
QUOTED = re.compile(r'"([^"]+)"|[“„]([^“”]+)[“”]|«([^»]+)»|「([^」]+)」')
EDGES = " \n\t,;:.–—，；：、。"
QUOTES = ('""', "''", "“”", "„“", "«»", "「」")
LEAST_JOINT = 0.1
GENEROUS = 0.2  # a word too many does less harm to a text than a word too few


class Word(Struct, frozen=True):
    start: int
    end: int
    chances: dict[str, float]


class Spans:
    def __init__(self, judgement: Judgement, action: str) -> None:
        self.said = judgement.reading.text
        found = zip(WORD.finditer(self.said), judgement.roles_for(action).tolist(), strict=True)
        self._words = [Word(*word.span(), dict(zip(ROLES, row, strict=True))) for word, row in found]

    def best(self, role: str, least: float = 0.5) -> str:
        """The one stretch that most likely has this role, of words whose chance is `least` on average."""
        top, span, total, start = 0.0, (0, 0), 0.0, 0
        for word in self._words:
            if total <= 0:
                total, start = 0, word.start
            total += word.chances[role] - least
            if total > top:
                top, span = total, (start, word.end)
        return _trimmed(self.said[slice(*span)])

    def items(self) -> list[str]:
        quoted = ["".join(found) for found in QUOTED.findall(self.said)]
        items: list[str] = []
        for is_item, group in groupby(self._words, lambda word: word.chances["text"] > 0.4):
            words = list(group)
            if is_item:
                text = _trimmed(self.said[words[0].start : words[-1].end])
                whole = [one for one in quoted if text in one]
                items += whole[:1] or map(_trimmed, SEPARATOR.split(f" {text} "))
        items = items or [self.best("text", GENEROUS / 2)]
        return [item for item in dict.fromkeys(items) if re.search(r"\w", item)]

    def halves(self, tries: int) -> list[tuple[str, str]]:
        """The likeliest ways to part two requests."""
        likely = [word for word in self._words[1:-1] if word.chances["joint"] >= LEAST_JOINT]
        joints = sorted(likely, key=lambda word: -word.chances["joint"])[:tries]
        return [(self.said[: word.start].strip(EDGES), self.said[word.end :].strip(EDGES)) for word in joints]


def _trimmed(text: str) -> str:
    text = text.strip(EDGES)
    for pair in QUOTES:
        opening, closing = pair[0], pair[1]
        inner = text.removeprefix(opening).removesuffix(closing)
        if opening not in inner and closing not in inner:
            text = inner
    return text.strip(EDGES)
