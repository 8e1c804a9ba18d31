"""Requests to a model and what comes back, the same for every provider."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from memory.errors import Outage
from memory.transcripts import ToolCall


class Message(Struct, frozen=True):
    role: Literal["user", "assistant", "tool"]
    text: str
    images: Sequence[Path] = ()
    tool_calls: Sequence[ToolCall] = ()
    tool_call_id: str = ""
    opaque: dict[str, Any] | None = None  # what the provider wants back unchanged


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class Request(Struct, frozen=True, kw_only=True):
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    forbid_tools: bool = False  # keep the tool list, for the cache, but demand an answer in words
    model: str = ""  # instead of the first of the configured chain
    effort: str = ""
    max_tokens: int | None = None
    cache_key: str = ""

    @property
    def has_images(self) -> bool:
        return any(message.images for message in self.messages)


class Choice(Struct, frozen=True):
    model: str
    by: int  # the scope of an account


class Spender(Struct, frozen=True, kw_only=True):
    """Whose budgets a call is checked against and counted in."""

    purpose: str  # "chat", "summary", "digest", ...
    scope: int
    person: int | None = None  # the scope of the account that they are using
    room: int | None = None
    job: int | None = None
    turn: int | None = None
    guest: bool = False
    choice: Choice | None = None  # a model that somebody else picked for this work


class Usage(Struct, frozen=True):
    input: int = 0  # cached tokens included
    output: int = 0
    cached: int = 0
    cache_written: int = 0  # the part of the input that was put in the cache, which can cost extra


class Capabilities(Struct, frozen=True, kw_only=True):
    name: str
    context: int
    tools: bool = True  # a model without them also gets a short prompt
    vision: bool = True
    small: bool = False  # it chooses well only among a few plain tools


class TextDelta(Struct, frozen=True):
    """More of the visible reply; never reasoning."""

    text: str


class Restarted(Struct, frozen=True):
    """The call is being made again, so the text so far is void."""


class Completed(Struct, frozen=True):
    """The last event. Its message has text, whole tool calls, or both."""

    message: Message
    usage: Usage
    capped: bool = False  # it was a spending cap that cut the text short; any cut is told in its last line


ModelEvent = TextDelta | Restarted | Completed


class ModelError(Exception):
    """No model gave an answer. The text is one plain sentence for the user, with the true cause."""

    reason = ""  # for records that others see, where the text quotes a provider, which may quote the user
    unexplained = False  # an empty reply or an internal error, which what the request holds can also cause


class ModelOutage(ModelError, Outage):
    """The models are down, rate-limited or out of credit, so the same call may work later."""


class ModelConfigError(ModelError):
    """The config or the environment names a model in a way that can never work."""


class ModelNotAllowed(ModelError):
    """Someone who is not an admin named a model that the config does not."""


class ModelRejected(ModelError):
    """The provider will not take this request, perhaps because of something that it holds."""


class ContextOverflow(ModelRejected):
    """The request does not fit the model's window."""


class ContentFiltered(ModelRejected):
    """The provider's content filter blocked the request, or the reply to it."""


class OverBudget(ModelError):
    """A spending cap refused the call before it was made."""
