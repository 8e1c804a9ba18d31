"""Shows whether the nodes share one home: each holds a lock there, which the others must be able to see.

A copy of the home has the locks' files, but not the locks.
"""

import asyncio
import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bot.locks import is_held
from memory.postgres import queue
from memory.store import Store

FOLDER = "run/workers"
ADVICE = "Mount one volume, with working file locks, as the home of every node."


@contextmanager
def marked(home: Path, worker: int) -> Iterator[None]:
    (home / FOLDER).mkdir(parents=True, exist_ok=True)
    with (mark := home / FOLDER / str(worker)).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)


async def elsewhere(store: Store, home: Path, pause: float = 4) -> list[int]:
    """The live nodes whose home is not this one. A live node sends a heartbeat within `pause` seconds."""
    marks = list((home / FOLDER).glob("*"))
    earlier = await store.read(queue.heartbeats)
    for mark in marks:
        if mark.name not in map(str, earlier):
            mark.unlink(missing_ok=True)
    if not (unseen := [worker for worker in earlier if not _is_marked(home, worker)]):
        return []
    await asyncio.sleep(pause)  # each may be joining, leaving or dead
    unseen = [worker for worker in unseen if not _is_marked(home, worker)]
    later = await store.read(queue.heartbeats)
    return sorted(worker for worker in unseen if later.get(worker, earlier[worker]) != earlier[worker])


def _is_marked(home: Path, worker: int) -> bool:
    return is_held(home / FOLDER / str(worker))
