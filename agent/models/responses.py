"""OpenAI Responses, with nothing stored at the provider."""

from typing import Any

import msgspec
from msgspec import Struct

from agent.models import failures
from agent.models.exchange import Exchange, Json, attachments, call_id, sendable
from agent.models.providers import Endpoint
from agent.models.types import Message, Request, Usage
from memory.transcripts import ToolCall


class Event(Struct, gc=False):
    type: str = "error"
    delta: Any = None
    item: Json = {}
    response: Json = {}


_decode = msgspec.json.Decoder(Event).decode


class Responses(Exchange):
    path = "/responses"

    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        super().__init__(endpoint, request)
        self._items: list[Json] = []
        self._gap = ""

    def body(self) -> Json:
        request = self.request
        body: Json = {"model": self.endpoint.name, "stream": True, "store": False}
        body["include"] = ["reasoning.encrypted_content"]
        if request.system:
            body["instructions"] = request.system
        if request.tools:
            # Strict is the default here, and would make every optional argument required.
            body["tools"] = [
                {"type": "function", "strict": False, **msgspec.structs.asdict(tool)}
                for tool in request.tools
            ]
            if request.forbid_tools:
                body["tool_choice"] = "none"
        if self.max_tokens:
            body["max_output_tokens"] = max(self.max_tokens, 16)
        if request.effort:
            body["reasoning"] = {"effort": request.effort}
        if request.cache_key:
            body["prompt_cache_key"] = request.cache_key
        body["input"] = [item for message in request.messages for item in self._input(message)]
        return body

    def _input(self, message: Message) -> list[Json]:
        if message.role == "tool":
            answered = call_id(message.tool_call_id)
            return [{"type": "function_call_output", "call_id": answered, "output": message.text}]
        if message.role == "user":
            text, images = attachments(message)
            parts: list[Json] = [{"type": "input_text", "text": text}]
            for media_type, data in images:
                url = f"data:{media_type};base64,{data}"
                parts.append({"type": "input_image", "image_url": url, "detail": "auto"})
            return [{"type": "message", "role": "user", "content": parts}]
        if replay := self.replayed(message):
            return list(replay)
        said = [{"type": "message", "role": "assistant", "content": message.text}] if message.text else []
        return said + [_call_item(call) for call in message.tool_calls]

    def read(self, event: bytes) -> str:
        if event == b"[DONE]":
            return ""
        parsed = _decode(event)
        match parsed.type:
            case "response.output_text.delta" | "response.refusal.delta":
                gap, self._gap = self._gap, ""
                text: str = gap + parsed.delta
                return text
            case "response.reasoning_text.delta" | "response.reasoning_summary_text.delta":
                self.count_reasoning(parsed.delta)
            case "response.function_call_arguments.delta":
                self.count_output(parsed.delta)
            case "response.output_item.added":
                self.working = True
            case "response.output_item.done":
                self._add(parsed.item)
            case "response.completed" | "response.incomplete":
                self._end(parsed.response, whole=parsed.type == "response.completed")
            case "response.failed":
                raise failures.classify(200, msgspec.json.encode(parsed.response.get("error")))
            case "error":
                raise failures.classify(200, event)
        return ""

    def _add(self, item: Json) -> None:
        if item["type"] == "function_call":
            call = self.add_call(item["call_id"], item["name"], item.get("arguments") or "")
            item = item | _call_item(call)
        elif item["type"] == "message":
            self._gap = "\n\n"
        elif item["type"] == "reasoning":
            if not (item.get("encrypted_content") or item.get("content")):
                return  # only a reference to something that was not stored
            self.count_sealed_reasoning(item.get("encrypted_content") or "")
        self._items.append(item)

    def _end(self, response: Json, *, whole: bool) -> None:
        reason = (response.get("incomplete_details") or {}).get("reason")
        cut_short = "refusal" if reason == "content_filter" else "length"
        self.stop = "done" if whole else cut_short
        self.ended = True
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details") or {}
            cache = (int(details.get(key) or 0) for key in ("cached_tokens", "cache_write_tokens"))
            self.usage = Usage(int(usage["input_tokens"]), int(usage["output_tokens"]), *cache)
        if whole and any(item["type"] == "reasoning" or item.get("phase") for item in self._items):
            self.replay = self._items


def _call_item(call: ToolCall) -> Json:
    arguments = sendable(call.arguments)
    return {"type": "function_call", "call_id": call_id(call.id), "name": call.name, "arguments": arguments}
