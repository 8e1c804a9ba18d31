"""Runs the functions of this package against the database, off the event loop."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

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
GAP = 0.004  # seconds between the steps of a long write, in which other writers get the lock
STEP_SECONDS = 0.015  # for which each of those steps should hold it
REST = 0.025  # seconds for which it stands back when another writer has come
MOST_RESTS = 4  # in a row
SMALLEST_BATCH, FIRST_BATCH, LARGEST_BATCH = 20, 200, 4000


class Store:
    """On SQLite. `memory.postgres.store` has the other."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.signals = signals.Listeners()
        self._writer = Writer(self._commit)
        self._writers_own: Connection | None = None
        self._readers = ThreadPoolExecutor(READERS, "reader")
        self._writes = 0
        self._checkpoints: Checkpoints | None = None
        self._scrubbing: dict[asyncio.AbstractEventLoop, asyncio.Lock] = {}
        self._scrubs_begun = self._last_whole_scrub = 0
        self._turn_to_write = threading.Lock()  # keeps commits from between the steps of emptying the log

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
        return asyncio.wrap_future(self._writer.submit(lambda db: function(db, *args, **kwargs)))

    def read(
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._readers.submit(self._read, lambda db: function(db, *args, **kwargs)))

    async def write_in_steps(self, step: Callable[[Connection], object]) -> None:
        """Write until `step` returns false. It stands back while others write, so a turn waits once."""
        seen: tuple[int, int] | None = None
        rests = own_writes = 0

        def unless_busy(db: Connection) -> bool:
            nonlocal seen, rests
            before, seen = seen, (self._writes - own_writes, self._foreign_writes(db))
            rests = rests + 1 if before not in (None, seen) and rests < MOST_RESTS else 0
            return bool(rests or step(db))

        while await self.write(unless_busy):
            own_writes += 1
            await asyncio.sleep(REST if rests else GAP)

    async def write_in_batches(
        self, function: Callable[[Connection, list[T]], object], items: list[T]
    ) -> None:
        """Each batch is as large as takes a few milliseconds."""
        done, size = 0, FIRST_BATCH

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
        """Do what is owed, also by one that was cut short. Those who ask meanwhile share the next."""
        needed = self._scrubs_begun + 1
        async with self._scrubbing.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            if self._last_whole_scrub < needed:
                number = self._scrubs_begun = self._scrubs_begun + 1
                await self._scrub()
                self._last_whole_scrub = number

    async def _scrub(self) -> None:
        """Its time follows how much was deleted."""
        while purge := await self.read(word_spans.next_purge):
            await self.write_in_batches(purge.strike, purge.terms)
            await self.write(purge.finish)
            await asyncio.sleep(GAP)
        deadline = time.monotonic() + connections.LOCK_TIMEOUT
        while not await asyncio.wrap_future(self._readers.submit(self._empty_log)):
            if self._checkpoints and self._checkpoints.is_surveying:
                deadline = time.monotonic() + connections.LOCK_TIMEOUT
            elif time.monotonic() > deadline:
                log.warning("deleted text stays in mynah.db-wal for now, as something is still reading it")
                return
            await asyncio.sleep(GAP)

    async def changes(self) -> AsyncIterator[None]:
        """Yields soon after another process has written, whose signals do not reach this one."""
        seen = await self.write(connections.data_version)
        while True:
            await asyncio.sleep(POLL_INTERVAL)
            if seen != (seen := await self.write(connections.data_version)):
                yield

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """For code with no event loop, as is `writing`."""
        with self.engine.connect() as db:
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.engine.connect() as db:
            with connections.waiting_at_most(db, connections.LOCK_POLL):
                connections.begin_write(db)
            yield db
            db.commit()
            self.signals.relay(db)
        with self._turn_to_write:
            self._checkpoint()

    def close(self) -> None:
        self._readers.shutdown()
        self._writer.close()
        if self._writers_own:
            self._writers_own.close()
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
        if not self._writers_own:
            self._writers_own = self.engine.connect()
            connections.wait_at_most(self._writers_own, connections.LOCK_POLL)
        with self._turn_to_write:
            outcomes = connections.commit(self._writers_own, group)
            self.signals.relay(self._writers_own)
            self._checkpoint()
        return outcomes

    def _checkpoint(self, closing: bool = False) -> None:
        """On closing, it comes before SQLite's own. If it fails, the log only grows until the next."""
        if self._checkpoints and self._checkpoints.is_due(closing):
            with suppress(sqlite3.Error, DBAPIError, OSError):
                self._checkpoints.run(timeout=0)

    def _empty_log(self) -> bool:
        assert self._checkpoints
        with self._turn_to_write:
            return self._checkpoints.empty_log()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
