"""Runs the functions of this package against the database, off the event loop."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from memory import migrations, signals
from memory.sqlite import connections, files, word_spans
from memory.sqlite.checkpoints import Checkpoints
from memory.writer import Work, Writer, WriteResult

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")
READERS = 3
POLL_INTERVAL = 1
SCRUB_TIMEOUT = 5  # seconds for which a command in a chat waits for a scrub
IMPORT_PAUSE = 0.11  # seconds between an import's large writes, in which others can finish a turn
STEP_PAUSE = 0.004  # seconds between the steps of a long write, in which other writers get the lock
STEP_SECONDS = 0.015  # for which each of those steps should hold the lock
YIELD_SECONDS = 0.025  # seconds for which a long write yields to another writer
MOST_YIELDS = 4  # in a row
SMALLEST_BATCH, FIRST_BATCH, LARGEST_BATCH = 20, 200, 4000


class _Unsynced(partial[Any]):
    pass


class Store:
    """The store on SQLite, and the base of `PostgresStore`."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.signals = signals.Listeners()
        self._writer = Writer(self._commit)
        self._write_connection: Connection | None = None
        self._readers = ThreadPoolExecutor(READERS, "reader")
        self._peek_connection: Connection | None = None
        self._peek_lock = threading.Lock()  # several event loops may share a store
        self._writes = 0
        self._checkpoints: Checkpoints | None = None
        self._scrubbing: dict[asyncio.AbstractEventLoop, asyncio.Lock] = {}
        self._scrubs_begun = self._last_whole_scrub = 0
        self._write_lock = threading.Lock()  # keeps commits from between the steps of emptying the log

    @classmethod
    def open(cls, path: Path, *, keep_copy: bool = True) -> Self:
        # Read-only, since an ordinary connection would change a file that may then be refused.
        version = files.format_of(path) if path.exists() else None
        migrations.refuse_newer(version)
        store = cls(connections.connect(path))
        try:
            store._checkpoints = Checkpoints(store.engine, path)
            if version != migrations.CURRENT:
                with store.writing() as db:
                    migrations.bring_up_to_date(db, keep_copy)
        except BaseException:
            store.close()
            raise
        return store

    def write(
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Run `function` as one transaction, in the order of the calls. It is done once it is on disk."""
        self._writes += 1
        return self._writer.submit(_in_this_context(function, *args, **kwargs))

    def write_unsynced(
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Like `write`, for what a turn would simply do again.

        It outlasts a crash at once, and a power cut once any later `write` has changed something.
        """
        self._writes += 1
        return self._writer.submit(_Unsynced(_in_this_context(function, *args, **kwargs)))

    def read(
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        return asyncio.wrap_future(
            self._readers.submit(self._read, _in_this_context(function, *args, **kwargs))
        )

    async def peek(
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `read`, for the few rows that an index finds. It may return without yielding.

        On SQLite, where no writer blocks a reader, that takes less time than a hand-over to a thread.
        """
        with self._peek_lock:
            db = self._peek_connection = self._peek_connection or self.engine.connect()
            try:
                return function(db, *args, **kwargs)
            finally:
                if db.in_transaction():
                    db.rollback()

    async def write_in_steps(self, step: Callable[[Connection], object]) -> None:
        """Write until `step` returns false. It yields to other writers, so a turn waits only once."""
        seen: tuple[int, int] | None = None
        yields = own_writes = 0

        def unless_busy(db: Connection) -> bool:
            nonlocal seen, yields
            before = seen
            seen = (self._writes - own_writes, self._foreign_writes(db))
            yields = yields + 1 if before not in (None, seen) and yields < MOST_YIELDS else 0
            return bool(yields or step(db))

        while await self.write(unless_busy):
            own_writes += 1
            await asyncio.sleep(YIELD_SECONDS if yields else STEP_PAUSE)

    async def write_in_batches(
        self, function: Callable[[Connection, list[T]], object], items: list[T]
    ) -> None:
        """Each batch is as large as takes a few milliseconds."""
        done = 0
        size = FIRST_BATCH

        def step(db: Connection) -> bool:
            nonlocal done, size
            began = time.perf_counter()
            function(db, items[done : done + size])
            fitting = int(size * STEP_SECONDS / (time.perf_counter() - began))
            done += size
            size = max(SMALLEST_BATCH, min(fitting, 2 * size, LARGEST_BATCH))
            return done < len(items)

        if items:
            await self.write_in_steps(step)

    async def scrub(self, timeout: float | None = None) -> bool:
        """Leave nothing that was deleted in the database's files. False if that is still under way.

        Where it can take long, it goes on in the background after `timeout` seconds.
        """
        await self.resume_scrub()
        return True

    async def resume_scrub(self) -> None:
        """Run any pending scrub, even an interrupted one. Callers that come meanwhile share the next run."""
        needed = self._scrubs_begun + 1
        async with self._scrubbing.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            if self._last_whole_scrub < needed:
                number = self._scrubs_begun = self._scrubs_begun + 1
                await self._scrub()
                self._last_whole_scrub = number

    async def _scrub(self) -> None:
        """Takes time in proportion to what was deleted."""
        while purge := await self.read(word_spans.next_purge):
            await self.write_in_batches(purge.strike, purge.terms)
            await self.write(purge.finish)
            await asyncio.sleep(STEP_PAUSE)
        deadline = time.monotonic() + connections.LOCK_TIMEOUT
        while not await asyncio.wrap_future(self._readers.submit(self._empty_log)):
            if self._checkpoints and self._checkpoints.is_surveying:
                deadline = time.monotonic() + connections.LOCK_TIMEOUT
            elif time.monotonic() > deadline:
                log.warning("deleted text stays in mynah.db-wal for now, as something is still reading it")
                return
            await asyncio.sleep(STEP_PAUSE)

    async def changes(self) -> AsyncIterator[None]:
        """Yields soon after another process has written, whose signals do not reach this one."""
        seen = await self.write(connections.data_version)
        while True:
            await asyncio.sleep(POLL_INTERVAL)
            if seen != (seen := await self.write(connections.data_version)):
                yield

    def reading(self) -> Connection:
        """This and `writing` are for code without an event loop."""
        return self.engine.connect()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.engine.connect() as db:
            with connections.waiting_at_most(db, connections.LOCK_POLL):
                connections.begin_write(db)
            yield db
            db.commit()
            self.signals.relay(db)
        with self._write_lock:
            self._checkpoint()

    def close(self) -> None:
        self._readers.shutdown()
        self._writer.close()
        for connection in filter(None, [self._write_connection, self._peek_connection]):
            connection.close()
        self._checkpoint(closing=True)
        self.engine.dispose()
        if self._checkpoints:
            self._checkpoints.close()
            self._checkpoints = None

    def _foreign_writes(self, db: Connection) -> int:
        """Changes when another process has written."""
        return connections.data_version(db)

    def _read(self, work: Callable[[Connection], T]) -> T:
        with self.reading() as db:
            return work(db)

    def _commit(self, group: Sequence[Work]) -> list[WriteResult]:
        if not self._write_connection:
            self._write_connection = self.engine.connect()
            connections.wait_at_most(self._write_connection, connections.LOCK_POLL)
        with self._write_lock:
            synced = not all(isinstance(work, _Unsynced) for work in group)
            results = connections.commit(self._write_connection, group, synced)
            self.signals.relay(self._write_connection)
            self._checkpoint()
        return results

    def _checkpoint(self, closing: bool = False) -> None:
        """When closing, this precedes SQLite's own checkpoint. After a failure, the next one catches up."""
        if self._checkpoints and self._checkpoints.is_due(closing):
            with suppress(sqlite3.Error, DBAPIError, OSError):
                self._checkpoints.run(timeout=0)

    def _empty_log(self) -> bool:
        assert self._checkpoints
        with self._write_lock:
            return self._checkpoints.empty_log()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _in_this_context(
    function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
) -> Callable[[Connection], T]:
    """The store's threads speak the caller's language."""
    context = copy_context()
    return lambda db: context.run(function, db, *args, **kwargs)
