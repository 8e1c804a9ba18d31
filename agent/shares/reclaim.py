"""Takes back what a command took from the reserve before it could be stopped. This needs Linux.

No file with contents is deleted, since it may be the only copy.
"""

import ctypes
import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from agent.shares.birth import birth
from agent.shares.space import MB
from agent.shares.tree import entries

PUNCH_HOLE_KEEP_SIZE = 0x03
libc = ctypes.CDLL(None)


def release_unwritten(root: Path, since: float) -> None:
    """Free the blocks that `fallocate` set aside in files changed since then. No file's contents change."""
    for folder, name, status in entries(root):
        if stat.S_ISREG(status.st_mode) and status.st_ctime >= since and status.st_blocks * 512 >= MB:
            with suppress(OSError):
                file = os.open(name, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
                try:
                    size = os.fstat(file).st_size
                    os.ftruncate(file, size)  # frees what lies past the end
                    for start, length in _holes(file, size):
                        libc.fallocate64(file, PUNCH_HOLE_KEEP_SIZE, *map(ctypes.c_int64, (start, length)))
                finally:
                    os.close(file)


def remove_empty(root: Path, since: float, most: int, in_use: Collection[int], links: bool) -> int:
    """Remove the newest empty files and folders made since then, but for some inodes. Returns how many."""
    new = []
    for entry in entries(root):
        status = entry.status
        is_empty = not status.st_size or stat.S_ISDIR(status.st_mode)  # `rmdir` will tell
        is_wanted = is_empty or (links and stat.S_ISLNK(status.st_mode))
        if is_wanted and status.st_ino not in in_use and (born := birth(entry)) >= since:
            new.append((born, status.st_ino))
    doomed = {inode for _, inode in sorted(new, reverse=True)[:most]}
    removed = 0
    for folder, name, status in entries(root):
        if status.st_ino in doomed and not (stat.S_ISREG(status.st_mode) and status.st_size):
            with suppress(OSError):
                os.fchmod(folder, stat.S_IMODE(os.fstat(folder).st_mode) | 0o700)
                (os.rmdir if stat.S_ISDIR(status.st_mode) else os.unlink)(name, dir_fd=folder)
                removed += 1
    return removed


def _holes(file: int, size: int) -> Iterator[tuple[int, int]]:
    """Blocks that were set aside and never written count as holes."""
    end = 0
    while end < size and (start := os.lseek(file, end, os.SEEK_HOLE)) < size:
        try:
            end = os.lseek(file, start, os.SEEK_DATA)
        except OSError:  # none follows
            end = size
        yield start, end - start
