"""Reads a group's or a thread's past. Feishu lists both newest first, fifty messages at a time."""

from msgspec.structs import replace

from adapters.channel import Refused
from adapters.envelope import Address
from adapters.feishu import messages
from adapters.feishu.api import Api
from adapters.feishu.events import Translator
from adapters.feishu.messages import Message
from adapters.past import Past, newest


async def read(api: Api, translator: Translator, address: Address, before: float, limit: int) -> Past:
    found: dict[str, Message] = {}
    if address.thread:
        root = next(iter(await messages.fetch(api, address.thread)), None)
        if not (root and root.chat_id == address.chat and root.thread_id):  # any message's id would do
            raise Refused("this room has no such thread")
        found[root.message_id] = root
        pages = messages.newest_first(api, root.thread_id)
    else:
        pages = messages.newest_first(api, address.chat, end_time=int(before) + 1)
    earlier: list[Message] = []
    async for page in pages:
        found |= {
            each.message_id: each for each in page if address.thread or not (each.thread and each.root_id)
        }
        earlier = sorted((each for each in found.values() if each.time / 1000 < before), key=lambda m: m.time)
        if len(earlier) > limit + 1:
            break
    last = earlier[-limit:]
    envelopes = [one for each in last if (one := await translator.message(address.chat, each, in_full=False))]
    threads = {each.thread: each.time / 1000 for each in last if each.thread and not address.thread}
    envelopes = [replace(one, address=address) for one in envelopes]
    return replace(newest(envelopes, limit, len(earlier) > limit), threads=threads)
