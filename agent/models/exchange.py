"""What the protocols share: one streamed call, from the request to a checked answer."""

import asyncio
import base64
import hashlib
import mimetypes
import re
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Set
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

import aiohttp
import msgspec

from agent.models import failures, quirks
from agent.models.failures import Failure
from agent.models.http import EventSplitter, Http
from agent.models.providers import Endpoint
from agent.models.surrogates import SurrogateJoiner, mended
from agent.models.thinking import ThinkingFilter
from agent.models.tokens import MOST_TOKENS, estimate_tokens, request_tokens
from agent.models.types import Message, Request, Restarted, TextDelta, Usage
from memory.transcripts import ToolCall
from proxies.sessions import NEVER_CONNECTED, PROXY_ERRORS

Json = dict[str, Any]
UNSEEN_IMAGE = "[An image was attached here, but you cannot see it. Say so if it matters.]"
NETWORK_ERRORS = (aiohttp.ClientError, OSError)
LONGEST_STREAM = 2**27  # bytes; several times what the longest output of any model takes
LONGEST_TEXT = 1_000_000
LONGEST_ERROR = 2**16
MOST_CALLS = 256
DEEPEST_ARGUMENTS = 100
DEFAULT_OUTPUT = 32_000  # tokens of one reply, with its reasoning
THINKING_RATE = 60  # tokens a second, for reasoning that is not shown
# Servers add reasons of their own for stopping, so they are told by their words. Any other is a proper end.
_STOPS = {
    "length": r"length|max.*tokens|limit|context|repetition|pause",
    "refusal": r"filter|refus|safety|sensitive|recitation|prohibited|block|guardrail|spii",
    "bad call": r"malformed|unexpected_tool",
    "failed": r"error|abort|insufficient|cancel|time.?out|overload|interrupt",
}


