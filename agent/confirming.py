"""Decides whether tools' own confirmations answer a message, so that the model need not be asked again."""

import re
from collections.abc import Iterable, Sequence

from agent.tools.arguments import decoded
from memory.lazy import lazy_pattern
from memory.transcripts import Entry

# Scripts without spaces are compared character by character, and two of those count as a word.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
WORD = lazy_pattern(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
SENTENCE_END = lazy_pattern(r"(?<=[^\W\d]{3})\.\s+|[!?;\n。！？；]+")
STEM = 4  # letters that must agree, as a model may inflect a word when it copies it
# How many words in a row may be missing from the calls: "could you please remind me to", "on the list".
OPENING, ELSEWHERE, OWN_SENTENCE = 8, 4, 2


def latest(turn: Sequence[Entry]) -> list[Entry]:
    """The confirmations among the results of the turn's last step."""
    step = max((i for i, entry in enumerate(turn) if entry.role == "assistant"), default=len(turn))
    return [entry for entry in turn[step + 1 :] if entry.detail.confirms]


def says_it_all(turn: Sequence[Entry], small_model: bool) -> bool:
    """Whether the turn so far is one message and one step that did all that it asked.

    A small model is not asked again after any step that only confirmed: it would add nothing true.
    """
    if small_model:
        asking = next(entry for entry in reversed(turn) if entry.role == "assistant")
        return turn[-1].role == "tool" and len(latest(turn)) == len(asking.detail.tool_calls)
    request, asking, *results = turn
    if not all(entry.detail.confirms for entry in results):
        return False
    if any(call.name == "use_tool" for call in asking.detail.tool_calls):  # found for some longer work
        return False
    calls = (f"{call.name} {decoded(call.arguments)}" for call in asking.detail.tool_calls)
    return is_covered(request.text, [asking.text, *calls, *(entry.text for entry in results)])


def is_covered(request: str, calls: Iterable[str]) -> bool:
    """Whether no clause of `request` is missing from `calls`, the texts of the calls and their results.

    When in doubt it is false, which costs only a model call.
    """
    taken = {word for text in calls for word in _stems(text)}
    if taken.isdisjoint(_stems(request)):  # such as "yes", which may stand for any plan
        return False
    for sentence in SENTENCE_END.split(request):
        marks = "".join("|" if word in taken else _width(word) for word in _stems(sentence))
        first, *later = (len(gap) / 2 for gap in marks.split("|"))
        if first > (OPENING if later else OWN_SENTENCE) or max(later, default=0) > ELSEWHERE:
            return False
    return True


def _stems(text: str) -> list[str]:
    return [word[:STEM] for word in WORD.findall(text.casefold())]


def _width(word: str) -> str:
    return "." if re.match(f"[{UNSPACED}]", word) else ".."
