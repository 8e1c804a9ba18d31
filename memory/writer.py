"""Group commit: one thread runs the writes in order, and all that have queued up share one transaction."""

import asyncio
import queue
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection

GROUP_LIMIT = 256

Work = Callable[[Connection], Any]
WriteResult = tuple[Any, Exception | None]


class Writer:
    def __init__(self, commit: Callable[[Sequence[Work]], list[WriteResult]]) -> None:
        """`commit` runs a group as one transaction, in which each may fail alone."""
        self._commit = commit
        self._queue: queue.SimpleQueue[tuple[Work, asyncio.Future[Any]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    def submit(self, work: Work) -> asyncio.Future[Any]:
        """A write is not undone when its caller is cancelled."""
        future = asyncio.get_running_loop().create_future()
        self._queue.put((work, future))
        return future

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        while True:
            group = [self._queue.get()]
            while len(group) < GROUP_LIMIT and not self._queue.empty():
                group.append(self._queue.get())
            if waiting := [entry for entry in group if entry]:
                self._commit_group(waiting)
            if None in group:
                return

    def _commit_group(self, group: list[tuple[Work, asyncio.Future[Any]]]) -> None:
        try:
            results = self._commit([work for work, _ in group])
        except Exception as error:  # such as a full disk: nothing of the group was stored
            results = [(None, error)] * len(group)
        by_loop: dict[asyncio.AbstractEventLoop, list[tuple[asyncio.Future[Any], WriteResult]]] = {}
        for (_, future), result in zip(group, results, strict=True):
            by_loop.setdefault(future.get_loop(), []).append((future, result))
        for loop, outcomes in by_loop.items():
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(_resolve, outcomes)


def _resolve(outcomes: list[tuple[asyncio.Future[Any], WriteResult]]) -> None:
    for future, (result, failure) in outcomes:
        if future.cancelled():
            continue
        if isinstance(failure, StopIteration):  # a future refuses it, and the rest would wait for ever
            future.set_exception(RuntimeError("a write raised StopIteration"))
        elif failure:
            future.set_exception(failure)
        else:
            future.set_result(result)
