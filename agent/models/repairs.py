"""Leaves out of a request what a model has been seen to reject, so that one bad message breaks no chat."""

import re

from msgspec.structs import replace

from agent.models import failures
from agent.models.exchange import UNSEEN_IMAGE
from agent.models.failures import Failure
from agent.models.types import Capabilities, Message, Request

REMEMBERED = 10_000
_SIGNED = re.compile(
    r"signature|thinking.{0,40}block|encrypted|reasoning(_content|_details|.{0,3}item)|'reasoning' ", re.I
)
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

    def apply(self, request: Request, capabilities: Capabilities) -> Request:
        if request.effort in self._rejected:
            request = replace(request, effort="")
        if request.tools and not capabilities.tools:
            request = replace(request, tools=())
        if self._rejected or request.has_images:
            messages = [self._mended(message, capabilities.vision) for message in request.messages]
            request = replace(request, messages=messages)
        return request

    def learn(self, failure: Failure, sent: Request) -> bool:
        """Whether the failure blames something that the next try will leave out."""
        if failure.kind not in (failures.BAD_REQUEST, failures.NOT_FOUND, failures.OVERLOAD):
            return False
        blamed: list[object] = []
        if _IMAGE.search(failure.detail):
            blamed = [path for message in sent.messages for path in message.images]
        if not blamed and failure.kind is not failures.OVERLOAD:
            if _SIGNED.search(failure.detail):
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


def lacking(failure: Failure) -> str:
    """The ability, "tools" or "vision", that the failure says the model does not have at all."""
    if _NO_TOOLS.search(failure.detail):
        return "tools"
    about_one_file = re.search("format|size|large|animated", failure.detail, re.I)
    blind = _IMAGE.search(failure.detail) and _UNSUPPORTED.search(failure.detail) and not about_one_file
    return "vision" if blind else ""
