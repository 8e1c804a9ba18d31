"""Keeps writes within a platform's limits."""

import asyncio
import time

from adapters.channel import Limits, Pace

CAUTION_SECONDS = 60  # after a rate limit, every write keeps to the overall pace for this long
CHATS_REMEMBERED = 2000


class Bucket:
    """A token bucket, kept as the time at which it will be full again."""

    def __init__(self, pace: Pace | None) -> None:
        self._pace = pace
        self._full_at = 0.0

    def delay(self, spare: int = 0) -> float:
        """How long until a write is allowed, with `spare` more left over."""
        if self._pace is None:
            return 0
        allowance = max(self._pace.burst - 1 - spare, 0) / self._pace.per_second
        return self._full_at - allowance - time.monotonic()

    def spend(self) -> None:
        if self._pace:
            self._full_at = max(self._full_at, time.monotonic()) + 1 / self._pace.per_second

    @property
    def full(self) -> bool:
        return self._full_at <= time.monotonic()


class ChatPace:
    """One chat's rate limits. Its threads share them."""

    def __init__(self, channel: "ChannelPace", limits: Limits) -> None:
        self._channel = channel
        self._writes = Bucket(limits.writes)
        self._drafts = Bucket(limits.drafts) if limits.drafts else None
        self._blocked_until = 0.0

    @property
    def blocked(self) -> bool:
        return self._blocked_until > time.monotonic()

    @property
    def is_idle(self) -> bool:
        return not self.blocked and self._writes.full and (self._drafts is None or self._drafts.full)

    def block(self, seconds: float) -> None:
        self._blocked_until = max(self._blocked_until, time.monotonic() + seconds)
        self._channel.cautious_until = time.monotonic() + CAUTION_SECONDS

    async def write(self, bulk: bool = False) -> None:
        await self._take(self._writes, 0, bulk)

    async def preview(self) -> None:
        """A preview leaves room for the final text."""
        await self._take(self._drafts or self._writes, 0 if self._drafts else 1, bulk=False)

    async def _take(self, bucket: Bucket, spare: int, bulk: bool) -> None:
        if bulk or self._channel.cautious_until > time.monotonic():
            await self._channel.take()
        while (delay := max(bucket.delay(spare), self._blocked_until - time.monotonic())) > 0:
            await asyncio.sleep(delay)
        bucket.spend()


class ChannelPace:
    def __init__(self, overall: Pace | None) -> None:
        self.cautious_until = 0.0
        self._overall = Bucket(overall)
        self._queue = asyncio.Lock()
        self._chats: dict[str, ChatPace] = {}

    def chat(self, chat: str, limits: Limits) -> ChatPace:
        if chat not in self._chats:
            if len(self._chats) % CHATS_REMEMBERED == CHATS_REMEMBERED - 1:
                self._chats = {name: pace for name, pace in self._chats.items() if not pace.is_idle}
            self._chats[chat] = ChatPace(self, limits)
        return self._chats[chat]

    async def take(self) -> None:
        async with self._queue:
            await asyncio.sleep(max(self._overall.delay(), 0))
            self._overall.spend()
