"""What a running command uses, as read from /proc. The kernel's own limits count one process at a time."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agent.shares.space import DiskUsage
from agent.shares.tree import size_of

IN_MEMORY = ("/tmp", "/dev/shm")  # where a sandbox has folders of its own


def process_tree(root: int | None, most: int) -> list[int]:
    """`root` and its descendants. It stops counting soon after `most`."""
    found = [] if root is None else [root]
    for pid in found:
        with suppress(OSError):  # it has just ended
            for thread in os.listdir(f"/proc/{pid}/task"):
                found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_bytes().split())
        if len(found) > most:
            break
    return found


def memory(pids: Sequence[int]) -> int:
    """In bytes, with the files that are kept in memory."""
    private, mapped = _sums(pids, "status", b"RssAnon", b"RssShmem")
    files = {file.st_ino: file.st_blocks * 512 for name, file in _deleted(pids) if name.startswith("/memfd:")}
    in_files = sum(files.values()) + _in_temporary_folders(pids)
    return (private << 10) + max(mapped << 10, in_files)  # what is mapped may be those very files


def deleted_files(pids: Sequence[int], folders: Sequence[Path]) -> DiskUsage:
    """Those on the volumes of `folders` that are still open, and so still take room."""
    volumes = set()
    for folder in folders:
        with suppress(OSError):
            volumes.add(folder.stat().st_dev)
    sizes = {file.st_ino: size_of(file) for _, file in _deleted(pids) if file.st_dev in volumes}
    return DiskUsage(sum(sizes.values()), len(sizes))


class WriteActivity(NamedTuple):
    """What a command has done so far, with its children that have ended."""

    to_disks: int = 0  # bytes; a volume in memory is not counted
    anywhere: int = 0  # bytes, pipes included
    in_kernel: int = 0  # clock ticks, which is all that shows of making empty files

    def since(self, earlier: "WriteActivity") -> "WriteActivity":
        return WriteActivity(*(now - then for now, then in zip(self, earlier, strict=True)))


def activity(pids: Sequence[int]) -> WriteActivity:
    to_disks, anywhere = _sums(pids, "io", b"write_bytes", b"wchar")
    ticks = 0
    for pid in pids:
        with suppress(OSError, IndexError):
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            ticks += int(fields[12]) + int(fields[14])  # stime and cstime
    return WriteActivity(to_disks, anywhere, ticks)


def open_inodes(pids: Sequence[int]) -> set[int]:
    """With the folders that they work in."""
    found = set()
    for pid in pids:
        with suppress(OSError):
            for name in ["cwd", *(f"fd/{number}" for number in os.listdir(f"/proc/{pid}/fd"))]:
                with suppress(OSError):
                    found.add(os.stat(f"/proc/{pid}/{name}").st_ino)
    return found


def _sums(pids: Sequence[int], file: str, *keys: bytes) -> list[int]:
    texts = []
    for pid in pids:
        with suppress(OSError):
            texts.append(Path(f"/proc/{pid}/{file}").read_bytes())
    text = b"".join(texts)
    return [sum(map(int, re.findall(rb"^%b:\s*(\d+)" % key, text, re.MULTILINE))) for key in keys]


def _deleted(pids: Sequence[int]) -> Iterator[tuple[str, os.stat_result]]:
    for pid in pids:
        with suppress(OSError):
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    status = os.stat(path := f"/proc/{pid}/fd/{descriptor}")
                    if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                        yield os.readlink(path), status


def _in_temporary_folders(pids: Sequence[int]) -> int:
    used = {}
    for folder in IN_MEMORY:
        for pid in pids:
            with suppress(OSError):
                volume = os.stat(path := f"/proc/{pid}/root{folder}").st_dev
                if volume not in used and volume != os.stat(folder).st_dev and _is_tmpfs(pid, folder):
                    size = os.statvfs(path)
                    used[volume] = (size.f_blocks - size.f_bfree) * size.f_frsize
    return sum(used.values())


def _is_tmpfs(pid: int, folder: str) -> bool:
    mounts = [line.split() for line in Path(f"/proc/{pid}/mounts").read_bytes().splitlines()]
    return [kind for _, place, kind, *_ in mounts if place == folder.encode()][-1:] == [b"tmpfs"]
