"""An output layer on the model's hidden states, which chooses an action and marks the words for it."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from bot.features.small_model import roles
from bot.features.small_model.reading import Floats, Reading

WEIGHTS = Path(__file__).with_name("head.npz")
TOOLS = (
    *("set_reminder", "change_reminder", "cancel_reminder", "finish_reminder", "list_reminders"),
    *("add_to_list", "remove_from_list", "show_list", "remember_fact", "forget_fact"),
    *("send_message", "calculate", "write_file", "send_file", "share_fact"),
)
# "unclear" is what no one tool does: an exception, a correction, or asking not to do something.
ACTIONS = (*TOOLS, "recall", "talk", "unable", "several", "unclear")


@dataclass
class Judgement:
    reading: Reading
    actions: dict[str, float]  # the probability of each

    @property
    def action(self) -> str:
        return max(self.actions, key=self.actions.__getitem__)

    def roles_for(self, action: str) -> Floats:
        """The probability of each role, for each word."""
        stored = _weights()
        weights = roles.Weights(*(stored[name] for name in roles.Weights._fields))
        spelling = roles.spelling_of(roles.WORD.findall(self.reading.text), action)
        return roles.marginals(weights, with_bias(roles.states_of(self.reading)), spelling)[0]


def judge(reading: Reading) -> Judgement:
    chances = softmax(with_bias(reading.whole[None]) @ _weights()["actions"])[0]
    return Judgement(reading, dict(zip(ACTIONS, chances.tolist(), strict=True)))


def with_bias(states: Floats) -> Floats:
    return np.hstack([states, np.ones((len(states), 1), np.float32)])


def softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(1, keepdims=True))
    return np.asarray(powers / powers.sum(1, keepdims=True))


@cache
def _weights() -> dict[str, Floats]:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}
