"""Times search on a large history in one scope, and on a small one beside it.

    python -m benchmarks.search [MESSAGES ...] [--keep FOLDER] [--postgres]

Words follow Zipf's law. Vectors are synthetic and the query's is ready
made, so the embedder's own time is not included. A million messages take some minutes to store: pass `--keep`
to use them again.
"""

import argparse
import asyncio
import tempfile
import time
import zlib
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import numpy as np
from sqlalchemy import bindparam, update

from memory import sessions, transcripts
from memory.postgres.store import PostgresStore
from memory.scopes import Audience
from memory.search import RECALL_TIMEOUT, Searcher
from memory.search.documents import documents, extent, partition_of
from memory.store import Store
from memory.transcripts import Entry
from tests.servers.postgres import Postgres

LARGE, SMALL = 10, 11
SESSION = 1000
DIMENSIONS = 384
QUERIES = 100
SYLLABLES = [c + v for c in "bdfgklmnprtvz" for v in "aiou"]
GRAMMAR = "the i to and a you it of that is in my for was with on have so but we".split()  # noqa: SIM905
WORDS = np.array(GRAMMAR + [a + b + c for c in SYLLABLES[:20] for a in SYLLABLES for b in SYLLABLES])
FREQUENCIES = np.cumsum(1 / np.arange(3, len(WORDS) + 3))
random = np.random.default_rng(1)


def sentences(count: int, length: int) -> list[str]:
    ranks = np.searchsorted(FREQUENCIES, random.random((count, length)) * FREQUENCIES[-1])
    return [" ".join(row) for row in WORDS[ranks].tolist()]


def vectors(count: int) -> np.ndarray:
    """Like a real embedder's, they share most of their direction."""
    made = 1.7 + random.standard_normal((count, DIMENSIONS), np.float32)
    return made / np.linalg.norm(made, axis=1, keepdims=True)


class Synthetic:
    name, ready = "synthetic", True

    async def prepare(self) -> None: ...

    async def close(self) -> None: ...

    async def embed(self, texts: Sequence[str], purpose: str) -> list[bytes]:
        return [vector.tobytes() for vector in vectors(len(texts))]


def fill(store: Store, scope: int, size: int) -> None:
    """All but the last message get their vectors here; the searcher gives it one, as it would any."""
    partition = partition_of("message", scope)
    save = update(documents).where(documents.c.key == bindparam("of"))
    with store.reading() as db:
        filled = len(extent(db, partition))
    for done in range(filled, size, SESSION):
        with store.writing() as db:
            entries = [
                Entry(role="user", sender=("Ann", "Bob")[n % 2], text=text, time=1.6e9 + 60 * (done + n))
                for n, text in enumerate(sentences(SESSION, 22))
            ]
            transcripts.append(db, scope, sessions.start(db, scope, "benchmark").id, entries)
            stored = (vectors(SESSION) * 700).clip(-127, 127).astype(np.int8)
            embedder = zlib.crc32(Synthetic.name.encode())
            rows = [
                {"of": partition + done + n, "vector": v.tobytes(), "embedder": embedder}
                for n, v in enumerate(stored, 1)
            ]
            db.execute(save, rows[:-1] if done + SESSION == size else rows)


async def measure(label: str, search: Callable[[str], Awaitable[object]]) -> None:
    times = []
    for text in sentences(QUERIES + 1, 9):
        started, cpu = time.perf_counter(), time.process_time()
        await search(f"What did Ann say about {text}?")
        times.append((time.perf_counter() - started, time.process_time() - cpu))
        # The first search loads the vectors. On PostgreSQL it leaves that to the background.
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
    wall, cpu_times = 1000 * np.array(times[1:]).T
    p50, p95 = np.percentile(wall, [50, 95])
    print(f"{label:44}{1000 * times[0][0]:9.1f}{p50:8.1f}{p95:8.1f}{np.percentile(cpu_times, 95):9.1f}")


async def run(store: Store, size: int) -> None:
    with store:
        words, hybrid = Searcher(store), Searcher(store, Synthetic())
        fill(store, SMALL, SESSION)
        await hybrid.catch_up()
        await measure(
            "1,000 before the others are stored, hybrid", lambda q: hybrid.messages(Audience(SMALL), q)
        )
        fill(store, LARGE, size)
        await hybrid.catch_up()
        await measure(f"1,000 beside {size:,}, hybrid", lambda q: hybrid.messages(Audience(SMALL), q))
        await measure(f"{size:,}, hybrid", lambda q: hybrid.messages(Audience(LARGE), q))
        await measure(f"{size:,}, words", lambda q: words.messages(Audience(LARGE), q))
        for count, scope in (SESSION, SMALL), (size, LARGE):
            await measure(
                f"{count:,}, words, as for a turn",
                lambda q, scope=scope: words.messages(Audience(scope), q, 6, timeout=RECALL_TIMEOUT),  # type: ignore[misc]
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[100_000])
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--postgres", action="store_true")
    arguments = parser.parse_args()
    print(f"{'Messages (times in ms)':44}{'first':>9}{'p50':>8}{'p95':>8}{'CPU p95':>9}")
    with tempfile.TemporaryDirectory() as folder:
        for size in arguments.sizes:
            if arguments.postgres:
                with Postgres() as server:
                    asyncio.run(run(PostgresStore.connect(server.url(server.create())), size))
            else:
                asyncio.run(run(Store.open((arguments.keep or Path(folder)) / f"search-{size}.db"), size))


if __name__ == "__main__":
    main()
