"""Searches for an audience."""

import math
from collections.abc import Callable, Iterable, Sequence

from sqlalchemy import Connection, select

from memory.scopes import OPERATOR, Audience, scopes
from memory.search import candidates, hits, languages, related, spoken
from memory.search.candidates import Matches
from memory.search.choice import EmbedderChoice
from memory.search.documents import Kind, extent, partition_of
from memory.search.embedder import Embedder
from memory.search.embedding import RECALL_TIMEOUT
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
    `RECALL_TIMEOUT`: the search then also looks less deep, and does without the embedder under load.

    `multilingual` takes the place of `embedder` if the home's `locale`, or anyone's language, is not English.
    """

    def __init__(
        self,
        store: Store,
        embedder: Embedder | None = None,
        multilingual: Embedder | None = None,
        locale: str = "",
    ) -> None:
        self.store = store
        self.embedder = embedder
        self._locale = locale
        self._choice = EmbedderChoice(store, embedder, multilingual, locale) if embedder else None

    async def embedder_in_use(self) -> Embedder | None:
        return (await self._choice.for_queries()).embedder if self._choice else None

    @property
    def fault(self) -> str:
        """Why search goes by words alone; empty while the embedder works, or if there is none."""
        return self._choice.fault if self._choice else ""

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
        thorough = timeout > RECALL_TIMEOUT

        def out_of_view(db: Connection) -> dict[int, range]:
            return _filled(db, "message", (s for s in since if candidates.any_out_of_view(db, s, only)))

        if not thorough and not await self.store.peek(out_of_view):
            return []
        asked = Query(query)
        limit = min(limit, MOST_HITS)
        pool = max(POOL if thorough else 0, 2 * limit)

        def survey(db: Connection) -> dict[int, range]:
            partitions = out_of_view(db)
            self._settle_language(db, asked, list(partitions))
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
        if not self._choice:
            return await self.store.read(by_words)
        if not (partitions := await self.store.read(survey)):
            return []
        embedding = await self._choice.for_queries()
        matching = self.store.read(match, partitions)  # while the embedder works
        vector = await embedding.query_vector(asked.topic, timeout)
        found = await self.store.read(rank, await matching, vector)
        embedding.read_ahead()
        return found

    async def latest(self, audience: Audience, only: Filter, limit: int) -> list[Message]:
        """The last messages that pass the filter, oldest first."""
        return await self.store.read(hits.latest, _since(audience), only, limit)

    async def related(
        self, kind: Kind, audience: Audience, query: str, limit: int = 5, *, timeout: float = SEARCH_TIMEOUT
    ) -> list[tuple[int, float]]:
        """Ids of facts or skills, best first, with scores from 0 to 1: see `RELEVANT` and `SIMILAR`."""
        read = self.store.read if timeout > RECALL_TIMEOUT else self.store.peek
        if not await read(_filled, kind, audience.scopes):
            return []
        asked = Query(query)
        vector = None

        def find(db: Connection) -> list[tuple[int, float]]:
            self._settle_language(db, asked, audience.scopes)
            return related.find(db, kind, audience.scopes, asked, limit, vector() if vector else None)

        if not asked.terms:
            return []
        if not self._choice:
            return await self.store.read(find)
        embedding = await self._choice.for_queries()
        vector = await embedding.query_vector(asked.text, timeout)
        found = await self.store.read(find)
        embedding.read_ahead()
        return found

    async def run(self) -> None:
        """Fetch the embedder, and give vectors to new rows until cancelled."""
        if self._choice:
            await self._choice.run()

    async def stand_by(self) -> None:
        """Fetch the embedder for queries alone."""
        if self._choice:
            await self._choice.stand_by()

    async def catch_up(self, progress: Callable[[int], None] = lambda _: None) -> None:
        """Give every row its vector now. Raises the embedder's error if it cannot."""
        if self._choice:
            await self._choice.catch_up(progress)

    async def close(self) -> None:
        if self._choice:
            await self._choice.close()

    def _settle_language(self, db: Connection, query: Query, of_scopes: Sequence[int]) -> None:
        if query.language in ("", languages.OTHER) and of_scopes:
            query.read_in([self._locale, *spoken.in_scopes(db, of_scopes)])


def _since(audience: Audience) -> dict[int, float]:
    """The scopes whose messages may be read, each from when on."""
    return dict(audience.rooms) | dict.fromkeys(audience.scopes, audience.since or -math.inf)


def _filled(db: Connection, kind: Kind, of_scopes: Iterable[int]) -> dict[int, range]:
    """The keys of each scope that has any."""
    return {scope: keys for scope in of_scopes if (keys := extent(db, partition_of(kind, scope)))}
