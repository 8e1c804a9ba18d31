"""Stores messages with a position per chat, and fetches what Slack could not deliver."""

import asyncio
import logging
from collections import defaultdict
from decimal import Decimal

from adapters.channel import Host
from adapters.events import decoded
from adapters.slack.api import Api, Denied
from adapters.slack.events import Message, Translator

log = logging.getLogger(__name__)

_THREADS_KEPT = 20  # per chat: those that Mynah last took part in
# Slack allows about 50 history requests a minute. Some are left for chats in which somebody is waiting.
UNPACED_CHATS, SECONDS_PER_CHAT = 20, 2


class History:
    """Lives as long as one socket."""

    def __init__(self, api: Api, translator: Translator, host: Host, cursors: dict[str, str]) -> None:
        self._api, self._translator, self._host, self._cursors = api, translator, host, cursors
        self._behind: dict[str, None] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def survey(self) -> None:
        """List the chats that may have missed something, the most recently used first."""
        chats = list(await self._host.allowed_rooms())
        async for page in self._api.pages("users.conversations", types="im"):
            chats += [chat["id"] for chat in page["channels"] if not chat.get("is_user_deleted")]
        self._behind = dict.fromkeys(sorted(chats, key=self._position, reverse=True))

    async def catch_up(self) -> None:
        for number, chat in enumerate(list(self._behind)):
            await asyncio.sleep(SECONDS_PER_CHAT if number >= UNPACED_CHATS else 0)
            await self.catch_up_in(chat)

    async def catch_up_in(self, chat: str) -> None:
        """A live event waits for this, or it would move the position past older messages."""
        async with self._locks[chat]:
            if chat in self._behind:
                try:
                    await self.store(chat, await self._missed(chat))
                except Denied as refusal:
                    log.warning("Cannot catch up in %s: %s", chat, refusal)
                del self._behind[chat]

    async def store(self, chat: str, messages: list[Message]) -> None:
        envelopes = []
        threads = self._threads(chat)
        for message in messages:
            if self._translator.is_own_arrival(message):
                await self._host.added(chat, await self._translator.chat_name(chat))
            if envelope := await self._translator.message(chat, message, self._host.menu, threads):
                envelopes.append(envelope)
                if message.thread and (envelope.quote or message.thread in threads):
                    threads = [*(each for each in threads if each != message.thread), message.thread]
        if envelopes or len(messages) > 1:  # a lone echo of Mynah's own reply is not worth a commit
            position = max(self._position(chat), *(Decimal(message.ts) for message in messages))
            cursors = {f"seen {chat}": str(position)}
            if threads:
                cursors[f"threads {chat}"] = " ".join(threads[-_THREADS_KEPT:])
            await self._host.accept(envelopes, cursors)
            self._cursors |= cursors

    def _position(self, chat: str) -> Decimal:
        return Decimal(self._cursors.get(f"seen {chat}", self._cursors["first start"]))

    def _threads(self, chat: str) -> list[str]:
        return self._cursors.get(f"threads {chat}", "").split()

    async def _missed(self, chat: str) -> list[Message]:
        """History lists no replies, so older messages are read too, for threads that have grown."""
        position = self._position(chat)
        found = dict[str, Message]()
        async for page in self._api.pages("conversations.history", channel=chat):
            found |= {message.ts: message for message in decoded(Message, page["messages"])}
            if not page["messages"] or Decimal(page["messages"][-1]["ts"]) <= position:
                break
        grown = [ts for ts, message in found.items() if Decimal(message.latest_reply or 0) > position]
        for thread in grown + [ts for ts in self._threads(chat) if ts not in found]:
            try:
                replies = self._api.pages(
                    "conversations.replies", channel=chat, ts=thread, oldest=str(position)
                )
                async for page in replies:
                    found |= {message.ts: message for message in decoded(Message, page["messages"])}
            except Denied as refusal:
                log.info("Skipped the thread %s in %s: %s", thread, chat, refusal)
        joins = [Decimal(ts) for ts, message in found.items() if self._translator.is_own_arrival(message)]
        # Someone who is added to a channel can read its past, but none of that was said to Mynah.
        start = position if f"seen {chat}" in self._cursors else max([position, *joins])
        return [found[ts] for ts in sorted(found, key=Decimal) if Decimal(ts) > start]
