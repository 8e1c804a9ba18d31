"""Wipes the unused middle of SQLite's pages, where copies of deleted rows can lie.

`secure_delete` zeroes a row where it is. But when SQLite rebuilds a page, it leaves the old bytes between the
cell pointers and the cells, and only a VACUUM of the whole file would remove those. No reader or writer looks
at that gap (https://www.sqlite.org/fileformat2.html#b_tree_pages), so it is zeroed in the file itself.
"""

import logging
import os
import struct
from collections.abc import Iterable
from pathlib import Path

from memory.sqlite.handles import Handle

log = logging.getLogger(__name__)
# With no more pages than this, the first byte of an overflow or freelist page is never a b-tree page's.
MOST_PAGES = (1 << 25) - 1
HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}  # of each kind of b-tree page, by its first byte
LOG_HEADER, FRAME_HEADER = 32, 24
LOCK_BYTE = 1 << 30  # the page that has it is never used


class PageFile:
    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._log = Path(f"{self._path}-wal")
        self._wiped_frames: dict[bytes, int] = {}
        self._has_warned = False
        self._shared = Handle(self._path)
        try:
            self.handle = self._shared.descriptor()
        except OSError:
            self._shared.close()
            raise

    def close(self) -> None:
        self._shared.close()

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
        with self._log.open("rb") as file:
            header = file.read(LOG_HEADER)  # it changes whenever the log begins anew
            wiped = self._wiped_frames.get(header, 0)
            places = (LOG_HEADER + frame * frame_size for frame in range(wiped, frames))
            self.wipe({int.from_bytes(os.pread(file.fileno(), 4, place)) for place in places}.union(more))
        self._wiped_frames = {header: frames}

    def wipe(self, pages: Iterable[int]) -> None:
        """Only while nothing else can write to the file: under the write lock, with all of the log copied."""
        size, header = self.page_size, os.pread(self.handle, 100, 0)
        if not header:
            return
        if obstacle := self._obstacle(header):
            if not self._has_warned:
                log.warning("deleted text may stay in %s until a VACUUM, as %s", self._path, obstacle)
            self._has_warned = True
            return
        zeros, changed = bytes(size), False
        for number in sorted(pages):
            if any(header[52:56]) and _is_pointer_map(number, size):
                continue
            page = os.pread(self.handle, size, (number - 1) * size)
            header_at = 100 if number == 1 else 0
            start, end = _gap(page, header_at)
            if page[start:end] != zeros[start:end] and _is_unused(page, header_at, start, end):
                os.pwrite(self.handle, zeros[start:end], (number - 1) * size + start)
                changed = True
        if changed:
            os.fsync(self.handle)

    def _obstacle(self, header: bytes) -> str:
        """Why no page may be touched. Another program can bring about each of these."""
        if not (self._path.exists() and os.path.samestat(self._path.stat(), os.fstat(self.handle))):
            return "the file was moved while it was open"  # so the lock that is held may be another file's
        if not header.startswith(b"SQLite format 3\0") or header[18:20] != b"\2\2":
            return "its header is not that of a database with a write-ahead log"
        if header[20]:
            return "its pages have reserved bytes, which may be checksums"
        if self.page_count() > MOST_PAGES:
            return f"it has more than {MOST_PAGES:,} pages"
        return ""


def _is_pointer_map(number: int, size: int) -> bool:
    """With `auto_vacuum`, which Mynah does not set, every so many pages are a map that begins alike."""
    place = number - (number - 2) % (size // 5 + 1)
    return number > 1 and number == place + (place == LOCK_BYTE // size + 1)


def _gap(page: bytes, header_at: int) -> tuple[int, int]:
    if len(page) < header_at + 12 or page[header_at] not in HEADER_SIZES:
        return 0, 0
    cells, content_at = struct.unpack_from(">HH", page, header_at + 3)
    start, end = header_at + HEADER_SIZES[page[header_at]] + 2 * cells, content_at or 65536
    return (start, end) if start < end <= len(page) else (0, 0)


def _is_unused(page: bytes, header_at: int, start: int, end: int) -> bool:
    """In a damaged page something may point into the gap, and what lies there can still be recovered."""
    free_block, cells = struct.unpack_from(">HH", page, header_at + 1)
    pointers = struct.unpack_from(f">{cells}H", page, start - 2 * cells)
    return bool(min((*pointers, free_block or end)) >= end)
