"""Each scope's quota, which covers its workspace and its files. Most of this blocks: call it in a thread."""

import math
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from agent.shares.config import DiskConfig
from agent.shares.space import MB, NOTHING, DiskUsage, NoRoom, Space, keep_reserve, space_at
from memory.lazy import lazy_imports

with lazy_imports():
    from agent.shares import tree

KINDS = ("workspaces", "files")
EXPORT = "export"  # in a scope's files. It is outside the quota, so that a full workspace can be exported
BLOCK = 4096
QUICK_SECONDS = 0.002  # a scope that is measured this quickly is measured after each command that adds a file
REMEASURE_FACTOR = 20  # a measurement is stale after this many times its own duration
COPY = re.compile(r"[0-9a-f]{16}(\.jpg)?")  # of a file that was sent, or of an image for the model
COPY_SECONDS = 2 * 86400  # for which a copy may still be waiting to be sent

_disks: WeakValueDictionary[Path, "Disk"] = WeakValueDictionary()
_writing = threading.Lock()  # two writers must not both count on the same free space


def least_quota(space: Space) -> DiskUsage:
    """What a scope may hold even when the rest of the disk is taken, so that small tasks still work."""
    return space.reserve // 16


class Share:
    """One scope's use of the disk.

    Measuring walks every folder. Between measurements, any drop in the volume's free space is assumed to be
    this scope's, and while that upper bound fits the quota, no walk is needed.
    """

    def __init__(self, workspace: Path, files: Path | None, quota: DiskUsage) -> None:
        self.workspace, self._files, self._quota = workspace, files, quota
        self.stored = NOTHING  # as last measured
        self.held = NOTHING  # by running commands, outside its folders or in deleted files
        self.unexplained = NOTHING  # what the volume has lost since
        self._free: DiskUsage | None = None
        self._measured_at, self._took = -math.inf, 0.0
        self._measuring = threading.Lock()

    @property
    def folders(self) -> list[Path]:
        return [self.workspace, *([self._files] if self._files else [])]

    @property
    def used(self) -> DiskUsage:
        return self.stored + self.held

    @property
    def quick(self) -> bool:
        return self._took < QUICK_SECONDS

    @property
    def stale(self) -> bool:
        return time.monotonic() - self._measured_at > REMEASURE_FACTOR * self._took

    def look(self) -> Space:
        """The volume's state. This does not block."""
        space = space_at(self.workspace)
        if self._free is not None:
            self.unexplained += (self._free - space.free).at_least(NOTHING)
        self._free = space.free
        return space

    def measure(self) -> None:
        with self._measuring:
            self.look()
            explained = self.unexplained
            start = time.thread_time()
            stored = tree.measure([self.workspace])
            if self._files:
                stored += tree.measure([self._files]) - tree.measure([self._files / EXPORT])
            self.stored = stored
            self.unexplained -= explained
            self._measured_at, self._took = time.monotonic(), time.thread_time() - start

    def limit(self, space: Space) -> DiskUsage:
        """The quota, or half of what the others have left, so that there is always room for one more."""
        half = (self.used + space.free - space.reserve) // 2
        spare = (space.free - space.reserve // 2).at_least(NOTHING)
        least = least_quota(space).at_most(self.used + spare)
        return half.at_least(least).at_most(self._quota)

    def fits(self, needed: DiskUsage, space: Space) -> bool:
        """Whether it surely does, by what is known without measuring."""
        at_most = self.used + self.unexplained + needed
        return self._measured_at > -math.inf and not at_most.exceeds(self.limit(space))

    def require(self, needed: DiskUsage) -> None:
        """Raise `NoRoom` unless the scope may grow by that much."""
        if self.stale or not self.fits(needed, self.look()):
            self.measure()
        if self._lacks(needed) and self._drop_old_copies():
            self.measure()
        if self._lacks(needed):
            raise NoRoom(f"There is no room, because {self.describe(self.limit(self.look()))}.")

    def describe(self, limit: DiskUsage) -> str:
        raisable = limit == self._quota  # otherwise the disk is what is small
        more = ", or have the operator raise quota_mb or quota_files under [disk]" if raisable else ""
        return (
            f"this chat's files take {self.used}, and its share of the disk is {limit}; "
            f"delete some with rm in the terminal{more}"
        )

    def _lacks(self, needed: DiskUsage) -> bool:
        """What takes nothing more always fits, such as a file that replaces a larger one."""
        return (self.used + needed).exceeds(self.limit(self.look()).at_least(self.used))

    def _drop_old_copies(self) -> bool:
        """Nobody can delete these with `rm`, so they must not keep a scope over its quota."""
        dropped = False
        for copy in self._files.glob("[0-9]*/*") if self._files else ():
            with suppress(OSError):
                if COPY.fullmatch(copy.name) and time.time() - copy.stat().st_mtime > COPY_SECONDS:
                    for file in copy.glob("*"):
                        file.unlink()
                    (copy.rmdir if copy.is_dir() else copy.unlink)()
                    dropped = True
        return dropped


@dataclass(frozen=True)
class DiskState:
    largest: int | None  # the scope that takes most, of whichever is scarcer: bytes or files
    largest_usage: DiskUsage


class Disk:
    """A home's shares. While it exists, `room_for` holds every write under that home to them."""

    def __init__(self, home: Path, config: DiskConfig) -> None:
        self.home = home
        self._quota = DiskUsage(config.quota_mb * MB, config.quota_files)
        self._roots = {root for kind in KINDS for root in (home / kind, (home / kind).resolve())}
        self._shares: dict[str, Share] = {}
        _disks[home] = self

    @classmethod
    def of(cls, home: Path) -> "Disk":
        return _disks.get(home) or cls(home, DiskConfig())

    def holds(self, folder: Path) -> bool:
        return not self._roots.isdisjoint(folder.parents)

    def share(self, folder: Path) -> Share:
        """Of the scope that has this folder. Any other folder is a scope by itself."""
        for part in (folder, *folder.parents):
            if part.parent in self._roots:
                workspace, files = (self.home / kind / part.name for kind in KINDS)
                return self._shares.setdefault(part.name, Share(workspace, files, self._quota))
        return self._shares.setdefault(str(folder), Share(folder, None, self._quota))

    def state(self) -> DiskState:
        """This measures every scope."""
        space = space_at(self.home)
        used = {}
        for folder in {path.name: path for kind in KINDS for path in self.home.glob(f"{kind}/*")}.values():
            if folder.name.isdecimal():
                (share := self.share(folder)).measure()
                used[int(folder.name)] = share.used
        if space.free.files < space.reserve.files * 2:
            largest = max(used, key=lambda scope: used[scope].files, default=None)
        else:
            largest = max(used, key=lambda scope: used[scope].bytes, default=None)
        return DiskState(largest, NOTHING if largest is None else used[largest])


def require_room(folder: Path, needed: DiskUsage) -> Share | None:
    """Raise `NoRoom` unless the scope that has `folder`, if there is one, may grow by that much."""
    for disk in list(_disks.values()):
        if disk.holds(folder):
            (share := disk.share(folder)).require(needed)
            return share
    return None


@contextmanager
def room_for(folder: Path, size: int, replacing: int | None = None) -> Iterator[None]:
    """Write one file of `size` bytes under `folder` in this block, perhaps `replacing` one of that size."""
    draft = DiskUsage(math.ceil(size / BLOCK) * BLOCK, 1)
    growth = draft if replacing is None else draft - DiskUsage(replacing, 1)
    share = require_room(folder, growth)
    with _writing:
        space = space_at(folder)
        if share and not share.fits(growth, share.look()):
            share.require(growth)  # another writer may have been first
        is_small = share and not (share.used + draft).exceeds(least_quota(space))
        keep_reserve(folder, draft - space.reserve // 2 if is_small else draft)
        yield
        if share:
            share.stored += growth
