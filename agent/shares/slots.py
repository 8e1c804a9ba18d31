"""A semaphore that scopes share fairly: each has a limit of its own, and there is one overall."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager


class Slots:
    """What comes free goes to the waiting scope that holds least, and among equals to each in turn.

    Within a scope, the first to ask is served first. An amount may stand for anything, such as megabytes.
    """

    def __init__(self, total: int, per_scope: int) -> None:
        self.total = total
        self.per_scope = min(per_scope, total)
        self._held: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, deque[tuple[int, asyncio.Future[None]]]] = {}

    @asynccontextmanager
    async def hold(self, scope: Hashable, amount: int = 1) -> AsyncIterator[None]:
        """An amount beyond a scope's limit counts as all of it."""
        amount = min(amount, self.per_scope)
        await self.take(scope, amount)
        try:
            yield
        finally:
            self.give(scope, amount)

    async def take(self, scope: Hashable, amount: int = 1) -> None:
        if amount > self.per_scope:
            raise ValueError(f"a scope may hold {self.per_scope}, not {amount}")
        granted = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(scope, deque()).append((amount, granted))
        self._grant()
        try:
            await granted
        except asyncio.CancelledError:
            self.give(scope, 0 if granted.cancelled() else amount)
            raise

    def give(self, scope: Hashable, amount: int = 1) -> None:
        self.adjust(scope, -amount)

    def adjust(self, scope: Hashable, change: int) -> None:
        """Correct what a scope holds to what it really uses. This never waits, and may pass the limits."""
        self._held[scope] += change
        if not self._held[scope]:
            del self._held[scope]
        self._grant()

    def _grant(self) -> None:
        while self._held.total() < self.total and (ready := self._ready()):
            scope = min(ready, key=self._held.__getitem__)
            amount, granted = self._waiting[scope][0]
            if self._held.total() + amount > self.total:
                return  # or smaller requests could starve this one
            self._held[scope] += amount
            granted.set_result(None)
            self._waiting[scope] = self._waiting.pop(scope)  # to the back of the line

    def _ready(self) -> list[Hashable]:
        """The scopes whose next request is within their own limit, up to the first that holds nothing."""
        ready, emptied = [], []
        for scope, queue in self._waiting.items():
            while queue and queue[0][1].done():
                queue.popleft()
            if not queue:
                emptied.append(scope)
            elif self._held[scope] + queue[0][0] <= self.per_scope:
                ready.append(scope)
                if not self._held[scope]:  # thousands may be waiting behind it
                    break
        for scope in emptied:
            del self._waiting[scope]
        return ready
