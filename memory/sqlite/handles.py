"""A descriptor on a database file that outlives this process's connections to it.

Closing any descriptor drops all of the process's POSIX locks on that file, SQLite's included.
"""

import os
import sqlite3
import threading
from collections import Counter
from pathlib import Path
from typing import Any

_lock = threading.Lock()
_descriptors: dict[tuple[int, int], int] = {}
_users: Counter[tuple[int, int]] = Counter()


class Handle:
    """The descriptor is opened when it is first asked for, and closed with the file's last handle."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._inode = _inode(path.stat())
        self._is_closed = False
        with _lock:
            _users[self._inode] += 1

    def descriptor(self) -> int:
        with _lock:
            if self._inode not in _descriptors:
                _descriptors[self._inode] = os.open(self._path, os.O_RDWR)
            return _descriptors[self._inode]

    def close(self) -> None:
        with _lock:
            if self._is_closed:
                return
            self._is_closed = True
            _users[self._inode] -= 1
            if not _users[self._inode]:
                del _users[self._inode]
                if self._inode in _descriptors:
                    os.close(_descriptors.pop(self._inode))


class Connection(sqlite3.Connection):
    """Any connection to a database that may be in use is of this class."""

    handle: Handle | None = None

    def close(self) -> None:
        super().close()
        if self.handle:
            self.handle.close()


def connect(path: Path, mode: str, **options: Any) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode={mode}", uri=True, factory=Connection, **options
    )
    connection.handle = Handle(path)  # before its first statement, which takes the first lock
    return connection


def _inode(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino
