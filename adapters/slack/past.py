"""Reads a channel's or a thread's past. Slack lists a channel newest first, and a thread oldest first."""

from msgspec.structs import replace

from adapters.envelope import Address
from adapters.events import decoded
from adapters.past import Past, newest
from adapters.slack.api import Api
from adapters.slack.events import Message, Translator


async def read(api: Api, translator: Translator, address: Address, before: float, limit: int) -> Past:
    chat, thread = address.chat, address.thread
    method = "conversations.replies" if thread else "conversations.history"
    found: dict[str, Message] = {}  # each page of a thread may begin with its parent
    async for page in api.pages(method, channel=chat, ts=thread or None, latest=f"{before:.6f}"):
        found |= {message.ts: message for message in decoded(Message, page["messages"])}
        if not thread and len(found) > limit:
            break
    earlier = sorted((m for m in found.values() if float(m.ts) < before), key=lambda m: float(m.ts))
    last = earlier[-limit:]
    envelopes = [one for m in last if (one := await translator.message(chat, m, (), (), quoting=False))]
    threads = {message.ts: float(message.ts) for message in last if message.latest_reply and not thread}
    return replace(newest(envelopes, limit, len(earlier) > limit), threads=threads)
