"""Files: uploaded in chunks over the connection, and downloaded encrypted."""

import asyncio
import base64
import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import unquote

import aiohttp
from yarl import URL

from adapters.channel import OutcomeUnknown, Refused, Unreachable
from adapters.files import read_upload, refuse_if_over
from adapters.network import connection_faults, file_from
from adapters.wecom.connection import Connection, Json
from i18n import english
from proxies.sessions import session_for

CHUNK_BYTES, MAX_IMAGE_BYTES, MAX_FILE_BYTES = 512 * 1024, 10 * 2**20, 20 * 2**20
_IMAGE_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8")
_BLOCK = 32  # of the padding, which is twice the cipher's
_TIMEOUT = aiohttp.ClientTimeout(total=300, sock_connect=15, sock_read=60)


async def upload(connection: Connection, path: Path) -> Json:
    """Returns the message that shows the file."""
    if not (content := await read_upload(path, MAX_FILE_BYTES)):
        raise Refused(english("the file is empty"))
    kind = "image" if content.startswith(_IMAGE_STARTS) and len(content) <= MAX_IMAGE_BYTES else "file"
    starts = range(0, len(content), CHUNK_BYTES)
    whole = {"type": kind, "filename": path.name, "total_size": len(content), "total_chunks": len(starts)}
    whole["md5"] = hashlib.md5(content, usedforsecurity=False).hexdigest()
    try:
        begun = await connection.request("aibot_upload_media_init", whole)
        session = {"upload_id": begun["upload_id"]}
        for index, start in enumerate(starts):
            chunk = base64.b64encode(content[start : start + CHUNK_BYTES]).decode()
            await connection.request(
                "aibot_upload_media_chunk", session | {"chunk_index": index, "base64_data": chunk}
            )
        done = await connection.request("aibot_upload_media_finish", session)
    except OutcomeUnknown as error:  # nobody has seen anything yet
        raise Unreachable(str(error)) from None
    return {"msgtype": kind, kind: {"media_id": done["media_id"]}}


async def name_of(handle: str) -> str:
    async with _fetching(handle) as response:
        disposition = response.content_disposition
        return unquote(disposition.filename or "") if disposition else ""


async def download(handle: str, max_bytes: int) -> bytes:
    async with _fetching(handle) as response:
        refuse_if_over((response.content_length or 0) - _BLOCK, max_bytes)
        content = await file_from("WeCom", response, max_bytes + _BLOCK)
    if key := handle.partition(" ")[0]:
        content = await asyncio.to_thread(_decrypted, content, key)
    refuse_if_over(len(content), max_bytes)
    return content


@asynccontextmanager
async def _fetching(handle: str) -> AsyncIterator[aiohttp.ClientResponse]:
    url = handle.partition(" ")[2]
    with connection_faults("WeCom"):
        # The address is signed as it is written.
        async with session_for(url, timeout=_TIMEOUT) as http, http.get(URL(url, encoded=True)) as response:
            if response.status in (403, 404):
                raise Refused(english("WeCom keeps a file for only five minutes, so send it again"))
            yield response


def _decrypted(content: bytes, key_text: str) -> bytes:
    from cryptography.hazmat.primitives import padding
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    try:
        key = base64.urlsafe_b64decode(f"{key_text}==")
        cipher = Cipher(algorithms.AES(key), modes.CBC(key[:16])).decryptor()
        unpadder = padding.PKCS7(_BLOCK * 8).unpadder()
        return unpadder.update(cipher.update(content) + cipher.finalize()) + unpadder.finalize()
    except ValueError:
        raise Refused(english("the file cannot be decrypted")) from None
