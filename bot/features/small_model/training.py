"""Trains the head on the model-written sentences in `examples/`: python -m bot.features.small_model.training

Each sentence stands below its action, with its [text], {list} and <recipient> marked.
"""

import asyncio
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from msgspec import Struct

from agent.models.local.chat import GRANITE, EmbeddedModel
from bot.features.small_model import head, roles
from bot.features.small_model.head import ACTIONS
from bot.features.small_model.reading import Floats, Reading, read
from bot.features.small_model.roles import ROLES

EXAMPLES = Path(__file__).with_name("examples")
MARKS = {"[": "text", "{": "list", "<": "to", "⟦": "joint"}
STEPS, RATE, DECAY = 400, 0.03, 0.02
EPOCHS, STATE_RATE, SPELLING_RATE = 24, 1, 0.04
SWAPPED, HIDDEN = 0.5, 0.15
JOINED = (
    "set_reminder",
    "cancel_reminder",
    "add_to_list",
    "remove_from_list",
    "remember_fact",
    "send_message",
)


class Example(Struct, frozen=True):
    language: str
    action: str
    text: str
    roles: list[str]  # for each character


class Word(Struct, frozen=True):
    text: str
    role: str
    states: Floats


class Marked(Struct, frozen=True):
    example: Example
    words: list[Word]

    @property
    def kind(self) -> tuple[str, str]:
        """The texts of one kind can stand in for each other."""
        action = self.example.action
        return self.example.language, "list" if action.endswith("_list") else action

    def runs(self) -> list[tuple[str, list[Word]]]:
        return [(role, list(run)) for role, run in groupby(self.words, lambda word: word.role)]


def examples() -> Iterator[Example]:
    for path in sorted(EXAMPLES.glob("*.txt")):
        sections = (part.splitlines() for part in re.split(r"(?m)^# ", path.read_text("utf-8"))[1:])
        lines = {action: sentences for action, *sentences in sections}
        joints = lines.pop("join", [])
        for action, sentences in lines.items():
            yield from (_unmarked(path.stem, action, sentence) for sentence in sentences)
        chance = random.Random(path.name)
        for _ in range(4 * len(joints)):
            one, other = (chance.choice(lines[action]) for action in chance.sample(JOINED, 2))
            joined = f"{one.rstrip('.?!。')}⟦{chance.choice(joints)}⟧{other[0].lower()}{other[1:]}"
            yield _unmarked(path.stem, "several", joined)


def _unmarked(language: str, action: str, sentence: str) -> Example:
    text, roles, role = "", [], "other"
    for character in sentence:
        if character in "[]{}<>⟦⟧":
            role = MARKS.get(character, "other")
        else:
            text += character
            roles.append(role)
    return Example(language, action, text, roles)


def train(taught: Sequence[Example], readings: Sequence[Reading]) -> dict[str, Floats]:
    marked = [
        Marked(example, _words(example, reading))
        for example, reading in zip(taught, readings, strict=True)
        if example.action in (*head.TOOLS, "several") and example.action != "calculate"
    ]
    weights = _fit_roles(marked)
    actions = [ACTIONS.index(example.action) for example in taught]
    return weights._asdict() | {
        "spelling": weights.spelling.round(2).astype(np.float16),  # a small file
        "actions": _fit_actions(np.array([reading.whole for reading in readings]), actions),
    }


def _words(example: Example, reading: Reading) -> list[Word]:
    found = zip(roles.WORD.finditer(example.text), roles.states_of(reading), strict=True)
    return [Word(word[0], example.roles[word.start()], states) for word, states in found]


def _fit_actions(states: Floats, labels: list[int]) -> Floats:
    """Multinomial logistic regression, by gradient descent with momentum."""
    mean, spread = states.mean(0), states.std(0)
    inputs = head.with_bias((states - mean) / spread)
    wanted = np.eye(len(ACTIONS), dtype=np.float32)[labels]
    weights = velocity = np.zeros((inputs.shape[1], len(ACTIONS)), np.float32)
    for _ in range(STEPS):
        errors = head.softmax(inputs @ weights) - wanted
        velocity = 0.9 * velocity - RATE * (inputs.T @ errors / len(inputs) + DECAY * weights)
        weights = weights + velocity
    return _for_raw_states(weights, mean, spread)


def _fit_roles(marked: list[Marked]) -> roles.Weights:
    """By stochastic gradient descent. Words and states are hidden at random, so that neither is relied on."""
    every = np.array([word.states for one in marked for word in one.words])
    mean, spread = every.mean(0), every.std(0) * every.shape[1] ** 0.5
    sizes = (every.shape[1] + 1, roles.BUCKETS, len(ROLES))
    weights = roles.Weights(*(np.zeros((size, len(ROLES)), np.float32) for size in sizes))
    chance = random.Random(0)
    texts: dict[tuple[str, str], list[list[Word]]] = defaultdict(list)
    for one in marked:
        texts[one.kind] += [run for role, run in one.runs() if role == "text"]
    for epoch in range(EPOCHS):
        rate = 1 - epoch / EPOCHS
        for one in chance.sample(marked, len(marked)):
            words = one.words
            if one.example.action != "several" and chance.random() < SWAPPED:  # into another's text
                runs = (chance.choice(texts[one.kind]) if role == "text" else run for role, run in one.runs())
                words = [word for run in runs for word in run]
            shown = [_unknown(word.text, chance) if chance.random() < HIDDEN else word.text for word in words]
            spelling = roles.spelling_of(shown, one.example.action)
            states = (np.array([word.states for word in words]) - mean) / spread
            states = np.pad(states * (chance.random() > HIDDEN), ((0, 0), (0, 1)))
            errors, moves = roles.marginals(weights, states, spelling)
            wanted = [ROLES.index(word.role) for word in words]
            errors[range(len(words)), wanted] -= 1
            np.subtract.at(moves, (wanted[:-1], wanted[1:]), 1)
            weights.states[:] -= STATE_RATE * rate * states.T @ errors
            np.subtract.at(weights.spelling, spelling, SPELLING_RATE * rate * errors[:, None])
            weights.transitions[:] -= SPELLING_RATE * rate * moves
    return weights._replace(states=_for_raw_states(weights.states, mean, spread))


def _unknown(word: str, chance: random.Random) -> str:
    """Another word of the same shape."""
    if not word.isalpha():
        return word
    if "一" <= word <= "鿿":
        return chr(0x4E00 + chance.randrange(5000))
    return word[0] + "".join(chance.choices("qxzj", k=len(word) - 1))


def _for_raw_states(weights: Floats, mean: Floats, spread: Floats) -> Floats:
    scaled = weights[:-1] / spread[:, None]
    return np.vstack([scaled, weights[-1] - mean @ scaled])


async def main() -> None:
    taught = list(examples())
    model = EmbeddedModel(GRANITE)
    try:
        await model.start(print)
        assert model.served
        readings = [await read(model.served, example.text) for example in taught]
    finally:
        await model.close()
    weights = train(taught, [reading for reading in readings if reading])
    np.savez_compressed(head.WEIGHTS, allow_pickle=False, **weights)


if __name__ == "__main__":
    asyncio.run(main())
