"""Gets vectors from the embedder: a query's at once, and the stored rows' in the background."""

import asyncio
import logging
import time
import zlib
from array import array
from collections import deque
from collections.abc import Callable

from sqlalchemy import Connection, bindparam, func, or_, select, update

from memory import locks
from memory.search import references
from memory.search.documents import EMBEDDED_CHARACTERS, documents, messages
from memory.search.embedder import Embedder
from memory.search.vectors import BinaryIndexes, QueryVector
from memory.store import Store

log = logging.getLogger(__name__)

RECALL_TIMEOUT = 0.25  # seconds that a turn waits for the embedder; it usually takes a tenth of that
QUERY_CHARACTERS = 280
BURST = 8  # different queries within `BURST_SECONDS` mean that the bot is under load
BURST_SECONDS = 0.25
IDLE_SECONDS = 1.0  # seconds without a query before the background work goes on
LONGEST_DELAY = 30  # seconds after which it goes on regardless
POLL = 2.0
LONGEST_PAUSE = 60  # seconds between tries of an embedder that fails
BATCH = 8

_PENDING = (
    select(
        documents.c.key,
        documents.c.item,
        documents.c.text,
        messages.c.sender,
        func.substr(messages.c.text, 1, EMBEDDED_CHARACTERS),
    )
    .outerjoin_from(
        documents, messages, (documents.c.kind == "message") & (messages.c.id == documents.c.item)
    )
    .where(documents.c.embedder.is_(None))
    .order_by(documents.c.key)
    .limit(bindparam("limit"))
)
# A row may have been replaced, under the same key, while its text was with the embedder.
_SAVE = update(documents).where(
    documents.c.key == bindparam("of_key"),
    documents.c.item == bindparam("of_item"),
    documents.c.text.is_not_distinct_from(bindparam("of_text")),
)


def pack(vector: bytes) -> bytes:
    """One byte for each dimension. The length is lost, and is 1 anyway."""
    values = array("f", vector)
    scale = 127 / (max(map(abs, values)) or 1)
    return array("b", [round(value * scale) for value in values]).tobytes()


def _drop_other_embedders(db: Connection, embedder: int) -> bool:
    """Drop some of the vectors of other embedders, and say whether there were any."""
    other = or_(documents.c.embedder < embedder, documents.c.embedder > embedder)  # `!=` would use no index
    some = select(documents.c.key).where(other).limit(2000)
    dropping = update(documents).where(documents.c.key.in_(some)).values(embedder=None, vector=None)
    return bool(db.execute(dropping).rowcount)


