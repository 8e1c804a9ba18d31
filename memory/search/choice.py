"""Moves a home from the English embedder to the multilingual one, once anyone uses another language.

The stored vectors record the move, so every process of the home follows it, and it is never undone.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine

from memory.search import embedding, spoken
from memory.search.embedder import Embedder
from memory.search.embedding import Embedding
from memory.store import Store

log = logging.getLogger(__name__)

POLL = 5.0


class EmbedderChoice:
    def __init__(self, store: Store, first: Embedder, multilingual: Embedder | None, locale: str) -> None:
        self._store = store
        self._first = self.current = Embedding(store, first)
        self._next = Embedding(store, multilingual) if multilingual else None  # until it is the current one
        self._is_needed = spoken.is_foreign(locale)
        self._census = spoken.Census()
        self._has_looked = False
        self._moving = asyncio.Lock()

    @property
    def fault(self) -> str:
        return self.current.fault or (self._next.fault if self._next else "")

    async def for_queries(self) -> Embedding:
        """The one that made the stored vectors."""
        if not self._has_looked:
            await self._follow()
            self._has_looked = True
        return self.current

    async def stand_by(self) -> None:
        """Have the right model at hand, in a process that may leave the indexing to another."""
        await self._until_moved(lambda: self.current.embedder.prepare())
        await self.current.embedder.prepare()

    async def run(self) -> None:
        await asyncio.sleep(embedding.IDLE_SECONDS)  # the first reply comes first
        await self._until_moved(self._first.run)
        await self.current.run()

    async def catch_up(self, progress: Callable[[int], None]) -> None:
        await self._consider_moving()
        await self.current.catch_up(progress)

    async def close(self) -> None:
        for one in filter(None, {self._first, self.current, self._next}):
            await one.close()

    async def _until_moved(self, meanwhile: Callable[[], Coroutine[None, None, None]]) -> None:
        await self._consider_moving()
        if not self._next:
            return
        working = asyncio.create_task(meanwhile())
        try:
            while self._next:
                await asyncio.sleep(POLL)
                await self._consider_moving()
        finally:
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)
        await self._first.close()

    async def _follow(self) -> None:
        if (multilingual := self._next) and await multilingual.has_vectors():
            self.current, self._next = multilingual, None

    async def _consider_moving(self) -> None:
        """The English embedder goes on until the other one works, which it never may without a network."""
        async with self._moving:
            await self._follow()
            if not (multilingual := self._next):
                return
            self._is_needed = self._is_needed or await self._store.read(self._census.finds_another_language)
            if self._is_needed and await multilingual.starts():
                log.info("Search now uses the multilingual embedder")
                self.current, self._next = multilingual, None