class Exchange(ABC):
    """One call. A protocol fills in `path`, `body` and `read`. Its body must carry `max_tokens`, if set."""

    path: ClassVar[str]

    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        self.endpoint = endpoint
        self.request = request
        self.max_tokens = min(filter(None, (request.max_tokens, endpoint.choice.max_output)), default=None)
        self.quirks: Set[str] = frozenset()
        self.sent = False  # the request may have reached the model
        self.accepted = False  # the provider began to answer
        self.working = False  # the model has produced something, shown or not
        self.calls: list[ToolCall] = []
        # `read` sets these:
        self.usage: Usage | None = None
        self.replay: Any = None  # what the provider wants back with this message
        self.stop = ""  # why the model stopped: "length", "refusal", or another word; see `stop_for`
        self.ended = False  # the stream's last event has come
        self._surrogates = SurrogateJoiner()
        self._text: list[str] = []
        self._written = 0  # tokens of text and of tools' arguments
        self._thought = 0  # tokens of reasoning
        self._sent_at = 0.0
        self._writing_since = 0.0
        self._received = self._shown = 0

    @property
    def spoke(self) -> bool:
        return bool(self._text)

    @property
    def reasoned(self) -> bool:
        return bool(self._thought) or (self.working and not self.spoke and not self.calls)

    @cached_property
    def thinking(self) -> ThinkingFilter:
        return ThinkingFilter(expected=quirks.OPENS_IN_THOUGHT in self.quirks)

    @cached_property
    def _call_ids(self) -> set[str]:
        return {call.id for message in self.request.messages for call in message.tool_calls}

    @classmethod
    def headers(cls, endpoint: Endpoint) -> dict[str, str]:
        return {"Authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}

    @abstractmethod
    def body(self) -> Json: ...

    @abstractmethod
    def read(self, event: bytes) -> str:
        """Take in the data of one event, and return the text that it adds to the reply."""

    def finish(self) -> None:  # noqa: B027
        """The stream is over: put together what came in pieces."""

    def wanted_output(self) -> int:
        """The bound on the output, with its reasoning, if no cap is near."""
        return self.max_tokens or DEFAULT_OUTPUT

    def count_reasoning(self, text: str) -> None:
        """For the estimate of a stream that is cut, as is `count_output`."""
        self.working = True
        self._thought += estimate_tokens(text)

    def count_sealed_reasoning(self, encrypted: str) -> None:
        """Estimate hidden reasoning from the size of its encrypted form."""
        self.working = True
        self._thought = max(self._thought, len(encrypted) * 3 // 16)  # base64, of four bytes a token

    def count_output(self, text: str) -> None:
        self.working = True
        self._writing_since = self._writing_since or time.monotonic()
        self._written += estimate_tokens(text)

    def add_call(self, given_id: Any, name: Any, arguments: Any) -> ToolCall:
        """A call that repeats an id gets a new one, or the provider would refuse every later request."""
        if not (name and all(isinstance(part, str) for part in (given_id, name, arguments))):
            raise Failure(failures.BROKEN, "a tool call had no name, id or arguments")
        if len(self.calls) == MOST_CALLS:
            raise too_many_calls()
        if not given_id or given_id in self._call_ids:
            given_id = f"call_{secrets.token_hex(8)}"
        self._call_ids.add(given_id)
        self.calls.append(ToolCall(given_id, name, mended(arguments.strip().encode()).decode() or "{}"))
        return self.calls[-1]

    async def run(self, http: Http, timeout: float) -> AsyncGenerator[TextDelta | Restarted]:
        """Make the call, and yield the visible text as it comes."""
        body = await asyncio.to_thread(self.body) if self.request.has_images else self.body()
        for field in quirks.OPTIONAL_FIELDS & self.quirks:
            body.pop(field, None)
        url = self.endpoint.url + self.path
        headers = self.headers(self.endpoint) | self.endpoint.choice.headers
        self.sent = True
        self._sent_at = time.monotonic()
        try:
            async with await http.send(url, headers, body, timeout) as response:
                del body
                self.sent = False
                await self._check(response)
                self.sent = self.accepted = True
                chunks = response.content.iter_any()
                splitter = EventSplitter()
                async for chunk in chunks:
                    self._received += len(chunk)
                    for event in self._take(splitter.feed(chunk)):
                        yield event
                    if self.ended:
                        await _drain(chunks)
                        break
                else:
                    for event in self._take(splitter.feed(b"\n")):
                        yield event
        except aiohttp.SocketTimeoutError as error:
            raise Failure(failures.TIMEOUT) from error
        except NETWORK_ERRORS as error:
            if isinstance(error, NEVER_CONNECTED):
                self.sent = False
            if not self.stop:  # otherwise the answer is whole, and only its token counts are missing
                kind = failures.BROKEN if self.accepted else failures.UNREACHABLE
                raise Failure(kind, _network_cause(error)) from error
        cut_in_thought = self.thinking.is_waiting and self.stop == "length"
        if not cut_in_thought and (text := self.thinking.flush()):
            yield self._show(text)

    def answer(self) -> Message:
        """The finished message. Raises `Failure` if it is empty or incomplete."""
        self.finish()
        text = "".join(self._text)
        if not self.stop and not self.ended:
            raise Failure(failures.BROKEN, "the stream stopped before its end")
        if self.stop == "failed":
            raise Failure(failures.OVERLOAD, "it gave up part-way through the reply")
        if self.stop == "bad call":
            raise Failure(failures.BAD_CALL, "it was malformed")
        if any(_is_too_deep(call.arguments) for call in self.calls):
            raise Failure(failures.ENDLESS, f"{DEEPEST_ARGUMENTS} levels in a tool's arguments")
        if not self.stop and not all(_is_object(call.arguments) for call in self.calls):
            raise Failure(failures.BROKEN, "the stream stopped inside a tool call")
        if self.stop == "length" and (self.calls or not text):
            raise Failure(failures.TRUNCATED, "a tool call" if self.calls else "thinking")
        if self.stop == "refusal" and (self.calls or not text):
            raise Failure(failures.REFUSED)
        calls = [] if self.request.forbid_tools else self.calls
        if not text and not calls:
            raise Failure(failures.EMPTY)
        opaque = None
        if self.replay and calls == self.calls:
            opaque = {"id": secrets.token_hex(6), "origin": self._origin(), "data": self.replay}
        return Message("assistant", text, tool_calls=calls, opaque=opaque)

    def spent(self) -> Usage:
        """The provider's count, or an estimate where it gave none."""
        usage = self.usage or Usage()
        if not all(0 <= count <= MOST_TOKENS for count in msgspec.structs.astuple(usage)):
            usage = Usage()
        whole = bool(self.stop or self.ended)
        if whole and usage.input and usage.output > 1:
            return usage
        written = max(self._written, sum(estimate_tokens(call.arguments) for call in self.calls))
        output = written + self._thought
        if not whole:  # providers show little or none of the reasoning, so the time until the answer counts
            thinking = int(((self._writing_since or time.monotonic()) - self._sent_at) * THINKING_RATE)
            output = max(output, written + thinking)
        if self.max_tokens:
            output = min(output, self.max_tokens)
        return msgspec.structs.replace(
            usage, input=usage.input or request_tokens(self.request), output=max(usage.output, output)
        )

    def replayed(self, message: Message) -> Any:
        """A message's `replay`, if this very model made it. No other could check its signatures."""
        opaque = message.opaque
        return opaque["data"] if opaque and opaque.get("origin") == self._origin() else None

    def _origin(self) -> str:
        return f"{self.endpoint.protocol} {self.endpoint.id}"

    async def _check(self, response: aiohttp.ClientResponse) -> None:
        content_type = response.headers.get("content-type", "")
        if response.status != 200:
            raise failures.classify(response.status, await _error_body(response), response.headers)
        if content_type.startswith(("text/html", "application/json")):
            body = await _error_body(response)
            if b'"error"' in body[:200]:
                raise failures.classify(200, body)
            raise Failure(failures.NOT_FOUND, "its answer was not a stream; check base_url")

    def _take(self, events: list[bytes]) -> Iterator[TextDelta | Restarted]:
        if self._received > LONGEST_STREAM:
            raise Failure(failures.ENDLESS, f"{LONGEST_STREAM >> 20} MiB")
        try:
            written = "".join([self.read(self._surrogates.feed(event)) for event in events])
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise Failure(failures.BROKEN, f"a malformed event: {error}") from error
        except Failure as failure:
            if failure.status and not self.working:  # a refusal, though it came in the stream
                self.sent = False
            raise
        if not written:
            return
        self.count_output(written)
        was_closed = self.thinking.closed_unopened
        text = self.thinking.feed(written)
        if self.thinking.closed_unopened and not was_closed and self.spoke:
            self._text.clear()
            yield Restarted()
        if text:
            yield self._show(text)

    def _show(self, text: str) -> TextDelta:
        self._text.append(text)
        self._shown += len(text)
        if self._shown > LONGEST_TEXT:
            raise Failure(failures.ENDLESS, f"{LONGEST_TEXT:,} characters")
        return TextDelta(text)


def stop_for(reason: str) -> str:
    """A value for `Exchange.stop`."""
    return next((stop for stop, words in _STOPS.items() if re.search(words, reason, re.I)), "done")


def too_many_calls() -> Failure:
    return Failure(failures.ENDLESS, f"{MOST_CALLS} tool calls")


async def _error_body(response: aiohttp.ClientResponse) -> bytes:
    body = b""
    async for chunk in response.content.iter_any():
        if len(body := body + chunk) >= LONGEST_ERROR:
            break
    return body[:LONGEST_ERROR]


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    """Read to the end, if that is quick, so that the connection can be reused."""
    with suppress(*NETWORK_ERRORS):
        async with asyncio.timeout(0.05):
            async for _ in chunks:
                pass


def _network_cause(error: BaseException) -> str:
    """The library's own message is not used, because it can hold a proxy's password."""
    if isinstance(error, aiohttp.ClientSSLError):
        return "its TLS certificate or handshake failed"
    if isinstance(error, PROXY_ERRORS):
        return "the proxy failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name is unknown"
    return "no connection" if isinstance(error, aiohttp.ClientConnectorError) else "the connection was lost"


def _is_object(arguments: str) -> bool:
    try:
        return isinstance(msgspec.json.decode(arguments), dict)
    except (ValueError, RecursionError):
        return False


def _is_too_deep(arguments: str) -> bool:
    """Stored, such arguments could overflow the stack at each later request."""
    if arguments.count("{") + arguments.count("[") <= DEEPEST_ARGUMENTS:
        return False
    try:
        level = [msgspec.json.decode(arguments)]
    except (ValueError, RecursionError) as error:
        return isinstance(error, RecursionError)
    for _ in range(DEEPEST_ARGUMENTS):
        nested = (value for value in level if isinstance(value, dict | list))
        level = [item for value in nested for item in (value.values() if isinstance(value, dict) else value)]
    return any(isinstance(value, dict | list) for value in level)


def sendable(arguments: str) -> str:
    """A model's malformed arguments would make the provider refuse every later request."""
    return arguments if _is_object(arguments) else "{}"


def call_id(original: str, pattern: str = r"[a-zA-Z0-9_-]{1,40}") -> str:
    """Providers differ in the ids that they accept. The same id always maps to the same stand-in."""
    return original if re.fullmatch(pattern, original) else hashlib.sha256(original.encode()).hexdigest()[:9]


def attachments(message: Message) -> tuple[str, list[tuple[str, str]]]:
    """A message's text, and the media type and base64 data of each of its images that can still be read."""
    text, images = message.text, []
    for path in message.images:
        try:
            data = base64.b64encode(path.read_bytes()).decode()
        except OSError:
            text += f"\n{UNSEEN_IMAGE}"
        else:
            images.append((mimetypes.guess_type(path.name)[0] or "image/jpeg", data))
    return text, images
