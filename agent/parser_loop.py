"""The child's side of `parsers.py`."""

import logging
import resource
import sys
from collections.abc import Callable
from contextlib import suppress


def serve(answer: Callable[[bytes], bytes], most_memory_mb: int) -> None:
    logging.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold the document
    with suppress(ValueError, OSError):  # a lower limit is already set
        resource.setrlimit(resource.RLIMIT_DATA, (most_memory_mb << 20,) * 2)
    with suppress(KeyboardInterrupt):
        while size := sys.stdin.buffer.readline():
            answered = answer(sys.stdin.buffer.read(int(size)))
            sys.stdout.buffer.write(b"%d\n%b" % (len(answered), answered))
            sys.stdout.buffer.flush()
