"""Gives each word of a request its role, with a linear-chain conditional random field.

It weighs the model's hidden states at the word, and the spelling of the word and its neighbours.
"""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent.confirming import UNSPACED
from bot.features.small_model.reading import Floats, Reading

ROLES = ("other", "text", "list", "to", "joint")
BUCKETS = 2**16
_LETTER = rf"[^\W{UNSPACED}]"
# A code, an address or a number is one word. So is "don't", but "d'appeler" is two.
WORD = re.compile(
    rf"\b(?:[dlsjn]|qu)['’](?=\w)|{_LETTER}+(?:(?:[-'’./@_]|(?<=\d)[:,](?=\d)){_LETTER}+)*|\S", re.IGNORECASE
)


class Weights(NamedTuple):
    states: Floats
    spelling: Floats
    transitions: Floats


def states_of(reading: Reading) -> Floats:
    """For each word: the state before it, its own, and the one after it."""
    rows = []
    for word in WORD.finditer(reading.text):
        first, last = reading.places[word.start()] + 1, reading.places[word.end() - 1] + 1
        tokens = reading.tokens
        before = tokens[first - 1] if first > 1 else tokens[1:-1].mean(0)
        rows.append(np.concatenate([before, tokens[first : last + 1].mean(0), tokens[last + 1]]))
    return np.array(rows)


def spelling_of(words: Sequence[str], action: str) -> NDArray[np.int64]:
    """For each word, the buckets of its features."""
    plain = ["^", "^", *(re.sub(r"\d+", "0", word.casefold()) for word in words), "$", "$"]
    shapes = ["^", *map(_shape, words), "$"]
    rows = []
    for i in range(len(words)):
        far_before, before, word, after, far_after = plain[i : i + 5]
        shape_before, shape, shape_after = shapes[i : i + 3]
        from_start, from_end = str(min(i, 8)), str(min(len(words) - i, 6))
        features = (
            *(word, word[:4], word[-3:], before, before[:4], after, after[:4], far_before, far_after),
            *(f"{before} {word}", f"{word} {after}", shape, shape_before + shape, shape + shape_after),
            *(action + part for part in ("", word, before, after, from_start, from_end)),
        )
        rows.append([zlib.crc32(f"{n} {feature}".encode()) % BUCKETS for n, feature in enumerate(features)])
    return np.array(rows)


def marginals(weights: Weights, states: Floats, spelling: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """The probability of each role at each word, and the expected count of each transition."""
    scores = states @ weights.states + weights.spelling[spelling].sum(1)
    emitted = np.exp(scores - scores.max(1, keepdims=True))
    moves = np.exp(weights.transitions)
    forward, backward = emitted.copy(), np.ones_like(emitted)
    for i in range(1, len(emitted)):
        forward[i] *= forward[i - 1] @ moves
        forward[i] /= forward[i].sum()
        backward[-i - 1] = moves @ (emitted[-i] * backward[-i])
        backward[-i - 1] /= backward[-i - 1].sum()
    roles = forward * backward
    pairs = forward[:-1, :, None] * moves * (emitted * backward)[1:, None, :]
    return roles / roles.sum(1, keepdims=True), (pairs / pairs.sum((1, 2), keepdims=True)).sum(0)


def _shape(word: str) -> str:
    """Its script, case and length."""
    return f"{unicodedata.name(word[0], '?').split()[0]}{word[0].isupper()}{min(len(word), 5)}"
