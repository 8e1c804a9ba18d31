"""Has the model read a message, and keeps its hidden states. It writes nothing here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agent.models.local.children import ModelServer

Floats = NDArray[np.float32]
LONGEST = 160  # tokens of a message
# A token sees only those before it, so the message is read twice: the second time, each word knows the rest.
# The head was trained on this very prompt.
OPENING = "<|start_of_role|>user<|end_of_role|>Message:\n"
BETWEEN = "\nAgain:\n"
CLOSING = (
    "\nWhat does this message ask the assistant to do? Answer with one English verb.<|end_of_text|>\n"
    "<|start_of_role|>assistant<|end_of_role|>"
)


@dataclass
class Reading:
    text: str
    places: list[int]  # for each character, its token
    whole: Floats  # of the message
    tokens: Floats  # a row for each token, and one more at each end


def may_fit(text: str) -> bool:
    return 0 < len(text) <= 10 * LONGEST


async def read(server: ModelServer, text: str) -> Reading | None:
    """`None` if the text is too long."""
    # The sender's words are tokenized apart, so that none of them is taken for the prompt's markup.
    found = await server.post("/tokenize", content=f" {text}", parse_special=False, with_pieces=True)
    ids = [token["id"] for token in found["tokens"]]
    if len(ids) > LONGEST:
        return None
    opening, between, closing = [
        (await server.post("/tokenize", content=part))["tokens"] for part in (OPENING, BETWEEN, CLOSING)
    ]
    answer = await server.post("/embedding", content=[*opening, *ids, *between, *ids, *closing])
    states = np.array(answer[0]["embedding"][-len(ids) - len(closing) - 1 :], np.float32)
    again, after = states[1 : len(ids) + 1], states[len(ids) + 1 :]
    whole = np.concatenate([after[-1], after.mean(0), again.mean(0)])
    tokens = states[: len(ids) + 2]
    return Reading(text, _places(text, [token["piece"] for token in found["tokens"]]), whole, tokens)


def _places(text: str, pieces: list[str | list[int]]) -> list[int]:
    """A piece that is only a part of a character comes as bytes."""
    ends = np.cumsum([len(piece.encode() if isinstance(piece, str) else piece) for piece in pieces])
    last_bytes = np.cumsum([len(character.encode()) for character in text])  # the space before it is byte 0
    return [int(place) for place in np.searchsorted(ends, last_bytes, side="right")]
