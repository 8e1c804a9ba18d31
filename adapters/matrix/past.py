"""Reads a room's or a thread's past. Matrix lists both newest first, and cannot start at a time."""

from collections.abc import AsyncIterator

from msgspec.structs import replace

from adapters.channel import Refused
from adapters.envelope import Address, Envelope
from adapters.matrix.api import Json, route
from adapters.matrix.device import Device
from adapters.matrix.events import Translator
from adapters.past import Past, newest

_PAGE = 200
_MOST_EVENTS = 5000


async def read(device: Device, translator: Translator, address: Address, before: float, limit: int) -> Past:
    if not (room := device.rooms.get(address.chat)):
        raise Refused("Mynah is not in that room")
    envelopes: list[Envelope] = []
    unreadable = seen = 0
    has_earlier = False
    async for event in _events(device, address):
        if has_earlier := len(envelopes) > limit or (seen := seen + 1) > _MOST_EVENTS:
            break
        if event["origin_server_ts"] / 1000 >= before or event["sender"] == device.user:
            continue
        if not (clear := device.decrypt(address.chat, event)):
            unreadable += 1
        elif envelope := translator.as_it_stands(room, clear):
            envelopes.append(envelope)
    return replace(newest(envelopes[::-1], limit, has_earlier), unreadable=unreadable)


async def _events(device: Device, address: Address) -> AsyncIterator[Json]:
    room, thread = address.chat, address.thread
    if thread:
        path, next_page = (
            route("rooms", room, "relations", thread, "m.thread", under="client/v1"),
            "next_batch",
        )
    else:
        path, next_page = route("rooms", room, "messages"), "end"
    query: dict[str, str | int] = {"dir": "b", "limit": _PAGE}
    while True:
        page = await device.api.call("GET", path, None, **query)
        for event in page["chunk"]:
            yield event
        if page.get(next_page) in (None, query.get("from")):
            break
        query["from"] = page[next_page]
    if thread and (root := await device.fetch(room, thread)):
        yield root
