"""Stores messages with a position for each chat, and fetches what was said while nobody listened.

Feishu offers an unacknowledged event again, but only four times, and the later ones hours apart.
"""

import asyncio
import logging
from collections import defaultdict

import msgspec
from msgspec import Struct

from adapters.channel import Host
from adapters.feishu import messages
from adapters.feishu.api import Api, Denied
from adapters.feishu.events import Translator, is_direct
from adapters.feishu.messages import Message

log = logging.getLogger(__name__)

_FIRST_START = "first start"
# Nothing shows that a thread has grown, so each costs a call at each connection.
THREADS_READ, THREAD_MILLISECONDS = 10, 7 * 86_400_000


class Position(Struct):
    chat_id: str  # Feishu's own, which for a direct chat is not the address
    time: int
    threads: dict[str, int] = {}  # Feishu's ids of the latest, each with the time of its last message


class History:
    """Lives as long as one socket."""

    def __init__(self, api: Api, translator: Translator, host: Host) -> None:
        self._api, self._translator, self._host = api, translator, host
        self._first_start = 0
        self._positions: dict[str, Position] = {}
        self._caught_up: set[str] = set()
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def load(self) -> None:
        """What was said before the first start, or before a room was listed, is not for Mynah to answer."""
        cursors, now = await self._host.cursors(), self._api.now()
        starts = {_FIRST_START: str(now)}
        starts |= {room: _encoded(Position(room, now)) for room in await self._host.allowed_rooms()}
        if new := {name: start for name, start in starts.items() if name not in cursors}:
            await self._host.accept([], new)
        cursors |= new
        self._first_start = int(cursors.pop(_FIRST_START))
        self._positions = {chat: msgspec.json.decode(text, type=Position) for chat, text in cursors.items()}

    async def catch_up(self) -> None:
        for chat in sorted(self._positions, key=lambda chat: -self._positions[chat].time):
            await self._catch_up_in(chat)

    async def receive(self, chat: str, message: Message) -> None:
        start = self._first_start if is_direct(chat) else message.time
        self._positions.setdefault(chat, Position(message.chat_id, start)).chat_id = message.chat_id
        await self._catch_up_in(chat)  # first, or the position would move past older messages
        await self._store(chat, [message])

    async def joined(self, room: str, time: int) -> None:
        """A new member may read a group's past, but none of that was said to Mynah."""
        position = self._positions.setdefault(room, Position(room, time))
        position.time = max(position.time, time)
        await self._store(room, [])

    async def _is_served(self, chat: str) -> bool:
        """No calls are spent on other chats."""
        return await self._host.admits(chat) if is_direct(chat) else chat in await self._host.allowed_rooms()

    async def _catch_up_in(self, chat: str) -> None:
        async with self._locks[chat]:
            is_behind = chat not in self._caught_up and await self._is_served(chat)
            if is_behind and (missed := await self._missed(self._positions[chat])):
                await self._store(chat, missed)
            self._caught_up.add(chat)

    async def _missed(self, position: Position) -> list[Message]:
        found = await self._read(position.chat_id, position.time)
        threads = {each.thread_id: each.time for each in found if each.thread_id} | position.threads
        lately = self._api.now() - THREAD_MILLISECONDS
        older = _latest({thread: time for thread, time in threads.items() if lately < time <= position.time})
        for thread in [*older, *(thread for thread, time in threads.items() if time > position.time)]:
            found += await self._read(thread, position.time)
        for message in found:
            if message.deleted and message.time <= position.time < int(message.update_time):
                await self._host.deleted(message.message_id)
        missed = {message.message_id: message for message in found if message.time > position.time}
        return sorted(missed.values(), key=lambda message: message.time)

    async def _read(self, container: str, since: int) -> list[Message]:
        try:
            return await messages.back_to(self._api, container, since)
        except Denied as refusal:
            log.warning("Cannot catch up in %s: %s", container, refusal)
            return []

    async def _store(self, chat: str, new: list[Message]) -> None:
        position, envelopes = self._positions[chat], []
        in_full = any(each.parent_id or each.msg_type != "text" for each in new) and await self._is_served(
            chat
        )
        for message in new:
            opens_thread = message.thread_id not in position.threads
            if envelope := await self._translator.message(
                chat, message, self._host.menu, in_full=in_full, opens_thread=opens_thread
            ):
                envelopes.append(envelope)
                if message.thread_id and (envelope.mentioned or envelope.direct or not opens_thread):
                    position.threads = _latest(position.threads | {message.thread_id: message.time})
            position.time = max(position.time, message.time)
        await self._host.accept(envelopes, {chat: _encoded(position)})


def _latest(threads: dict[str, int]) -> dict[str, int]:
    return dict(sorted(threads.items(), key=lambda thread: thread[1])[-THREADS_READ:])


def _encoded(position: Position) -> str:
    return msgspec.json.encode(position).decode()
