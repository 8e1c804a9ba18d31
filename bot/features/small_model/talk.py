"""A reply in the model's own words. It is short, and tells of no action, since none comes with it."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from msgspec.structs import replace

from agent.context import TurnContext
from agent.models.types import Completed, Message, Request, TextDelta
from bot.features.claims import service as claims
from memory.transcripts import Entry

LONGEST = 600  # characters, after which it may only finish its sentence
MOST_TOKENS = 256
MESSAGE_LENGTH = 6000  # characters of the newest message, with its notes and documents
EARLIER_LENGTH = 400
RULES = "Reply briefly, in the user's language."


def system_for(usual: Request) -> str:
    return f"{RULES}\n{usual.system}"


def request_for(context: TurnContext, usual: Request) -> Request:
    """Without the confirmations, which the model would imitate."""
    *earlier, newest = _talk(context.view()[0][-context.window :])
    detail = newest.detail
    text = "\n".join(filter(None, [detail.notes, detail.context, newest.text]))
    if len(text) > MESSAGE_LENGTH:
        text = f"{text[: MESSAGE_LENGTH // 2]}\n[Part of this is left out.]\n{text[-MESSAGE_LENGTH // 2 :]}"
    messages = [Message(entry.role, entry.text[:EARLIER_LENGTH]) for entry in earlier]
    messages.append(Message("user", text, usual.messages[-1].images))
    return replace(usual, system=system_for(usual), messages=messages, max_tokens=MOST_TOKENS)


def _talk(entries: Sequence[Entry]) -> list[Entry]:
    acted = {entry.turn for entry in entries if entry.role == "tool"}
    return [entry for entry in entries[:-1] if entry.text and entry.turn not in acted] + [entries[-1]]


async def sentences(context: TurnContext, request: Request) -> AsyncGenerator[str]:
    """Whole ones, so that each can be checked before it is shown. A repeat is the start of a loop."""
    said: list[str] = []
    rest = ""
    async with aclosing(context.models.stream(request, context.spender)) as events:
        async for event in events:
            if not isinstance(event, TextDelta | Completed):
                rest = ""
                continue
            rest += event.text if isinstance(event, TextDelta) else ""
            ends = [found.end() for found in claims.SENTENCE.finditer(rest)]
            start = 0
            for end in ends if isinstance(event, Completed) else ends[:-1]:
                sentence, start = rest[start:end], end
                if sum(map(len, said)) > LONGEST or (len(sentence) > 20 and sentence.strip() in said):
                    return
                said.append(sentence.strip())
                yield sentence
            rest = rest[start:]
