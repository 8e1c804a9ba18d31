"""Anthropic Messages, with prompt caching and signed thinking."""

import io
import re
from collections import defaultdict

import msgspec
from msgspec import Struct

from agent.models import failures
from agent.models.exchange import DEFAULT_OUTPUT, Exchange, Json, attachments, call_id, sendable, stop_for
from agent.models.providers import Endpoint
from agent.models.types import Message, Request, Usage
from memory.transcripts import ToolCall

VERSION = "2026-10-21"
COMPATIBLE_VERSION = "2023-06-01"  # for other servers, and for Bedrock, whose older models take no other
CACHED = {"type": "ephemeral"}
THINKING = ("thinking", "redacted_thinking")
# These models take a budget in tokens; later ones take an effort.
BUDGETED = re.compile(r"claude-(3|(haiku|sonnet|opus)-4(-[015]|-20|$))")
SMALLEST_BUDGET = 1024
BUDGETS = {"low": SMALLEST_BUDGET, "medium": 4096}
COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")


class Event(Struct, gc=False):
    type: str = "error"
    index: int = 0
    delta: Json = {}
    content_block: Json = {}
    message: Json | str = {}
    usage: Json | None = None


_decode = msgspec.json.Decoder(Event).decode


class Messages(Exchange):
    path = "/messages"

    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        super().__init__(endpoint, request)
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], io.StringIO] = defaultdict(io.StringIO)  # by block and field
        self._counts = dict.fromkeys(COUNTS, 0)
        self._room_for_text = min(self.max_tokens or SMALLEST_BUDGET, SMALLEST_BUDGET)

    @classmethod
    def headers(cls, endpoint: Endpoint) -> dict[str, str]:
        provider = endpoint.provider.name
        version = {"anthropic-version": VERSION if provider == "anthropic" else COMPATIBLE_VERSION}
        if provider == "bedrock" or not endpoint.api_key:
            return version | super().headers(endpoint)
        return version | {"x-api-key": endpoint.api_key}

    def body(self) -> Json:
        request = self.request
        body: Json = {
            "model": self.endpoint.name,
            "stream": True,
            "max_tokens": self.max_tokens or DEFAULT_OUTPUT,
        }
        if request.system:
            body["system"] = [{"type": "text", "text": request.system}]
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
            if request.forbid_tools:
                body["tool_choice"] = {"type": "none"}
        if request.cache_key or len(request.messages) > 1:  # a one-off would only pay for the writing
            body["cache_control"] = CACHED
            if request.system:
                body["system"][0]["cache_control"] = CACHED
        return body | self._effort(body["max_tokens"]) | {"messages": self._messages()}

    def wanted_output(self) -> int:
        return self.max_tokens + self._thinking_budget() if self.max_tokens else DEFAULT_OUTPUT

    def _thinking_budget(self) -> int:
        effort = self.request.effort
        budgeted = effort not in ("", "none") and BUDGETED.search(self.endpoint.name)
        return BUDGETS.get(effort, 12_000) if budgeted else 0

    def _effort(self, max_tokens: int) -> Json:
        effort = self.request.effort
        if not effort:
            return {}
        if effort == "none":
            return {"thinking": {"type": "disabled"}}
        if BUDGETED.search(self.endpoint.name):
            budget = min(self._thinking_budget(), max_tokens - self._room_for_text)
            thinks = budget >= SMALLEST_BUDGET
            return {"thinking": {"type": "enabled", "budget_tokens": budget}} if thinks else {}
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}

    def _messages(self) -> list[Json]:
        sent: list[Json] = []
        previous = ""
        for message in self.request.messages:
            blocks = self._content(message)
            if message.role == previous == "tool":  # the results of one step share a message
                sent[-1]["content"] += blocks
            elif blocks:
                role = "assistant" if message.role == "assistant" else "user"
                sent.append({"role": role, "content": blocks})
            previous = message.role
        return sent

    def _content(self, message: Message) -> list[Json]:
        if message.role == "tool":
            answered = call_id(message.tool_call_id)
            return [{"type": "tool_result", "tool_use_id": answered, "content": message.text}]
        if replay := self.replayed(message):
            return list(replay)
        text, images = attachments(message)
        blocks: list[Json] = [
            {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}
            for media_type, data in images
        ]
        if text.strip():
            blocks.append({"type": "text", "text": text})
        return blocks + [_tool_use(call) for call in message.tool_calls]

    def read(self, event: bytes) -> str:
        if event == b"[DONE]":
            return ""
        parsed = _decode(event)
        match parsed.type:
            case "content_block_delta":
                return self._extend(parsed.index, parsed.delta)
            case "content_block_start":
                self._blocks[parsed.index] = block = parsed.content_block
                self.working = True
                return str(block.get("text") or "")
            case "message_start" if isinstance(parsed.message, dict):
                self._count(parsed.message.get("usage") or {})
            case "message_delta":
                self._count(parsed.usage or {})
                if reason := parsed.delta.get("stop_reason"):
                    self.stop = stop_for(reason)
            case "message_stop":
                self.ended = True
            case "error":
                raise failures.classify(200, event)
        return ""

    def _extend(self, index: int, delta: Json) -> str:
        if index not in self._blocks:
            raise LookupError(f"block {index} has not begun")
        field = delta["type"].removesuffix("_delta").replace("input_json", "partial_json")
        if field in ("text", "thinking", "signature", "partial_json"):
            self._pieces[index, field].write(delta[field])
        if field == "thinking":
            self.count_reasoning(delta[field])
        elif field == "partial_json":
            self.count_output(delta[field])
        return str(delta["text"]) if field == "text" else ""

    def _count(self, usage: Json) -> None:
        self._counts |= {key: int(usage[key]) for key in COUNTS if usage.get(key)}
        fresh, cached, written, output = self._counts.values()
        self.usage = Usage(fresh + cached + written, output, cached, written)

    def finish(self) -> None:
        for (index, field), pieces in self._pieces.items():
            block = self._blocks[index]
            block[field] = f"{block.get(field) or ''}{pieces.getvalue()}"
        kept = []
        for block in self._blocks.values():
            if block.get("type") == "tool_use":
                whole = msgspec.json.encode(block.get("input") or {}).decode()
                call = self.add_call(block.get("id"), block.get("name"), block.get("partial_json") or whole)
                kept.append(_tool_use(call))
            elif block.get("type") in THINKING:
                kept.append(block)
            elif str(block.get("text") or "").strip():
                kept.append({"type": "text", "text": block["text"]})
        if any(block["type"] in THINKING for block in kept):
            self.replay = kept


def _tool_use(call: ToolCall) -> Json:
    arguments = msgspec.json.decode(sendable(call.arguments))
    return {"type": "tool_use", "id": call_id(call.id), "name": call.name, "input": arguments}
