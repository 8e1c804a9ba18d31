"""The store on PostgreSQL, where the writes of several processes run at once: see `memory.locks`."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.resources import files
from typing import Concatenate, ParamSpec, Self, TypeVar

import msgspec
import psycopg
from msgspec import Struct
from psycopg import sql
from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError

from memory import locks, migrations
from memory.errors import cause_of
from memory.inbox import Unavailable
from memory.locks import HOME, Lock
from memory.migrations import FormatError
from memory.postgres import connections, locking, queue, scrub_log, scrubbing
from memory.postgres.connections import driver
from memory.store import Store, _in_this_context
from memory.writer import Work, WriteResult

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")
OUTAGE_TIMEOUT = 20  # seconds of an outage during which work waits; after that it fails at once
RETRY_PAUSE = 0.25
NOTICE_BYTES = 8000  # a longer one would fail the commit; without it, the others find the rows a little later


class _Write(Struct):
    work: Work
    locks: Collection[Lock]

    def __call__(self, db: Connection, /) -> object:
        return self.work(db)


class PostgresStore(Store):
    def __init__(self, url: str) -> None:
        self.conninfo = connections.conninfo(url)
        self._name = secrets.token_hex(4)  # tells this process's signals from the others'
        self.instant_kinds: Collection[str] = ()  # of turns that need no slot
        self._down_since: float | None = None
        self._scrubs: set[asyncio.Task[None]] = set()
        super().__init__(connections.connect(self.conninfo))

    @classmethod
    def connect(cls, url: str, if_empty: Callable[[], None] = lambda: None) -> Self:
        """`if_empty` may raise, and runs before any table is made, as tables would block loading a dump."""
        try:
            store = cls(url)
        except psycopg.ProgrammingError:  # its text may quote the password
            raise FormatError(
                "database.url is not of the form postgresql://USER:PASSWORD@HOST/NAME"
            ) from None
        try:
            store._prepare(if_empty)
        except BaseException:
            store.close()
            raise
        return store

    def write(
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        self._writes += 1
        return self._writer.submit(_Write(_in_this_context(function, *args, **kwargs), locks.of(function)))

    write_unsynced = write  # the server's own settings say when it syncs

    async def peek(
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self.read(function, *args, **kwargs)

    async def scrub(self, timeout: float | None = None) -> bool:
        await self.write(scrub_log.request)
        running = asyncio.create_task(self.resume_scrub())
        self._scrubs.add(running)
        running.add_done_callback(self._note_end_of_scrub)
        await asyncio.wait([running], timeout=timeout)
        if running.done():
            running.result()
        return running.done()

    def close(self) -> None:
        for running in list(self._scrubs):
            running.get_loop().call_soon_threadsafe(running.cancel)
        super().close()

    def _note_end_of_scrub(self, running: asyncio.Task[None]) -> None:
        self._scrubs.discard(running)
        if not running.cancelled() and (error := running.exception()):
            log.warning("deleted text stays in the database's files for now: %s", cause_of(error))

    async def _scrub(self) -> None:
        """Takes time in proportion to the changed tables. It cannot reach the server's log or backups."""
        try:
            await scrubbing.scrub(self.conninfo)
        except psycopg.OperationalError as error:
            raise Unavailable(cause_of(error)) from None

    async def changes(self) -> AsyncIterator[None]:
        """Passes on the signals of other processes, and yields whenever some may have been missed."""
        while True:
            with suppress(psycopg.OperationalError):
                async with await psycopg.AsyncConnection.connect(self.conninfo, autocommit=True) as listener:
                    await listener.execute("LISTEN mynah")
                    yield
                    async for notice in listener.notifies():
                        sender, topic, *details = msgspec.json.decode(notice.payload)
                        if sender != self._name:
                            self.signals.emit(topic, details)
            await asyncio.sleep(RETRY_PAUSE)

    def notice(self, topic: str, *details: str) -> str:
        """A signal, as the payload of a NOTIFY."""
        return msgspec.json.encode([self._name, topic, *details]).decode()

    @contextmanager
    def writing(self, held: Collection[Lock] = (HOME,)) -> Iterator[Connection]:
        with self._retrying(lambda: self._locked(held)) as db, _detecting_outage(db):
            yield db
            self._end(db)

    def _commit(self, group: Sequence[Work]) -> list[WriteResult]:
        writes = [work if isinstance(work, _Write) else _Write(work, [HOME]) for work in group]
        results: dict[int, WriteResult] = {}
        for places, held in locking.transactions([write.locks for write in writes]):
            some = [writes[place] for place in places]
            done = self._transact(some, held)
            if len(done) < len(some):
                done += self._transact(some[len(done) :], {HOME})
            results.update(zip(places, done, strict=True))
        return [results[place] for place in range(len(writes))]

    def _transact(self, writes: Sequence[_Write], held: Collection[Lock]) -> list[WriteResult]:
        """Stops before the first write that must run alone."""
        results: list[WriteResult] = []
        shared = locking.Transaction()
        try:
            with self.writing(held) as db:
                for write in writes:
                    work = write.work if HOME in held else partial(shared.run, write.work, write.locks)
                    result, error = (work(db), None) if len(writes) == 1 else _attempt(db, work, HOME in held)
                    if isinstance(error, locking.MustRunAlone):
                        break
                    results.append((result, error))
                shared.finish(db)
        except locking.MustRunAlone:
            return []
        except Exception as error:  # nothing of this transaction was stored
            return [(None, error)] * len(writes)
        return results

    def _foreign_writes(self, db: Connection) -> int:
        return 0  # the server hands out the write lock in order

    def _read(self, work: Callable[[Connection], T]) -> T:
        def once() -> T:
            with self.engine.connect() as db, _detecting_outage(db):
                return work(db)

        return self._retrying(once)

    def _locked(self, held: Collection[Lock]) -> Connection:
        db = self.engine.connect()
        try:
            with _detecting_outage(db):
                db.info.pop("signals", None)  # of a write that failed
                db.info["leases"] = set()
                driver(db).execute(locking.begin(held), prepare=False)
        except BaseException:
            db.close()
            raise
        return db

    def _end(self, db: Connection) -> None:
        """Queue a job for each lane that has a new turn, tell the other processes, and commit."""
        signals = list(db.info.get("signals", ()))
        queue.add(db, [details for topic, details in signals if topic == "turn"], self.instant_kinds)
        payloads = (self.notice(topic, *details) for topic, details in signals)
        notices = [sql.SQL("NOTIFY mynah, {};").format(p) for p in payloads if len(p.encode()) < NOTICE_BYTES]
        ended = driver(db).execute(sql.Composed([*notices, sql.SQL("COMMIT")]), prepare=False)
        if ended.statusmessage == "ROLLBACK":
            raise RuntimeError("a write went on after one of its statements had failed")
        self.signals.relay(db)

    def _retrying(self, work: Callable[[], T]) -> T:
        """For work that can safely be done again. It waits out a restart of the server."""
        while True:
            try:
                result = work()
            except (Unavailable, DBAPIError) as error:
                if isinstance(error, DBAPIError) and error.statement:  # not a failure to connect
                    raise
                if self._down_since is None:
                    self._down_since = time.monotonic()
                    log.warning("waiting for the database: %s", cause_of(error))
                if time.monotonic() - self._down_since > OUTAGE_TIMEOUT:
                    raise Unavailable(cause_of(error)) from None
                time.sleep(RETRY_PAUSE)
            else:
                self._down_since = None
                return result

    def _prepare(self, if_empty: Callable[[], None]) -> None:
        with self.reading() as db:
            if not (version := migrations.stored_version(db)):
                if_empty()
            if complete := inspect(db).has_table("leases"):
                if version == migrations.CURRENT:
                    return
                if version and version < migrations.CURRENT and queue.live_workers(db):
                    raise FormatError(
                        f"the database has format {version} and this Mynah needs {migrations.CURRENT}; "
                        "stop the nodes that run the older Mynah, and it is upgraded at the next start"
                    )
        with self.writing() as db:
            _require_pgvector(db)
        with self.writing() as db:
            migrations.bring_up_to_date(db)
        with self.writing() as db:
            if not (complete or inspect(db).has_table("leases")):  # another process may have been first
                queue.create(db)
                driver(db).execute(files(__package__).joinpath("schema.sql").read_bytes())


