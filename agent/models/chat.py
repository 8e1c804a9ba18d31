"""OpenAI Chat Completions, as OpenAI and the many compatible servers speak it."""

from typing import Any

import msgspec
from msgspec import Struct

from agent.models import failures, quirks
from agent.models.exchange import (
    MOST_CALLS,
    Exchange,
    Json,
    attachments,
    call_id,
    sendable,
    stop_for,
    too_many_calls,
)
from agent.models.providers import Endpoint
from agent.models.types import Message, Request, Usage

# Gemini takes this in place of a signature, on a call that another model made.
UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class Function(Struct, gc=False):
    name: str | None = None
    arguments: str | Json | None = None


class CallDelta(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: Function | None = None
    extra_content: Any = None


class Delta(Struct, gc=False):
    content: str | list[Json] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[Json] | None = None
    tool_calls: list[CallDelta] | None = None


class ChunkChoice(Struct, gc=False):
    delta: Delta | None = None
    finish_reason: str | None = None


class Chunk(Struct, gc=False):
    choices: list[ChunkChoice] | None = None
    usage: Json | None = None
    error: Any = None
    message: Any = None  # an error with no wrapper


class PartialCall(Struct):
    """A tool call that is still arriving."""

    index: int | None
    id: str
    name: str = ""
    arguments: list[str] = []
    closed: bool = False  # the arguments so far end with a brace
    extra: Any = None


_decode = msgspec.json.Decoder(Chunk).decode


class ChatCompletions(Exchange):
    path = "/chat/completions"

    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        super().__init__(endpoint, request)
        self._drafts: list[PartialCall] = []
        self._reasoning: Json = {}
        self._thoughts: dict[str, list[str]] = {}  # the pieces of reasoning text, by field

    def body(self) -> Json:
        request, provider = self.request, self.endpoint.provider.name
        system = [{"role": "system", "content": request.system}] if request.system else []
        body: Json = {"model": self.endpoint.name, "stream": True}
        if provider != "mistral":  # it refuses the option, and sends the counts anyway
            body["stream_options"] = {"include_usage": True}
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
            if request.forbid_tools:
                body["tool_choice"] = "none"
        if self.max_tokens:
            newer = provider == "openai" or quirks.COMPLETION_TOKENS in self.quirks
            body["max_completion_tokens" if newer else "max_tokens"] = self.max_tokens
        if request.effort:
            body["reasoning_effort"] = request.effort
        if request.cache_key and provider == "openai":
            body["prompt_cache_key"] = request.cache_key
        if provider == "openrouter" and self.endpoint.name.startswith("anthropic/"):
            body["cache_control"] = {"type": "ephemeral"}
        body["messages"] = system + [self._message(message) for message in request.messages]
        return body

    def _message(self, message: Message) -> Json:
        if message.role == "tool":
            return {"role": "tool", "tool_call_id": self._id(message.tool_call_id), "content": message.text}
        if message.role == "assistant":
            return self._assistant(message)
        text, images = attachments(message)
        if not images:
            return {"role": "user", "content": text}
        parts: list[Json] = [{"type": "text", "text": text}] if text else []
        for media_type, data in images:
            parts.append({"type": "image_url", "image_url": {"url": f"data:{media_type};base64,{data}"}})
        return {"role": "user", "content": parts}

    def _assistant(self, message: Message) -> Json:
        sent: Json = {"role": "assistant", "content": message.text}
        replay = self.replayed(message) or {}
        provider = self.endpoint.provider.name
        if provider in ("deepseek", "moonshot"):  # they demand the field, even of another model's message
            sent["reasoning_content"] = ""
        sent |= replay.get("reasoning", {})
        for call in message.tool_calls:
            function = {"name": call.name, "arguments": sendable(call.arguments)}
            entry: Json = {"id": self._id(call.id), "type": "function", "function": function}
            unsigned = UNSIGNED if provider == "gemini" and not replay else None
            if extra := replay.get("extras", {}).get(call.id, unsigned):
                entry["extra_content"] = extra
            sent.setdefault("tool_calls", []).append(entry)
        return sent

    def _id(self, original: str) -> str:
        strict = self.endpoint.provider.name == "mistral"
        return call_id(original, "[a-zA-Z0-9]{9}" if strict else ".{1,40}")

    def read(self, event: bytes) -> str:
        if event == b"[DONE]":
            self.ended = True
            return ""
        chunk = _decode(event)
        if chunk.error or (chunk.message and chunk.choices is None):
            raise failures.classify(200, event)
        if chunk.usage:
            self.usage = _usage(chunk.usage)
        if not chunk.choices:
            return ""
        choice = chunk.choices[0]
        if choice.finish_reason == "error":
            raise failures.classify(200, event)
        if choice.finish_reason:
            self.stop = stop_for(choice.finish_reason)
        if not (delta := choice.delta):
            return ""
        if delta.reasoning_content is not None or delta.reasoning or delta.reasoning_details:
            self._add_reasoning(delta)
        for piece in delta.tool_calls or ():
            self._add_to_call(piece)
        if isinstance(delta.content, list):
            return "".join(part["text"] for part in delta.content if part.get("type") == "text")
        return delta.content or delta.refusal or ""

    def _add_reasoning(self, delta: Delta) -> None:
        pieces = delta.reasoning_details or []
        detailed = (piece.get("text") or piece.get("summary") or "" for piece in pieces)
        thought = delta.reasoning_content or delta.reasoning or "".join(detailed)
        if thought or pieces:
            self.count_reasoning(thought)
        for field in ("reasoning_content", "reasoning"):
            if (text := getattr(delta, field)) is not None:
                self._thoughts.setdefault(field, []).append(text)
        for piece in pieces:
            details = self._reasoning.setdefault("reasoning_details", [])
            last = details[-1] if details else {}
            if "data" in piece or not last or any(last.get(k) != piece.get(k) for k in ("type", "index")):
                details.append(piece)
                continue
            for key, value in piece.items():
                if value:
                    last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value

    def _add_to_call(self, piece: CallDelta) -> None:
        """Servers misuse both index and id, so a new call is recognised by having a name of its own."""
        function = piece.function or Function()
        at_index = [draft for draft in self._drafts if piece.index in (None, draft.index)]
        draft = next((draft for draft in reversed(at_index) if piece.id and draft.id == piece.id), None)
        if draft is None and at_index:
            last = at_index[-1]
            draft = None if function.name and last.name and (piece.id or last.closed) else last
        if draft is None and not function.name and not piece.id and self._drafts:
            draft = self._drafts[-1]
        if draft is None:
            if len(self._drafts) == MOST_CALLS:
                raise too_many_calls()
            self._drafts.append(draft := PartialCall(piece.index, piece.id or ""))
        arguments = function.arguments or ""
        draft.name = draft.name or function.name or ""
        text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
        draft.arguments.append(text)
        self.count_output(text)
        draft.closed = text.rstrip().endswith("}") if text.strip() else draft.closed
        draft.extra = piece.extra_content or draft.extra

    def finish(self) -> None:
        self._reasoning |= {field: "".join(pieces) for field, pieces in self._thoughts.items()}
        if not self._drafts:
            # Of a plain reply, only signed or demanded reasoning is worth keeping.
            self._reasoning.pop("reasoning", None)
            self.replay = self._reasoning and {"reasoning": self._reasoning}
            return
        extras = {}
        for draft in self._drafts:
            call = self.add_call(draft.id, draft.name, "".join(draft.arguments))
            if draft.extra:
                extras[call.id] = draft.extra
        if self._reasoning or extras:
            self.replay = {"reasoning": self._reasoning, "extras": extras}


def _usage(counts: Json) -> Usage:
    details = counts.get("prompt_tokens_details") or {}
    prompt = int(counts.get("prompt_tokens") or 0)
    # Some providers count reasoning, which they charge for, only in the total.
    output = max(counts.get("completion_tokens") or 0, (counts.get("total_tokens") or 0) - prompt)
    return Usage(
        input=prompt,
        output=int(output),
        cached=int(details.get("cached_tokens") or counts.get("prompt_cache_hit_tokens") or 0),
        cache_written=int(details.get("cache_write_tokens") or 0),
    )
