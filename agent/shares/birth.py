"""When a file was made, which no command can forge. Python does not tell that on Linux."""

import ctypes
import os
import struct

from agent.shares.tree import TreeEntry

AT_SYMLINK_NOFOLLOW, STATX_BTIME, BTIME_OFFSET = 0x100, 0x800, 0x50
libc = ctypes.CDLL(None)


def birth(entry: TreeEntry) -> float:
    """0 if the volume does not say."""
    if not hasattr(libc, "statx"):
        return float(getattr(entry.status, "st_birthtime", 0))
    answer = ctypes.create_string_buffer(256)
    failed = libc.statx(entry.folder, os.fsencode(entry.name), AT_SYMLINK_NOFOLLOW, STATX_BTIME, answer)
    if failed or not struct.unpack_from("I", answer)[0] & STATX_BTIME:
        return 0
    seconds, nanoseconds = struct.unpack_from("qI", answer, BTIME_OFFSET)
    return float(seconds + nanoseconds / 1e9)
