"""Searches for an audience."""

import math
from collections.abc import Callable, Iterable

from sqlalchemy import Connection, select

from memory.scopes import OPERATOR, Audience, scopes
from memory.search import candidates, hits, related
from memory.search.candidates import Matches
from memory.search.documents import Kind, extent, partition_of
from memory.search.embedder import Embedder
from memory.search.embedding import RECALL_TIMEOUT, Embedding
from memory.search.hits import Hit, Message
from memory.search.query import ANY, Filter, Query
from memory.search.ranking import Ranking
from memory.search.vectors import QueryVector
from memory.store import Store

SEARCH_TIMEOUT = 3.0  # seconds to wait for the embedder, when someone asked for a search
MOST_HITS = 1000
POOL = 160  # candidates that are read and ranked


class Searcher:
    """`timeout` is how long to wait for the embedder before going by words alone. On a turn's path, pass
    `RECALL_TIMEOUT`: the search then also looks less deep, and does without the embedder under load."""

    def __init__(self, store: Store, embedder: Embedder | None = None) -> None:
        self.store = store
        self.embedder = embedder
        self._embedding = Embedding(store, embedder) if embedder else None

    @property
    def fault(self) -> str:
        """Why search goes by words alone; empty while the embedder works, or if there is none."""
        return self._embedding.fault if self._embedding else ""

    async def everything(self) -> Audience:
        """The audience of the operator's own tools, which read every scope. Never give it to a turn."""
        others = select(scopes.c.id).where(scopes.c.id != OPERATOR)
        return Audience(OPERATOR, linked=await self.store.read(lambda db: tuple(db.scalars(others))))

    async def messages(
        self,
        audience: Audience,
        query: str,
        limit: int = 10,
        only: Filter = ANY,
        *,
        neighbours: int = 0,
        least: float = 0,
        timeout: float = SEARCH_TIMEOUT,
    ) -> list[Hit]:
        """The best messages first, each with up to `neighbours` messages on either side.

        Those whose `relevance` is under `least` are left out.
        """
        since = _since(audience)
        asked = Query(query)
        limit = min(limit, MOST_HITS)
        thorough = timeout > RECALL_TIMEOUT
        pool = max(POOL if thorough else 0, 2 * limit)

        def survey(db: Connection) -> dict[int, range]:
            partitions = _filled(db, "message", (s for s in since if candidates.any_out_of_view(db, s, only)))
            asked.set_names(candidates.senders_named(db, partitions, asked))
            return partitions

        def match(db: Connection, partitions: dict[int, range]) -> Matches:
            return Matches(db, partitions, since, asked, only, thorough)

        def rank(db: Connection, matches: Matches, vector: Callable[[], QueryVector] | None) -> list[Hit]:
            best = Ranking(asked, matches, vector() if vector else None).best(db, since, only, pool, limit)
            found = [hit for hit in best if hit.relevance >= least]
            for hit in found if neighbours else ():
                hits.add_neighbours(db, hit, neighbours, since[hit.scope])
            return found

        def by_words(db: Connection) -> list[Hit]:
            return rank(db, match(db, partitions), None) if (partitions := survey(db)) else []

        if not asked.terms:
            return []
        if not self._embedding:
            return await self.store.read(by_words)
        if not (partitions := await self.store.read(survey)):
            return []
        matching = self.store.read(match, partitions)  # while the embedder works
        vector = await self._embedding.query_vector(asked.topic, timeout)
        found = await self.store.read(rank, await matching, vector)
        self._embedding.read_ahead()
        return found

    async def latest(self, audience: Audience, only: Filter, limit: int) -> list[Message]:
        """The last messages that pass the filter, oldest first."""
        return await self.store.read(hits.latest, _since(audience), only, limit)

    async def related(
        self, kind: Kind, audience: Audience, query: str, limit: int = 5, *, timeout: float = SEARCH_TIMEOUT
    ) -> list[tuple[int, float]]:
        """Ids of facts or skills, best first, with scores from 0 to 1: see `RELEVANT` and `SIMILAR`."""
        asked = Query(query)
        vector = None
        if not asked.terms:
            return []
        if self._embedding:
            if timeout and not await self.store.read(_filled, kind, audience.scopes):
                return []
            vector = await self._embedding.query_vector(asked.text, timeout)
        found = await self.store.read(
            lambda db: related.find(db, kind, audience.scopes, asked, limit, vector() if vector else None)
        )
        if self._embedding:
            self._embedding.read_ahead()
        return found

    async def run(self) -> None:
        """Fetch the embedder, and give vectors to new rows until cancelled."""
        if self._embedding:
            await self._embedding.run()

    async def catch_up(self, progress: Callable[[int], None] = lambda _: None) -> None:
        """Give every row its vector now. Raises the embedder's error if it cannot."""
        if self._embedding:
            await self._embedding.catch_up(progress)

    async def close(self) -> None:
        if self._embedding:
            await self._embedding.close()


def _since(audience: Audience) -> dict[int, float]:
    """The scopes whose messages may be read, each from when on."""
    return dict(audience.rooms) | dict.fromkeys(audience.scopes, audience.since or -math.inf)


def _filled(db: Connection, kind: Kind, of_scopes: Iterable[int]) -> dict[int, range]:
    """The keys of each scope that has any."""
    return {scope: keys for scope in of_scopes if (keys := extent(db, partition_of(kind, scope)))}
