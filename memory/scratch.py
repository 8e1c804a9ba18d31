"""Temporary folders that hold people's data. What a killed process leaves of one is found and deleted.

A folder is in use for as long as its lock is held, and the kernel drops a lock with its process.
"""

import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = ".mynah-scratch-"
LOCK = f"{PREFIX}lock"


@contextmanager
def folder(home: Path, parent: Path | None = None) -> Iterator[Path]:
    """It lies in `parent`, or else in the home, or with the system's temporary files if there is no home."""
    parent = (parent or (home if home.is_dir() else Path(tempfile.gettempdir()))).absolute()
    sweep(home)
    _sweep(parent)
    path = parent / f"{PREFIX}{secrets.token_hex(6)}"
    pointer = home / path.name
    with _made_and_locked(path):
        try:
            if home.is_dir() and not any(
                place.resolve() == parent.resolve() for place in _usual_places(home)
            ):
                pointer.symlink_to(path)
            yield path
        finally:
            _delete(path)
            pointer.unlink(missing_ok=True)


def sweep(home: Path) -> None:
    """Delete the folders that were made for this home, wherever they lie, unless they are in use."""
    for place in _usual_places(home):
        _sweep(place)


def _usual_places(home: Path) -> tuple[Path, ...]:
    return home, home / "backups", Path(tempfile.gettempdir())


@contextmanager
def _made_and_locked(path: Path) -> Iterator[None]:
    while True:
        path.mkdir(0o700, exist_ok=True)
        with suppress(FileNotFoundError):
            lock = os.open(path / LOCK, os.O_CREAT | os.O_RDWR, 0o600)
            fcntl.flock(lock, fcntl.LOCK_EX)
            if os.fstat(lock).st_nlink:  # or a sweep came before the lock
                break
            os.close(lock)
    try:
        yield
    finally:
        os.close(lock)


def _sweep(parent: Path) -> None:
    for entry in parent.glob(f"{PREFIX}*"):
        with suppress(OSError):  # it is in use, or it is on a disk that is not mounted now
            path = entry.readlink() if entry.is_symlink() else entry
            if entry.lstat().st_uid != os.getuid() or path.name != entry.name or path.is_symlink():
                continue
            with (path / LOCK).open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _delete(path)
            entry.unlink(missing_ok=True)


def unlock(path: Path) -> None:
    """Let a folder be deleted. A tool may have left read-only ones in it, as package caches do."""
    path.chmod(0o700)
    for child in path.iterdir():
        if child.is_dir() and not child.is_symlink():
            unlock(child)


def _delete(path: Path) -> None:
    with suppress(OSError):  # some file systems have no modes
        unlock(path)
    shutil.rmtree(path, ignore_errors=True)  # on NFS, the open lock keeps the emptied folder
