"""Notices that the database is damaged or cannot be used."""

import asyncio
import sqlite3
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Self

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from memory.inbox import Unavailable
from memory.sqlite import files

DATABASE_ERRORS = (DBAPIError, sqlite3.Error, Unavailable)
WAIT_SECONDS = 1.0  # for a scan that is under way
CHEAP_SECONDS = 0.05  # of CPU time; a scan this quick is repeated on every request
REST_FACTOR = 1000  # a slower scan is followed by a pause this many times as long


class DamageScan:
    """Reads every page of an SQLite database, on a connection of its own, so that no cache hides one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.last_found = ""
        self._scan: Future[str] | None = None
        self._rest_until = 0.0

    @classmethod
    def of(cls, engine: Engine) -> Self | None:
        path = files.file_of(engine)
        return cls(path) if path else None

    async def damage(self) -> str | None:
        """The first thing that is wrong, or nothing; `None` if the scan takes long, and goes on."""
        if not self._scan or (self._scan.done() and time.monotonic() >= self._rest_until):
            self._scan = Future()
            self._scan.set_running_or_notify_cancel()
            # No process should wait for it in order to exit.
            threading.Thread(target=self._run, args=[self._scan], name="scan", daemon=True).start()
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._scan), WAIT_SECONDS)
        except TimeoutError:
            return None

    def _run(self, scan: Future[str]) -> None:
        try:
            with files.read_only(self.path) as db:
                verdict = db.execute("PRAGMA quick_check(1)").fetchone()[0]
        except sqlite3.Error as error:
            if isinstance(error, sqlite3.OperationalError):  # it is locked, say, or its disk fails
                scan.set_exception(error)
                return
            verdict = str(error)
        self.last_found = "" if verdict == "ok" else " ".join(verdict.split())
        self._rest_until = time.monotonic() + REST_FACTOR * (time.thread_time() - CHEAP_SECONDS)
        scan.set_result(self.last_found)
