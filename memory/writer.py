"""Group commit: one thread runs the writes in order, and all that have queued up share one transaction."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from sqlalchemy import Connection

GROUP_LIMIT = 256

Work = Callable[[Connection], Any]
WriteResult = tuple[Any, Exception | None]


class Writer:
    def __init__(self, commit: Callable[[Sequence[Work]], list[WriteResult]]) -> None:
        """`commit` runs a group as one transaction, in which each may fail alone."""
        self._commit = commit
        self._queue: queue.SimpleQueue[tuple[Work, Future[Any]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    def submit(self, work: Work) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()  # a write is not undone when its caller is cancelled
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

    def _commit_group(self, group: list[tuple[Work, Future[Any]]]) -> None:
        try:
            results = self._commit([work for work, _ in group])
        except Exception as error:  # such as a full disk: nothing of the group was stored
            results = [(None, error)] * len(group)
        for (_, future), (result, failure) in zip(group, results, strict=True):
            if failure:
                future.set_exception(failure)
            else:
                future.set_result(result)
