"""A system call filter for bubblewrap, so that a disk fills no faster than it can be written.

`fallocate` could take all of it between two looks of the guard. Programs expect volumes that lack the call,
and the C library then writes the blocks.
"""

import errno
import struct

LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
NUMBER, ARCHITECTURE = 0, 4  # offsets in what the filter is given
ALLOW, FAIL = 0x7FFF0000, 0x00050000
X32 = 0x40000000
IO_URING_SETUP = 425  # a ring can be asked for the same
REFUSED = {
    0xC000003E: (285, IO_URING_SETUP, X32 | 285, X32 | IO_URING_SETUP),  # x86-64
    0x40000003: (324, IO_URING_SETUP),  # i386
    0xC00000B7: (47, IO_URING_SETUP),  # arm64
    0x40000028: (352, IO_URING_SETUP),  # arm
    0xC00000F3: (47, IO_URING_SETUP),  # riscv64
}


def _program() -> bytes:
    steps = []  # each is a code, the steps to skip if true and if false, and a value
    for architecture, numbers in REFUSED.items():
        steps += [(LOAD, 0, 0, ARCHITECTURE), (JUMP_IF_EQUAL, 0, 2 * len(numbers) + 1, architecture)]
        steps.append((LOAD, 0, 0, NUMBER))
        for number in numbers:
            steps += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, FAIL | errno.EOPNOTSUPP)]
    steps.append((RETURN, 0, 0, ALLOW))
    return b"".join(struct.pack("HBBI", *step) for step in steps)


FILTER = _program()
