"""How one model at one server departs from its protocol: known by its name, or learned from an error."""

import re
from collections.abc import Set

from msgspec.structs import replace

from agent.models import failures
from agent.models.failures import Failure
from agent.models.providers import OPENAI_REASONING, Endpoint

COMPLETION_TOKENS = "max_completion_tokens"  # in place of `max_tokens`
ALTERNATES = "alternates"  # it refuses two messages in a row from one side
ALWAYS_THINKS = "always thinks"
BINDS_THINKING = "binds thinking"  # see `binding`
OPENS_IN_THOUGHT = "opens in thought"  # its chat template writes the opening tag itself
OTHER_ROUTE = "other route"  # Bedrock serves each model at just one of /v1 and /openai/v1
# Chat Completions refuses its tools while it reasons. Responses is tried, and failing that, no reasoning.
NEEDS_RESPONSES = "needs responses"
NO_RESPONSES = "no responses"
# A request works without these fields. The name of one is the quirk of refusing it.
OPTIONAL_FIELDS = frozenset({"include", "stream_options", "prompt_cache_key", "cache_control"})

_BY_NAME = {
    COMPLETION_TOKENS: OPENAI_REASONING,
    ALWAYS_THINKS: re.compile(r"claude-(fable|mythos|[a-z]+-(5[-.][5-9]|[6-9])\b)"),
    BINDS_THINKING: re.compile(r"claude-(fable|mythos|[a-z]+-[5-9]\b)"),
    "include": re.compile(r"(^|/)(gpt-[34]|chatgpt-)"),  # they have no reasoning to include
}
_BY_ERROR = {
    COMPLETION_TOKENS: r"use.{0,3}max_completion_tokens",
    ALTERNATES: r"must alternate|(successive|consecutive) (user|assistant)",
    BINDS_THINKING: r"bound to a different conversation",
    NEEDS_RESPONSES: r"(use|only supported in).{0,12}\bv1/responses|(use|only).{0,24}responses api"
    r"|tools with reasoning_effort are not supported",
    OTHER_ROUTE: r"supported on this route",
    "include": r"encrypted content is not supported|['\"`]include['\"`\[]|reasoning\.encrypted_content",
    "stream_options": r"stream_options",
    "prompt_cache_key": r"prompt_cache_key",
    "cache_control": r"cache_control",
}


def by_name(endpoint: Endpoint) -> set[str]:
    return {quirk for quirk, names in _BY_NAME.items() if names.search(endpoint.name)}


def shown_by(failure: Failure, endpoint: Endpoint) -> set[str]:
    if not _blames_request(failure):
        return set()
    shown = {quirk for quirk, words in _BY_ERROR.items() if re.search(words, failure.detail, re.I)}
    if endpoint.choice.protocol and NEEDS_RESPONSES in shown:  # the operator's choice stands
        shown.add(NO_RESPONSES)
    return shown


def responses_failed(failure: Failure, on_trial: Set[str]) -> bool:
    """A gateway may pass on the advice to use Responses, and not offer it."""
    return NEEDS_RESPONSES in on_trial and NO_RESPONSES not in on_trial and _blames_request(failure)


def _blames_request(failure: Failure) -> bool:
    kinds = (failures.BAD_REQUEST, failures.NOT_FOUND, failures.FORBIDDEN, failures.AUTH)
    return failure.kind in kinds or failure.status in (500, 501)


def adapted(endpoint: Endpoint, known: Set[str]) -> Endpoint:
    if NEEDS_RESPONSES in known and NO_RESPONSES not in known and endpoint.protocol == "chat":
        endpoint = replace(endpoint, protocol="responses")
    if OTHER_ROUTE in known:
        root = endpoint.url.removesuffix("/v1")
        root = root.removesuffix("/openai") if root.endswith("/openai") else f"{root}/openai"
        endpoint = replace(endpoint, url=f"{root}/v1")
    return endpoint
