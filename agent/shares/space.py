"""Room on a volume, and the reserve that every writer leaves for the database."""

import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memory.errors import Refusal

MB = 1 << 20


class NoRoom(Refusal):
    """A write would pass a quota or take from the reserve."""


@dataclass(frozen=True)
class DiskUsage:
    bytes: int = 0
    files: int = 0  # and folders and links

    def __add__(self, other: "DiskUsage") -> "DiskUsage":
        return DiskUsage(self.bytes + other.bytes, self.files + other.files)

    def __sub__(self, other: "DiskUsage") -> "DiskUsage":
        return DiskUsage(self.bytes - other.bytes, self.files - other.files)

    def __floordiv__(self, parts: int) -> "DiskUsage":
        return DiskUsage(self.bytes // parts, self.files // parts)

    def __str__(self) -> str:
        return f"{self.bytes // MB:,} MB in {self.files:,} files"

    def at_most(self, other: "DiskUsage") -> "DiskUsage":
        return DiskUsage(min(self.bytes, other.bytes), min(self.files, other.files))

    def at_least(self, other: "DiskUsage") -> "DiskUsage":
        return DiskUsage(max(self.bytes, other.bytes), max(self.files, other.files))

    def exceeds(self, other: "DiskUsage") -> bool:
        """In bytes or in files."""
        return self.bytes > other.bytes or self.files > other.files


NOTHING = DiskUsage()
RESERVE = DiskUsage(500 * MB, 10_000)
UNCOUNTED = 1 << 60


@dataclass(frozen=True)
class Space:
    total: DiskUsage
    free: DiskUsage

    @property
    def reserve(self) -> DiskUsage:
        return RESERVE.at_most(self.total // 5)

    @property
    def low(self) -> bool:
        return self.reserve.exceeds(self.free)


def space_at(path: Path) -> Space:
    """Of the volume that holds `path`, or would hold it."""
    try:
        volume = os.statvfs(path)
    except FileNotFoundError:
        return space_at(path.absolute().parent)
    # Some volumes have no fixed number of files, or no fixed size, and report 0.
    size = volume.f_blocks * volume.f_frsize
    total = DiskUsage(size or UNCOUNTED, volume.f_files or UNCOUNTED)
    free_bytes = volume.f_bavail * volume.f_frsize if size else UNCOUNTED
    return Space(total, DiskUsage(free_bytes, volume.f_favail if volume.f_files else UNCOUNTED))


def keep_reserve(path: Path, needed: DiskUsage) -> None:
    """Raise `NoRoom` unless that much can be written at `path` with the reserve left free."""
    space = space_at(path)
    if space.reserve.exceeds(space.free - needed):
        raise NoRoom(
            f"The disk is too full: it has room for {space.free.bytes // MB:,} MB"
            + (f" in {space.free.files:,} files" if space.free.files < UNCOUNTED else "")
            + f", and {space.reserve} are kept for the database."
        )


class CheckedFile(io.FileIO):
    """For a file of unknown size. `check` is given each write's size, and may refuse it."""

    def __init__(self, path: Path, check: Callable[[DiskUsage], None]) -> None:
        super().__init__(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600))
        self._check = check

    def write(self, data: Any, /) -> int:
        self._check(DiskUsage(len(data)))
        return super().write(data)
