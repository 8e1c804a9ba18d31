"""Wipes the unused middle of SQLite's pages, where copies of deleted rows can lie.

`secure_delete` zeroes a row where it is. But when SQLite rebuilds a page, it leaves the old bytes between the
cell pointers and the cells, and only a VACUUM of the whole file would remove those. No reader or writer looks
at that gap (https://www.sqlite.org/fileformat2.html#b_tree_pages), so it is zeroed in the file itself.
"""

import os
import struct
import threading
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

# With no more pages than this, the first byte of an overflow or freelist page is never a b-tree page's.
MOST_PAGES = (1 << 25) - 1
HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}  # of each kind of b-tree page, by its first byte
LOG_HEADER, FRAME_HEADER = 32, 24


class PageFile:
    """A handle on a database file. A process has one for each file, as closing any drops SQLite's locks."""

    _lock = threading.Lock()
    _handles: ClassVar[dict[tuple[int, int], int]] = {}
    _users: ClassVar[Counter[tuple[int, int]]] = Counter()

    def __init__(self, path: Path) -> None:
        self._log = Path(f"{path.resolve()}-wal")
        self._wiped_frames: dict[bytes, int] = {}
        found = path.stat()
        self._inode = found.st_dev, found.st_ino
        with self._lock:
            if not self._users[self._inode]:
                self._handles[self._inode] = os.open(path, os.O_RDWR)
            self._users[self._inode] += 1
            self.handle = self._handles[self._inode]

    def close(self) -> None:
        """Only after the connections."""
        with self._lock:
            self._users[self._inode] -= 1
            if not self._users[self._inode]:
                del self._users[self._inode]
                os.close(self._handles.pop(self._inode))

    @property
    def page_size(self) -> int:
        size = int.from_bytes(os.pread(self.handle, 2, 16))
        return size if size > 1 else 65536

    def page_count(self) -> int:
        return os.fstat(self.handle).st_size // self.page_size

    def log_size(self) -> int:
        return self._log.stat().st_size if self._log.exists() else 0

    def wipe_logged(self, frames: int, more: Iterable[int]) -> None:
        """Wipe the pages that were copied from the log's first frames since the last time, and `more`."""
        frame_size = FRAME_HEADER + self.page_size
        with self._log.open("rb") as log:
            header = log.read(LOG_HEADER)  # it changes whenever the log begins anew
            wiped = self._wiped_frames.get(header, 0)
            places = (LOG_HEADER + frame * frame_size for frame in range(wiped, frames))
            self.wipe({int.from_bytes(os.pread(log.fileno(), 4, place)) for place in places}.union(more))
        self._wiped_frames = {header: frames}

    def wipe(self, pages: Iterable[int]) -> None:
        """Only while nothing else can write to the file: under the write lock, with all of the log copied."""
        size, header = self.page_size, os.pread(self.handle, 100, 0)
        # With `auto_vacuum`, which Mynah does not set, every so many pages are a map that begins alike.
        has_maps, map_interval = any(header[52:56]), (size - header[20]) // 5 + 1
        zeros, changed = bytes(size), False
        for number in sorted(pages):
            if has_maps and (number - 2) % map_interval < 2:
                continue
            page = os.pread(self.handle, size, (number - 1) * size)
            start, end = _gap(page, 100 if number == 1 else 0)
            if page[start:end] != zeros[start:end]:
                os.pwrite(self.handle, zeros[start:end], (number - 1) * size + start)
                changed = True
        if changed:
            os.fsync(self.handle)


def _gap(page: bytes, header_at: int) -> tuple[int, int]:
    if not page or page[header_at] not in HEADER_SIZES:
        return 0, 0
    cells, content_at = struct.unpack_from(">HH", page, header_at + 3)
    start, end = header_at + HEADER_SIZES[page[header_at]] + 2 * cells, content_at or 65536
    return (start, end) if start < end <= len(page) else (0, 0)
