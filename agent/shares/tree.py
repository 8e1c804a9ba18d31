"""Measures folders that a command may be changing, and may have made hard to read."""

import math
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agent.shares.space import DiskUsage

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class TreeEntry(NamedTuple):
    folder: int  # open until the next entry is asked for
    name: str
    status: os.stat_result


def size_of(status: os.stat_result) -> int:
    """A sparse file counts at its length, as a copy needs that; a preallocated one at what it has taken."""
    return max(status.st_size, status.st_blocks * 512)


def measure(roots: Iterable[Path], changed_since: float = -math.inf) -> DiskUsage:
    size, files, linked = 0, 0, set()
    for root in roots:
        for _, _, status in entries(root):
            if status.st_ctime < changed_since:
                continue
            files += 1
            if status.st_ino not in linked:
                size += size_of(status)
            if status.st_nlink > 1:
                linked.add(status.st_ino)
    return DiskUsage(size, files)


def entries(root: Path) -> Iterator[TreeEntry]:
    """All under `root`, each folder after its contents. No link is followed.

    Unlike `os.fwalk`, it needs one descriptor and no recursion at any depth.
    """
    try:
        folder = _open_folder(None, str(root.resolve()))
    except OSError:
        return
    try:
        # For each folder on the way here: its name, its status, and the names in it that are still to come.
        trail = [("", os.fstat(folder), _names(folder))]
        while True:
            if names := trail[-1][2]:
                name = names.pop()
                try:
                    status = os.lstat(name, dir_fd=folder)
                    child = _open_folder(folder, name) if stat.S_ISDIR(status.st_mode) else None
                except OSError:
                    continue  # removed since it was listed
                if child is None:
                    yield TreeEntry(folder, name, status)
                else:
                    folder, parent = child, folder
                    os.close(parent)
                    trail.append((name, os.fstat(folder), _names(folder)))
                continue
            name, status, _ = trail.pop()
            if not trail or (above := _parent(folder, trail[-1][1])) is None:
                return
            folder, child = above, folder
            os.close(child)
            yield TreeEntry(folder, name, status)
    finally:
        os.close(folder)


def _names(folder: int) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _parent(folder: int, expected: os.stat_result) -> int | None:
    """`None` if the folder has been moved, since the way up could then lead out of the root."""
    with suppress(OSError):
        parent = os.open("..", _FOLDER, dir_fd=folder)
        if os.path.samestat(os.fstat(parent), expected):
            return parent
        os.close(parent)
    return None


def _open_folder(parent: int | None, name: str) -> int:
    """One that its owner may not list is unlocked, or it would hide what it holds."""
    mode = os.lstat(name, dir_fd=parent).st_mode
    if mode & 0o500 != 0o500:
        with suppress(ValueError, NotImplementedError):  # a link has taken its place
            os.chmod(name, stat.S_IMODE(mode) | 0o500, dir_fd=parent, follow_symlinks=False)
    return os.open(name, _FOLDER, dir_fd=parent)
