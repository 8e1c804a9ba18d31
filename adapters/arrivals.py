"""Stores the messages of a platform that waits for no acknowledgement, and never sends one again.

Until its commit a message is only in memory. So nothing comes between reading and committing it, all that
arrives during one commit shares the next, and neither a failed commit nor a shutdown drops it.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from itertools import takewhile
from typing import Self

from msgspec import Struct

from adapters.channel import ChannelError, Host
from adapters.envelope import Envelope
from i18n import english

log = logging.getLogger(__name__)
RETRY_SECONDS = 1.0
LAST_SECONDS = 3.0  # for what is left at a shutdown

Work = Callable[[], Awaitable[object]]


class Arrival(Struct):
    envelope: Envelope
    cursors: Mapping[str, str] = {}
    then: Work | None = None  # a request that follows the commit, and holds nothing up


class Arrivals:
    """An async context manager, for the length of `Channel.run`."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._waiting: list[Arrival | Work] = []
        self._changed = asyncio.Event()
        self._requests: set[asyncio.Task[None]] = set()
        self._ending = False
        self.blocked = asyncio.Event()  # set while commits fail
        self.stored = asyncio.Event()  # set while nothing waits
        self.stored.set()

    async def __aenter__(self) -> Self:
        self._storing = asyncio.create_task(self._keep_storing())
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *details: object) -> None:
        """After a lost connection this waits for as long as the database is away."""
        self._ending = True
        self._changed.set()
        try:
            if kind is not asyncio.CancelledError:
                await asyncio.wait([self._storing])
        finally:
            await asyncio.wait([self._storing], timeout=LAST_SECONDS)
            for task in (self._storing, *self._requests):
                task.cancel()
            if self._waiting:
                log.error("%d received messages could not be stored, and are lost", len(self._waiting))

    def add(self, arrival: Arrival | Work) -> None:
        """`Work` is another write, such as a deletion, that must keep its place among the messages."""
        self._waiting.append(arrival)
        self.stored.clear()
        self._changed.set()

    def receiving(self) -> None:
        if not self.blocked.is_set():
            self._host.receiving()

    def in_background(self, request: Work) -> None:
        async def attempt() -> None:
            try:
                await request()
            except ChannelError as error:
                log.info("a request that follows a message failed: %s", error)

        task = asyncio.create_task(attempt())
        self._requests.add(task)
        task.add_done_callback(self._requests.discard)

    async def _keep_storing(self) -> None:
        while self._waiting or not self._ending:
            if not self._waiting:
                self.stored.set()
                self._changed.clear()
                await self._changed.wait()
                continue
            try:
                await self._store_next()
            except Exception:
                if not self.blocked.is_set():
                    log.exception("received messages cannot be stored")
                self.blocked.set()
                self._host.troubled(english("received messages cannot be stored, and wait in memory"))
                await asyncio.sleep(RETRY_SECONDS)
            else:
                if self.blocked.is_set():
                    self.blocked.clear()
                    self._host.receiving()

    async def _store_next(self) -> None:
        if not isinstance(first := self._waiting[0], Arrival):
            await first()
            del self._waiting[0]
            return
        leading = takewhile(lambda one: isinstance(one, Arrival), self._waiting)
        batch = [one for one in leading if isinstance(one, Arrival)]
        cursors = {name: position for one in batch for name, position in one.cursors.items()}
        await self._host.accept([one.envelope for one in batch], cursors)
        del self._waiting[: len(batch)]
        for one in batch:
            if one.then:
                self.in_background(one.then)
