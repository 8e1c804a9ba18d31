"""What a provider's error means, and what to do about each kind."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec
from msgspec import Struct


class Kind(Struct, frozen=True):
    name: str
    sentence: str
    attempts: int = 1  # calls to one model, when there is no other left to try
    cool_down: float = 0  # seconds for which the next model in the chain is preferred


# fmt: off
RATE_LIMIT = Kind("rate limit", "The provider of {model} is limiting requests.",
                  attempts=5, cool_down=30)
QUOTA = Kind("quota", "The account for {model} is out of credit or over its quota.", cool_down=600)
AUTH = Kind("auth", "The provider of {model} refused the API key, or its access to that model.",
            cool_down=600)
OVERLOAD = Kind("overload", "The provider of {model} is overloaded or down.",
                attempts=5, cool_down=30)
UNREACHABLE = Kind("unreachable", "The server of {model} cannot be reached ({detail}).",
                   attempts=5, cool_down=30)
TIMEOUT = Kind("timeout", "The model {model} took too long to answer.", attempts=2, cool_down=60)
BROKEN = Kind("broken stream", "The reply from {model} kept breaking off, or was garbled.",
              attempts=5, cool_down=30)
NOT_FOUND = Kind("not found", "The server does not know the model {model} or that address ({detail}).",
                 cool_down=60)
EMPTY = Kind("empty", "The model {model} gave an empty reply; try again, or put it differently.", attempts=3)
TRUNCATED = Kind("truncated", "The model {model} reached its output limit before it finished {detail}.",
                 attempts=2)
# fmt: on
ENDLESS = Kind("endless", "I cut off the reply from {model}, which had more than {detail}.")
REFUSED = Kind("refused", "The provider of {model} blocked the reply with its content filter.")
OVERFLOW = Kind("overflow", "The conversation is too long for the context window of {model}.")
BAD_REQUEST = Kind("bad request", "The provider of {model} rejected the request ({detail}).")
OUTAGES = (RATE_LIMIT, QUOTA, OVERLOAD, UNREACHABLE, TIMEOUT)  # they pass without a change to the request

_OVERFLOW = re.compile(
    r"context.length.exceeded|maximum (context|prompt) length|(prompt|input) is too long|exceed.context.size"
    r"|exceeds? the (maximum number of tokens|(available |model's )?context)|context.window.exceed"
    r"|reduce the length of the messages|context (length|size) (of only|has been exceeded)"
    r"|exceeded model token limit|range of input length|request.too.large",
    re.I,
)
_QUOTA = re.compile(
    r"insufficient.(quota|balance|credit|funds)|credit balance|out of credit|billing.(hard|error)"
    r"|budget.{0,20}(exceeded|exhausted|reached|limit)|(exceeded|over|out of).{0,20}budget"
    r"|(key|spend|spending|usage|monthly|daily) limit",
    re.I,
)
_WINDOW = re.compile(
    r'(?:maximum (?:context|prompt) length is|"n_ctx":|tokens >|tokens allowed \(|context length of only'
    r"|model token limit:) ?(\d[\d,]{0,12}\d)"
)
# An error inside a stream has no status of its own.
_STATUS_OF = {"rate_limit": 429, "authentication": 401, "permission": 403, "not_found": 404, "invalid_": 400}


class Failure(Exception):
    """One call to one model went wrong."""

    def __init__(self, kind: Kind, detail: str = "", *, wait: float | None = None, window: int = 0) -> None:
        super().__init__(kind.name)
        self.kind = kind
        self.detail = detail
        self.wait = wait  # as the provider asked
        self.window = window  # as an overflow error stated it
        self.status = 0  # of an error that the provider itself gave
        self.is_outage = kind in OUTAGES

    def sentence(self, model: str) -> str:
        return self.kind.sentence.format(model=model, detail=self.detail[:200].rstrip("."))


class Incident(Struct, frozen=True):
    """A failure, for health checks. It holds nobody's words."""

    time: float
    model: str
    kind: str


def classify(status: int, body: bytes, headers: Mapping[str, str] | None = None) -> Failure:
    error = _error_in(body)
    if status == 200:
        status = _status_in(error)
    failure = _failure(status, body.decode(errors="replace"), error, headers)
    failure.status = status
    return failure


def _failure(status: int, text: str, error: dict[str, Any], headers: Mapping[str, str] | None) -> Failure:
    message = error.get("message") or error.get("detail") or (text if "<" not in text else "")
    detail = " ".join(str(message).split()) or f"HTTP {status}"
    if status == 402 or (status in (400, 403, 429) and _QUOTA.search(text)):
        return Failure(QUOTA, detail)
    if status == 429:
        return Failure(RATE_LIMIT, detail, wait=_wait(headers or {}))
    if status == 413 or _OVERFLOW.search(text):
        stated = _WINDOW.search(text)
        return Failure(OVERFLOW, detail, window=int(stated[1].replace(",", "")) if stated else 0)
    if status in (401, 403) or re.search("api.key.(not valid|invalid)", text, re.I):
        return Failure(AUTH, detail)
    if status in (404, 405) or 300 <= status < 400:
        return Failure(NOT_FOUND, detail)
    if status >= 500 or status in (408, 409):
        return Failure(OVERLOAD, detail, wait=_wait(headers or {}))
    return Failure(BAD_REQUEST, detail)


def _error_in(body: bytes) -> dict[str, Any]:
    try:
        found = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return {}
    if isinstance(found, list) and found:
        found = found[0]
    if isinstance(found, dict):
        found = found.get("error") or found
    return found if isinstance(found, dict) else {"message": found}


def _status_in(error: dict[str, Any]) -> int:
    if isinstance(code := error.get("code"), int) and 400 <= code < 600:
        return code
    names = f"{error.get('type')} {code}"
    if _QUOTA.search(names):
        return 402
    return next((status for word, status in _STATUS_OF.items() if word in names), 500)


def _wait(headers: Mapping[str, str]) -> float | None:
    try:
        if milliseconds := headers.get("retry-after-ms"):
            return max(0.0, float(milliseconds) / 1000)
        after = headers["retry-after"]
        seconds = parsedate_to_datetime(after).timestamp() - time.time() if ":" in after else float(after)
        return max(0.0, seconds)
    except (KeyError, ValueError, OverflowError):
        return None
