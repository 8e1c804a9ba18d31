"""Copies the write-ahead log into the database, and wipes each page that comes from it.

So the file never holds a stale copy of a row for long, and a scrub has only the log to deal with. A file that
is known to be so has a mark in the fraction of its modification time. Any other program's checkpoint, a crash
during ours, or a restore loses the mark, and then every page is looked at once, in short steps.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Engine

from memory.sqlite import connections
from memory.sqlite.pages import PageFile

WIPED = 1_234_500  # nanoseconds
SURVEY_STEP = 1024  # pages
SECOND = 1_000_000_000


class Checkpoints:
    def __init__(self, engine: Engine, path: Path) -> None:
        self._engine = engine
        self._file = PageFile(path)
        self._mark: int | None = None  # what the file had after the last checkpoint here
        self._unsurveyed = range(0)  # the pages that may never have been wiped
        self.is_surveying = False  # the last run wiped some of those

    def close(self) -> None:
        self._file.close()

    def is_due(self, closing: bool) -> bool:
        return self._file.log_size() > (0 if closing else connections.LOG_LIMIT)

    def run(self, timeout: float = connections.LOCK_TIMEOUT) -> bool:
        """True if all of the file is now wiped. A reader that needs the log prevents that."""
        with self._engine.connect() as db, self._locked(timeout):
            if (mark := self._read_mark()) == WIPED:
                self._unsurveyed = range(0)
            elif mark != self._mark:
                self._unsurveyed = range(1, self._file.page_count() + 1)
            busy, frames, copied = connections.driver(db).execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            self.is_surveying = not busy and frames == copied and bool(self._unsurveyed)
            if busy:  # another program is checkpointing
                return False
            if frames == copied:
                self._file.wipe_logged(frames, self._unsurveyed[:SURVEY_STEP])
                self._unsurveyed = self._unsurveyed[SURVEY_STEP:]
            self._write_mark(mark if self._unsurveyed else WIPED)
            return frames == copied and not self._unsurveyed

    def empty_log(self) -> bool:
        """True if neither file now holds anything that was deleted."""
        if not self.run():
            return False
        with self._engine.connect() as db, connections.waiting_at_most(db, 0.02):  # all writes wait as long
            busy = connections.driver(db).execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            # The other connections notice the new log, and drop the pages that they had read.
            connections.driver(db).execute("PRAGMA shrink_memory")
        return not busy and self._read_mark() == self._mark

    @contextmanager
    def _locked(self, timeout: float) -> Iterator[None]:
        with self._engine.connect() as db:
            with connections.waiting_at_most(db, connections.LOCK_POLL):
                connections.begin_write(db, timeout)
            yield

    def _read_mark(self) -> int:
        return os.fstat(self._file.handle).st_mtime_ns % SECOND

    def _write_mark(self, mark: int) -> None:
        found = os.fstat(self._file.handle)
        with suppress(PermissionError):  # another user's file is surveyed again
            os.utime(self._file.handle, ns=(found.st_atime_ns, found.st_mtime_ns // SECOND * SECOND + mark))
        self._mark = self._read_mark()