class Embedding:
    def __init__(self, store: Store, embedder: Embedder) -> None:
        self._store = store
        self.embedder = embedder
        self._id = zlib.crc32(embedder.name.encode())
        self._indexes = BinaryIndexes(self._id)
        self._references: list[bytes] = []
        self._queries: dict[str, asyncio.Task[bytes | None]] = {}  # the last few, as recallers ask the same
        self._asked: deque[float] = deque([0.0], BURST)
        self._reading: asyncio.Task[None] | None = None
        self.fault = ""  # why the last use of the embedder failed; empty once it works again

    async def query_vector(self, text: str, timeout: float) -> Callable[[], QueryVector] | None:
        """A function that builds it, to be called off the event loop; `None` if the embedder is too slow."""
        hurried = timeout <= RECALL_TIMEOUT
        if len(text) > QUERY_CHARACTERS:
            text = f"{text[: QUERY_CHARACTERS // 2]} {text[-QUERY_CHARACTERS // 2 + 1 :]}"
        task = self._queries.get(text)
        if task is None or (task.done() and not task.result()):
            if not timeout or not self.embedder.ready or (self._is_overloaded() and hurried):
                return None
            task = self._queries[text] = asyncio.create_task(self._embed_query(text))
            for old in [old for old, asked in self._queries.items() if asked.done()][:-BURST]:
                del self._queries[old]
        if not task.done() and timeout:
            await asyncio.wait([task], timeout=timeout)
        if task.done() and not task.cancelled() and (vector := task.result()):
            return lambda: QueryVector(text, vector, self._references, self._indexes, hurried)
        return None

    def read_ahead(self) -> None:
        """Bring into memory, in the background, the vectors that a search has left unread."""
        if self._indexes.behind and (not self._reading or self._reading.done()):
            self._reading = asyncio.create_task(self._read_ahead())

    async def _read_ahead(self) -> None:
        try:
            while self._indexes.behind:
                await self._store.read(self._indexes.read_some)
        except Exception as error:
            self._report(error)

    def _is_overloaded(self) -> bool:
        self._asked.append(now := time.monotonic())
        waiting = sum(not task.done() for task in self._queries.values())
        return waiting >= 2 or (len(self._asked) == BURST and now - self._asked[0] < BURST_SECONDS)

    async def _embed_query(self, text: str) -> bytes | None:
        try:
            self._references = self._references or await self._store.read(references.load, self._id)
            # Without references, this embedder has made no vector to compare with.
            return (await self.embedder.embed([text], "query"))[0] if self._references else None
        except Exception as error:
            self._report(error)
            return None

    async def has_vectors(self) -> bool:
        return bool(await self._store.read(references.load, self._id))

    async def starts(self) -> bool:
        """If it does not, `fault` says why."""
        try:
            await self.embedder.prepare()
        except Exception as error:
            self.fault = str(error)
            return False
        self.fault = ""
        return True

    async def catch_up(self, progress: Callable[[int], None] = lambda _: None) -> None:
        """Give every row its vector now. `progress` is told how many more are done."""
        await self._prepare()
        while done := await self._embed_some(8 * BATCH):
            progress(done)

    async def run(self) -> None:
        pause = POLL
        while True:
            try:
                await self._prepare()
                while True:
                    await self._wait_until_idle()
                    done = await self._embed_some(BATCH)
                    if self.fault and not done:  # no row is left to show whether it works again
                        await self.embedder.embed(["."], "passage")
                    self.fault = ""
                    if not done:
                        await asyncio.sleep(POLL)
                    pause = POLL
            except Exception as error:
                self._report(error)
                await asyncio.sleep(pause := min(2 * pause, LONGEST_PAUSE))

    async def close(self) -> None:
        tasks = [task for task in (*self._queries.values(), self._reading) if task]
        self._queries = {}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.embedder.close()

    async def _prepare(self) -> None:
        await self.embedder.prepare()
        while await self._store.write(_drop_other_embedders, self._id):
            pass

    async def _wait_until_idle(self) -> None:
        deadline = time.monotonic() + LONGEST_DELAY
        while (wait := min(self._asked[-1] + IDLE_SECONDS, deadline) - time.monotonic()) > 0:
            await asyncio.sleep(wait)

    async def _embed_some(self, limit: int) -> int:
        rows = await self._store.read(lambda db: db.execute(_PENDING, {"limit": limit}).all())
        if not rows:
            return 0
        self._references = self._references or await self._store.read(references.load, self._id)
        if not self._references:
            made = [pack(vector) for vector in await self.embedder.embed(references.TEXTS, "passage")]
            await self._store.write(references.save, self._id, made)
            self._references = made
        texts = [text or (f"{sender}: {said}" if sender else said or "") for _, _, text, sender, said in rows]
        vectors = await self._embed_passages(texts)
        values = [
            {"of_key": key, "of_item": item, "of_text": text, "embedder": self._id, "vector": pack(vector)}
            for (key, item, text, _, _), vector in zip(rows, vectors, strict=True)
        ]
        await self._store.write(locks.under(lambda db: db.execute(_SAVE, values).close(), locks.VECTORS))
        return len(rows)

    async def _embed_passages(self, texts: list[str]) -> list[bytes]:
        """One text that the embedder refuses must not hold up all that follow it; it is left to its words."""
        try:
            return await self.embedder.embed(texts, "passage")
        except Exception as error:
            [blank] = await self.embedder.embed(["."], "passage")  # raises if nothing works
            if len(texts) > 1:
                return [vector for text in texts for vector in await self._embed_passages([text])]
            log.warning("A text is indexed by its words alone: %s", error)
            return [blank]

    def _report(self, error: Exception) -> None:
        if str(error) != self.fault:
            self.fault = str(error)
            log.warning("Searching by words alone for now: %s", error)
