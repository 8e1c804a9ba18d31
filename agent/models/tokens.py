"""Sizes in tokens, near enough, without any model's tokenizer."""

import msgspec

from agent.models.types import Message, Request, ToolSpec

IMAGE = 1200
FRAME = 4  # the role and delimiters of a message
LARGE_IMAGE = 5000
MOST_TOKENS = 10**9  # a count beyond this is a server's mistake, and must not reach the budget
PLAIN = b"abcdefghijklmnopqrstuvwxyz "
ASCII = bytes(range(128))
NOTE = 15  # the note in a clipped text


def estimate_tokens(text: str) -> int:
    """Four ASCII characters make a token, and a Chinese character is one by itself."""
    wide = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return (len(text) + wide * 3 // 2 + 3) // 4


def message_tokens(message: Message) -> int:
    calls = sum(FRAME + estimate_tokens(call.name + call.arguments) for call in message.tool_calls)
    return FRAME + estimate_tokens(message.text) + calls + IMAGE * len(message.images)


def tool_tokens(tool: ToolSpec) -> int:
    return FRAME + len(msgspec.json.encode(tool)) // 4


def request_tokens(request: Request) -> int:
    tools = sum(map(tool_tokens, request.tools))
    return estimate_tokens(request.system) + tools + sum(map(message_tokens, request.messages))


def most_tokens(text: str) -> int:
    """A count that tokenizers stay under: digits, capitals and signs can each be a token by themselves."""
    encoded = text.encode(errors="replace")
    dense = encoded.translate(None, PLAIN)
    wide = len(dense.translate(None, ASCII))
    return (len(encoded) - len(dense) + 2) // 3 + len(dense) - wide // 2


def most_request_tokens(request: Request) -> int:
    texts = [request.system, msgspec.json.encode(request.tools).decode()]
    others = 0
    for message in request.messages:
        texts += [message.text, *(call.id + call.name + call.arguments for call in message.tool_calls)]
        others += 3 * FRAME * (1 + len(message.tool_calls)) + LARGE_IMAGE * len(message.images)
        if message.opaque:  # reasoning that is sent back, mostly encrypted
            others += len(msgspec.json.encode(message.opaque)) // 4
    return most_tokens("".join(texts)) + others


def clip(text: str, tokens: int) -> str:
    """The start and the end of a text, in about that many tokens, with a note on what is left out."""
    size = estimate_tokens(text)
    if size <= max(tokens, NOTE):
        return text
    room = max(tokens - NOTE, 0)
    keep = len(text) * room // size
    while True:
        start, end = text[: keep * 3 // 4], text[len(text) - keep // 4 :]
        if estimate_tokens(start + end) <= room:
            return f"{start}\n[{len(text) - len(start + end):,} characters clipped to fit the context]\n{end}"
        keep = keep * 3 // 4  # the ends are denser than the middle
