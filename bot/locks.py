"""Which processes are using a home. The kernel drops a lock with its process, however that ends."""

import fcntl
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path


def is_held(lock: Path) -> bool:
    """This writes nothing, so it works on a full disk."""
    try:
        with open(lock) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


class Locks:
    """Writes nothing until a lock is taken or `owner` is read."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "run"
        self._held: dict[str, int] = {}
        self._owner = ""

    @property
    def owner(self) -> str:
        """The name of this process's own lock, which marks the turns that run here."""
        if not self._owner:
            self._register()
        return self._owner

    def _register(self) -> None:
        self._folder.mkdir(exist_ok=True)
        for leftover in self._folder.glob("process-*"):
            if not self.is_held(leftover.name):
                leftover.unlink(missing_ok=True)
        name = f"process-{os.getpid()}-{secrets.token_hex(4)}"
        # Locked before it has its name, so that nobody takes it for a leftover.
        self._lock(f"new-{name}")
        (self._folder / f"new-{name}").rename(self._folder / name)
        self._owner = name

    def take(self, name: str) -> bool:
        """Hold a lock from now on, unless another process does."""
        if not self._owner:
            self._register()
        return self._lock(name)

    def _lock(self, name: str) -> bool:
        handle = os.open(self._folder / name, os.O_CREAT | os.O_RDWR, 0o600)
        while not self.is_held(name):
            with suppress(BlockingIOError):  # another process is only looking, as `is_held` does
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._held[name] = handle
                return True
            time.sleep(0.01)
        os.close(handle)
        return False

    def is_held(self, name: str) -> bool:
        return is_held(self._folder / name)

    def release(self) -> None:
        if self._owner:
            (self._folder / self._owner).unlink(missing_ok=True)
        while self._held:
            os.close(self._held.popitem()[1])