def _require_pgvector(db: Connection) -> None:
    if (encoding := db.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
        raise FormatError(f"the database's encoding is {encoding}; create it with ENCODING 'UTF8'")
    try:
        driver(db).execute("CREATE EXTENSION IF NOT EXISTS vector; SELECT '[1]'::halfvec")
    except (psycopg.NotSupportedError, psycopg.ProgrammingError, psycopg.errors.UndefinedFile) as error:
        raise FormatError(
            f"the database needs pgvector 0.7 or newer ({cause_of(error)}); install it on the server, "
            "and run CREATE EXTENSION vector in this database as a superuser"
        ) from None


def _attempt(db: Connection, work: Work, alone: bool) -> WriteResult:
    connection = driver(db)
    is_saved = False

    def save(_: object) -> None:
        """Not before it is needed, and by libpq itself, which is quicker. The commit releases them all."""
        nonlocal is_saved
        if not is_saved:
            if (
                saved := connection.pgconn.exec_(b"SAVEPOINT work")
            ).status != psycopg.pq.ExecStatus.COMMAND_OK:
                raise psycopg.errors.error_from_result(saved)
            is_saved = True

    if alone:  # it may go round the checks, as COPY does
        save(None)
    connection.checks.append(save)
    try:
        return work(db), None
    except Exception as error:
        if _is_lost(db):
            raise
        if is_saved:
            connection.execute("ROLLBACK TO work")
        return None, error
    finally:
        connection.checks.remove(save)


@contextmanager
def _detecting_outage(db: Connection) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if _is_lost(db):
            raise Unavailable(cause_of(error)) from None
        raise


def _is_lost(db: Connection) -> bool:
    if not db.invalidated and driver(db).closed:
        db.invalidate()
    return db.invalidated
