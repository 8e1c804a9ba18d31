"""The program that turns downloads into text. It runs as a child of `reader.py`."""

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
from agent.parser_loop import serve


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


if __name__ == "__main__":
    serve(lambda request: msgspec.msgpack.encode(_answer(*msgspec.msgpack.decode(request))), MOST_MEMORY_MB)
