"""Files on their way to or from a platform, within a size limit, and files that hold secrets."""

import asyncio
import io
import os
import tempfile
from collections.abc import AsyncIterable
from pathlib import Path

from adapters.channel import Refused
from i18n import english


def refuse_if_over(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise Refused(english("the file is larger than {max_bytes:,} bytes", max_bytes=max_bytes))


async def read_upload(path: Path, max_bytes: int) -> bytes:
    try:
        refuse_if_over(path.stat().st_size, max_bytes)
        return await asyncio.to_thread(path.read_bytes)
    except OSError as error:
        raise Refused(f"{path.name} cannot be read: {error.strerror}") from None


async def read_download(chunks: AsyncIterable[bytes], max_bytes: int) -> bytes:
    content = io.BytesIO()  # unlike a bytearray, it hands its bytes over without copying them
    async for chunk in chunks:
        content.write(chunk)
        refuse_if_over(content.tell(), max_bytes)
    return content.getvalue()


def write_private(path: Path, content: bytes) -> None:
    """Atomically, and readable only by its owner."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)
