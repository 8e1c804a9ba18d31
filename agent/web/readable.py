"""The program that turns downloads into text. It runs as a child of `reader.py`.

Each request and each answer is a line with a length, then that many bytes of MessagePack.
"""

import logging
import resource
import sys
from contextlib import suppress

import msgspec

from agent.documents import formats
from agent.documents.reading import (
    LONGEST_TEXT,
    MOST_MEMORY_MB,
    TOO_MUCH_MEMORY,
    TOO_MUCH_TEXT,
    Reading,
    Unreadable,
)


def _answer(url: str, media_type: str, charset: str | None, body: bytes, most_pictures: int) -> Reading | str:
    """The reading, or why there is none."""
    try:
        reading = formats.read(url, media_type, charset, body, most_pictures)
        if len(reading.text) > max(LONGEST_TEXT, len(body)):
            return TOO_MUCH_TEXT
        reading.text = reading.text.strip().encode(errors="replace").decode()
    except MemoryError:
        return TOO_MUCH_MEMORY
    except Unreadable as error:
        return str(error)
    return reading


def main() -> None:
    logging.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold the document
    with suppress(ValueError, OSError):  # a lower limit is already set
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY_MB << 20,) * 2)
    while size := sys.stdin.buffer.readline():
        answer = msgspec.msgpack.encode(_answer(*msgspec.msgpack.decode(sys.stdin.buffer.read(int(size)))))
        sys.stdout.buffer.write(b"%d\n%b" % (len(answer), answer))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
