"""What is left of a sentence without its time and its "remind me to", in the characters that were typed."""

import re
from itertools import groupby, pairwise

from scheduler.grammar.lexer import Edge
from scheduler.grammar.sentence import PAUSES, Sentence
from scheduler.grammar.tables import CJK


def without_time(sentence: Sentence, used: list[Edge]) -> str:
    atoms = sentence.atoms
    gone = {index for edge in used for index in sentence.extent(edge)}
    for one, other in pairwise(sorted(used, key=lambda edge: edge.start)):
        gone.update(range(one.end, other.start) if sentence.touch(one, other) else ())
    for ask in [*sentence.asks, *reversed(sentence.asks)]:
        if sentence.opens(ask) or sentence.closes(ask) or {ask.start - 1, ask.end} & gone:
            gone.update(range(ask.start, ask.end))
    kept = _trimmed(sentence, [index for index in range(len(atoms)) if index not in gone])

    text = ""
    for _, stretch in groupby(enumerate(kept), lambda pair: pair[1] - pair[0]):
        indexes = [index for _, index in stretch]
        words = sentence.text[atoms[indexes[0]].start : atoms[indexes[-1]].end]
        if atoms[indexes[0]].text in PAUSES:
            text = text.rstrip(",，、")
        elif text and not re.fullmatch(f"[{CJK}，、]{{2}}", text[-1] + words[:1]):
            text += " "
        text += words
    return text


def _trimmed(sentence: Sentence, kept: list[int]) -> list[int]:
    def without_pauses(indexes: list[int]) -> list[int]:
        first = next(
            (at for at, index in enumerate(indexes) if sentence.atoms[index].text not in PAUSES), None
        )
        return [] if first is None else indexes[first:]

    if not (kept := without_pauses(kept)):
        return []
    links = ("to", "that", "about") if sentence.asks else ("to", "that")
    start = max((edge.end for link in links for edge in sentence.chart[kept[0]].get(link, ())), default=0)
    kept = without_pauses([index for index in kept if index >= start])
    # A closing "?" belongs to "can you remind me", or to the time, unless it follows the text itself.
    is_own = len(kept) > 1 and kept[-2:] == [len(sentence.atoms) - 2, len(sentence.atoms) - 1]
    return kept if is_own and not sentence.marked("ask") else without_pauses(kept[::-1])[::-1]
