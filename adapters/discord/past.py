"""Reads a channel's or a thread's past. Discord lists both newest first, a hundred messages at a time."""

import msgspec
from msgspec.structs import replace

from adapters.channel import Refused
from adapters.discord.api import Api
from adapters.discord.events import THREAD_CREATED, THREAD_STARTER, Message, Place, Translator, id_at, time_of
from adapters.envelope import Address
from adapters.events import decoded
from adapters.past import Past, newest

_PAGE = 100


async def read(api: Api, translator: Translator, address: Address, before: float, limit: int) -> Past:
    if address.thread and not address.thread.isdecimal():
        raise Refused("this room has no such thread")
    place = msgspec.convert(await api.call_retrying("GET", "", channel=address.thread or address.chat), Place)
    if place.room != address.chat:  # any other channel's id would otherwise do as a thread's
        raise Refused("this room has no such thread")
    found: list[Message] = []
    position, has_earlier = id_at(before) + (1 << 22), True  # the next millisecond
    while has_earlier and len(found) <= limit:
        query = {"before": position, "limit": _PAGE}
        page = await api.call_retrying("GET", "/messages", channel=place.id, params=query)
        found += decoded(Message, page)
        position = min((int(data["id"]) for data in page), default=0)
        has_earlier = len(page) == _PAGE
    # A thread that was started from a message begins with one that carries it.
    found = [(m.type == THREAD_STARTER and m.referenced_message) or m for m in found]
    envelopes, threads = [], {}
    for message in sorted((m for m in found if time_of(m.id) < before), key=lambda m: int(m.id)):
        spoken = replace(message, type=0) if message.type == THREAD_CREATED else message
        if envelope := translator.message(replace(spoken, referenced_message=None), place):
            envelopes.append(envelope)
        if message.opens and not address.thread:
            threads[message.opens] = time_of(message.id)
    return replace(newest(envelopes, limit, has_earlier), threads=threads)
