"""Claude refuses a thinking block if anything before it has changed, as it does when a prompt is rebuilt."""

import hashlib

import msgspec
from msgspec.structs import replace

from agent.models.types import Message, Request


def still_bound(request: Request) -> tuple[Request, str]:
    """The request without the reasoning that was written after another prefix, and a digest of the result."""
    prefix = hashlib.blake2b(msgspec.json.encode((request.system, request.tools)), digest_size=8)
    messages = []
    for message in request.messages:
        if message.opaque and message.opaque.get("prefix") != prefix.hexdigest():
            message = replace(message, opaque=None)
        messages.append(message)
        prefix.update(msgspec.json.encode(message, enc_hook=str, order="sorted"))
    return replace(request, messages=messages), prefix.hexdigest()


def bound(answer: Message, prefix: str) -> Message:
    return replace(answer, opaque=answer.opaque | {"prefix": prefix}) if answer.opaque and prefix else answer
