"""Leaves out of a request what a model has been seen to reject, so that one bad message breaks no chat."""

import re
from collections.abc import Set

from msgspec.structs import replace

from agent.models import failures, quirks
from agent.models.exchange import UNSEEN_IMAGE, Exchange
from agent.models.failures import Failure
from agent.models.schemas import fillable
from agent.models.types import Capabilities, Message, Request, ToolSpec

REMEMBERED = 10_000
NEAREST_EFFORT = {"none": "low", "max": "high", "xhigh": "high"}  # any other gives way to the model's own
TOO_LONG_CALL = "[Your last tool call passed the output limit, and did not run. Work in smaller steps.]"
UNREADABLE_CALL = (
    "[Your last tool call did not run: {}. Call an offered tool by its schema, or answer in words.]"
)
_SIGNED = re.compile(
    r"signature|thinking.{0,40}block|encrypted|reasoning(_content|_details|.{0,3}item)|'reasoning' ", re.I
)
_EFFORT_FIELD = re.compile(r"effort|thinking\.type|between_tools", re.I)
_EFFORT = re.compile(r"effort|thinking|reasoning", re.I)
_IMAGE = re.compile(r"image|\bvision|multi.?modal|content.{0,20}must be a string", re.I)
_UNSUPPORTED = re.compile(
    r"not support|unsupported (content|param)|only supported by|not a multi|that support", re.I
)
_NO_TOOLS = re.compile(r"does not support tools|that support tool use", re.I)


class Repairs:
    """What one model has rejected: particular images and signed blocks, and levels of effort."""

    def __init__(self) -> None:
        self._rejected: dict[object, None] = {}
        self._tools: dict[str, tuple[ToolSpec, ToolSpec]] = {}  # by name: as given, and as sent

    def effort(self, wanted: str, known: Set[str], with_tools: bool) -> str:
        """The nearest that the model takes."""
        if with_tools and quirks.NO_RESPONSES in known:
            return "" if "none" in self._rejected else "none"
        while wanted in self._rejected or (wanted == "none" and quirks.ALWAYS_THINKS in known):
            wanted = NEAREST_EFFORT.get(wanted, "")
        return wanted

    def apply(self, request: Request, capabilities: Capabilities, known: Set[str]) -> Request:
        tools = [self._fillable(tool) for tool in request.tools] if capabilities.tools else []
        request = replace(request, tools=tools, effort=self.effort(request.effort, known, bool(tools)))
        if self._rejected or request.has_images:
            messages = [self._mended(message, capabilities.vision) for message in request.messages]
            request = replace(request, messages=messages)
        return _alternating(request) if quirks.ALTERNATES in known else request

    def _fillable(self, tool: ToolSpec) -> ToolSpec:
        """Nearly every request has the tools of the last."""
        if tool.name not in self._tools or self._tools[tool.name][0] is not tool:
            self._tools[tool.name] = tool, fillable(tool)
        return self._tools[tool.name][1]

    def learn(self, failure: Failure, sent: Request) -> bool:
        """Whether the failure blames something that the next try will leave out."""
        if failure.kind not in (failures.BAD_REQUEST, failures.NOT_FOUND, failures.OVERLOAD):
            return False
        blamed: list[object] = []
        if _IMAGE.search(failure.detail):
            blamed = [path for message in sent.messages for path in message.images]
        if not blamed and failure.kind is not failures.OVERLOAD:
            if _SIGNED.search(failure.detail) and not (sent.effort and _EFFORT_FIELD.search(failure.detail)):
                blamed = [message.opaque.get("id") for message in sent.messages if message.opaque]
            if not blamed and sent.effort and _EFFORT.search(failure.detail):
                blamed = [sent.effort]
        self._rejected |= dict.fromkeys(blamed)
        while len(self._rejected) > REMEMBERED:
            del self._rejected[next(iter(self._rejected))]
        return bool(blamed)

    def _mended(self, message: Message, vision: bool) -> Message:
        if message.opaque and message.opaque.get("id") in self._rejected:
            message = replace(message, opaque=None)
        seen = [path for path in message.images if vision and path not in self._rejected]
        if len(seen) < len(message.images):
            message = replace(message, images=seen, text=f"{message.text}\n{UNSEEN_IMAGE}".lstrip())
        return message


def second_try(request: Request, failure: Failure, exchange: Exchange) -> Request:
    """Changed, where the model's own output was at fault."""
    if failure.kind is failures.BAD_CALL:
        return _advised(request, UNREADABLE_CALL.format(failure.detail[:300].rstrip(".")))
    if failure.kind is not failures.TRUNCATED:
        return request
    changed = _advised(request, TOO_LONG_CALL) if exchange.calls else request
    if exchange.reasoned and request.effort not in ("none", "low"):  # reasoning counts toward the limit
        changed = replace(changed, effort="low")
    if exchange.reasoned and request.max_tokens:  # a caller's bound is meant for the text
        changed = replace(changed, max_tokens=request.max_tokens * 4)
    return changed


def _advised(request: Request, advice: str) -> Request:
    *earlier, last = request.messages
    return replace(request, messages=[*earlier, replace(last, text=f"{last.text}\n\n{advice}")])


def _alternating(request: Request) -> Request:
    """Joins the messages that one side wrote in a row, as after a turn that failed, or after a summary."""
    messages: list[Message] = []
    for message in request.messages:
        if messages and messages[-1].role == message.role != "tool":
            first = messages.pop()
            text = f"{first.text}\n\n{message.text}"
            message = replace(message, text=text, images=[*first.images, *message.images], opaque=None)
        messages.append(message)
    return replace(request, messages=messages)


def lacking(failure: Failure) -> str:
    """The ability, "tools" or "vision", that the failure says the model does not have at all."""
    if _NO_TOOLS.search(failure.detail):
        return "tools"
    about_one_file = re.search("format|size|large|animated", failure.detail, re.I)
    blind = _IMAGE.search(failure.detail) and _UNSUPPORTED.search(failure.detail) and not about_one_file
    return "vision" if blind else ""
