"""Chooses a call's `max_tokens`, and a lower one when a server refuses it."""

import re

from agent.models import failures
from agent.models.failures import Failure
from agent.models.tokens import request_tokens
from agent.models.types import Request

SMALLEST = 1024  # a refusal of a bound below this has another cause
_BOUND = re.compile(
    r"max.?(completion|output|new)?.?tokens|(output|completion) tokens|in the (completion|output)"
    r"|for the completion|maximum tokens you requested|tokens per min",
    re.I,
)
_ABOUT_WINDOW = re.compile(r"context|input|prompt|per min", re.I)
_NUMBER = re.compile(r"(?<![\w.-])\d[\d,]{2,9}\d(?![\w-])")


def within_window(request: Request, most_prompt: int, window: int) -> int:
    """Some servers refuse a bound that the window could not hold beside the prompt."""
    if most_prompt < window // 2:
        return window - most_prompt
    return max(window - most_prompt, (window - request_tokens(request)) // 2, SMALLEST // 4)


def lowered(failure: Failure, bound: int) -> tuple[int, bool] | None:
    """If the failure blames the bound: the one to try next, and whether it is the model's own limit."""
    blames_request = failure.kind in (failures.BAD_REQUEST, failures.OVERFLOW)
    if not blames_request or bound <= SMALLEST or not _BOUND.search(failure.detail):
        return None
    numbers = (int(number.replace(",", "")) for number in _NUMBER.findall(failure.detail))
    stated = max((number for number in numbers if SMALLEST <= number < bound), default=0)
    if stated and not _ABOUT_WINDOW.search(failure.detail):
        return stated, True
    return max(bound // 4, SMALLEST), False
