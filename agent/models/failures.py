"""What a provider's error means, and what to do about each kind."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec
from msgspec import Struct

from agent.models.surrogates import mended
from i18n import english
from memory.lazy import lazy_pattern


class Kind(Struct, frozen=True):
    name: str
    sentence: str
    attempts: int = 1  # calls to one model, when there is no other left to try
    cool_down: float = 0  # seconds for which the next model in the chain is preferred


RATE_LIMIT = Kind(
    "rate limit", english("The provider of {model} is limiting requests."), attempts=5, cool_down=30
)
QUOTA = Kind("quota", english("The account for {model} is out of credit or over its quota."), cool_down=600)
DAILY_QUOTA = Kind(
    "quota", english("The account for {model} has used up its quota for the day."), cool_down=600
)
REGION = Kind(
    "region",
    english("The provider of {model} does not serve this country or region ({detail})."),
    cool_down=600,
)
AUTH = Kind(
    "auth",
    english("The provider of {model} refused the API key, or its access to that model."),
    cool_down=600,
)
OVERLOAD = Kind(
    "overload", english("The provider of {model} is overloaded or down ({detail})."), attempts=5, cool_down=30
)
UNREACHABLE = Kind(
    "unreachable", english("The server of {model} cannot be reached ({detail})."), attempts=5, cool_down=30
)
TIMEOUT = Kind("timeout", english("The model {model} took too long to answer."), attempts=2, cool_down=60)
BROKEN = Kind(
    "broken stream",
    english("The reply from {model} kept breaking off, or was garbled."),
    attempts=5,
    cool_down=30,
)
NOT_FOUND = Kind(
    "not found",
    english("The server does not know the model {model} or that address ({detail})."),
    cool_down=60,
)
EMPTY = Kind(
    "empty", english("The model {model} gave an empty reply; try again, or put it differently."), attempts=3
)
TRUNCATED = Kind(
    "truncated",
    english("The model {model} reached its output limit before it finished {detail}."),
    attempts=2,
)
BAD_CALL = Kind(
    "bad call", english("The model {model} kept writing tool calls that could not be read."), attempts=3
)
ENDLESS = Kind("endless", english("I cut off the reply from {model}, which had more than {detail}."))
REFUSED = Kind("refused", english("The provider of {model} blocked the reply with its content filter."))
FILTERED = Kind(
    "refused", english("The content filter of {model}'s provider blocked the request ({detail}).")
)
FORBIDDEN = Kind("forbidden", english("The provider of {model} did not allow the request ({detail})."))
OVERFLOW = Kind("overflow", english("The conversation is too long for the context window of {model}."))
BAD_REQUEST = Kind("bad request", english("The provider of {model} rejected the request ({detail})."))
OUTAGES = (RATE_LIMIT, QUOTA, DAILY_QUOTA, OVERLOAD, UNREACHABLE, TIMEOUT)  # the same request may work later
REJECTIONS = (REFUSED, FILTERED, FORBIDDEN, OVERFLOW, BAD_REQUEST)  # what the request holds may be the cause

_OVERFLOW = lazy_pattern(
    r"context.length.exceeded|maximum (context|prompt) length|(prompt|input) is too long|exceed.context.size"
    r"|exceeds? the (maximum number of tokens|(available |model's )?context)|context.window.exceed"
    r"|reduce the length of the messages|context (length|size) (of only|has been exceeded)"
    r"|exceeded model token limit|range of input length|request.too.large|(prompt|input) exceeds max",
    re.I,
)
_FILTER = lazy_pattern(
    r"content.?(filter|policy|management policy|exists risk|moderation)|data.?inspection|requires moderation"
    r"|inappropriate content|(was|been|is) flagged|prohibited.content|usage (polic|guidelines)|high risk"
    r"|safety (system|check|filter)|sensitive.(content|words|information)|new_sensitive|敏感|不安全|违规",
    re.I,
)
_BAD_CALL = lazy_pattern(
    r"tool_use_failed|output_parse_failed|malformed.function.call|pars\w+ tool.call", re.I
)
_REGION = lazy_pattern(
    r"unsupported.(country|region)|(location|country|region|territory).{0,24}not (supported|available)"
    r"|not (available|supported|allowed).{0,24}(country|region|location|territor)",
    re.I,
)
_KEY = lazy_pattern(r"\bkey|api.?key|\btoken\b|credential|auth(enticat|ori[sz])|permission|access to", re.I)
_DAILY = lazy_pattern(r"per.?day", re.I)
_RETRY_DELAY = lazy_pattern(r'"retryDelay":"(\d{1,9}(?:\.\d+)?)s"')
_QUOTA = lazy_pattern(
    r"insufficient.(quota|balance|credit|funds)|credit balance|out of credit|billing.(hard|error)"
    r"|budget.{0,20}(exceeded|exhausted|reached|limit)|(exceeded|over|out of).{0,20}budget"
    r"|(key|spend|spending|usage|monthly|daily) limit",
    re.I,
)
_WINDOW = lazy_pattern(
    r'(?:maximum (?:context|prompt) length is|"n_ctx":|tokens >|tokens allowed \(|context length of only'
    r"|model token limit:) ?(\d[\d,]{0,12}\d)"
)
# An error inside a stream has no status of its own.
_STATUS_OF = {"rate_limit": 429, "authentication": 401, "permission": 403, "not_found": 404, "invalid_": 400}
_QUOTATIONS = ("flagged_input", "failed_generation")  # of the chat, whose words must not pass for the cause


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

    @property
    def is_unexplained(self) -> bool:
        """It usually passes, but some servers also answer so to a history that they cannot take."""
        return self.kind is EMPTY or (self.kind is OVERLOAD and self.status == 500)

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
    metadata = error.get("metadata")
    upstream = metadata.get("raw") if isinstance(metadata, dict) else None  # OpenRouter's, with the cause
    if upstream:
        upstream = _error_in(
            upstream.encode() if isinstance(upstream, str) else msgspec.json.encode(upstream)
        )
    text = msgspec.json.encode([upstream, _without_quotations(error)]).decode()
    said = (part.get(key) for part in (upstream or {}, error) for key in ("message", "detail"))
    detail = " ".join(str(next(filter(None, said), "")).split())
    if detail.startswith("<"):  # a page, from something in front of the provider
        text = detail = ""
    failure = Failure(_kind(status, text), detail or f"HTTP {status}")
    failure.status = status
    if failure.kind is OVERFLOW and (stated := _WINDOW.search(text)):
        failure.window = int(stated[1].replace(",", ""))
    if failure.kind in (RATE_LIMIT, OVERLOAD):
        delay = _RETRY_DELAY.search(text)
        failure.wait = float(delay[1]) if delay else _wait(headers or {})
    elif failure.kind is DAILY_QUOTA:  # Gemini's delay is that of its minute even then
        failure.wait = _wait(headers or {})
    return failure


def _kind(status: int, text: str) -> Kind:
    if status == 402 or (status in (400, 403, 429) and _QUOTA.search(text)):
        return QUOTA
    if status == 429 and "request too large" not in text.lower():  # that one alone passes a minute's limit
        return DAILY_QUOTA if _DAILY.search(text) else RATE_LIMIT
    if status == 413 or _OVERFLOW.search(text):
        return OVERFLOW
    if status == 401 or re.search("api.key.(not valid|invalid)", text, re.I):
        return AUTH
    if _BAD_CALL.search(text):
        return BAD_CALL
    if status in (400, 403, 451) and _REGION.search(text):
        return REGION
    if status <= 500 and _FILTER.search(text):
        return FILTERED
    if status == 403:
        return AUTH if _KEY.search(text) else FORBIDDEN
    if status in (404, 405) or 300 <= status < 400:
        return NOT_FOUND
    return OVERLOAD if status >= 500 or status in (408, 409) else BAD_REQUEST


def _error_in(body: bytes) -> dict[str, Any]:
    try:
        found = msgspec.json.decode(mended(body))
        if isinstance(found, list) and found:
            found = found[0]
        if isinstance(found, dict):
            found = found.get("error") or found
        msgspec.json.encode([[[found]]])  # it is not too deep to be written again
    except (ValueError, RecursionError):
        found = body.decode(errors="replace")
    return found if isinstance(found, dict) else {"message": found}


def _without_quotations(error: dict[str, Any]) -> dict[str, Any]:
    metadata = error.get("metadata")
    flat = error | {"metadata": None} | metadata if isinstance(metadata, dict) else error
    return {key: value for key, value in flat.items() if key not in _QUOTATIONS}


def _status_in(error: dict[str, Any]) -> int:
    if isinstance(code := error.get("code"), int) and 400 <= code < 600:
        return code
    names = f"{error.get('type')} {code} {_without_quotations(error).get('error_type')}"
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
