"""The WhatsApp channel: long polls from a stored offset, and whole messages."""

import hashlib
import io
import mimetypes
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec

from adapters.channel import (
    Channel,
    Host,
    Limits,
    OutcomeUnknown,
    Outgoing,
    Pace,
    RateLimited,
    Refused,
    Unreachable,
)
from adapters.envelope import Address, Attachment, Quote, Sender
from adapters.files import read_upload, refuse_if_over
from adapters.markdown import paginate, utf16_length
from adapters.network import retrying
from adapters.page import Page
from adapters.whatsapp.api import Api, unreadable
from adapters.whatsapp.config import WhatsAppConfig
from adapters.whatsapp.markup import marked_up
from adapters.whatsapp.updates import Translator, Updates
from i18n import english

MAX_LENGTH = 4096
MAX_IMAGE_BYTES, MAX_FILE_BYTES = 5 << 20, 16 << 20
POLL_SECONDS, POLL_GRACE = 25, 15
# The allowance is for a whole minute, so a burst is fine, and a 429 is waited out.
LIMITS = Limits(writes=Pace(1, 12), typing_interval=20)
_PRODUCT = {"messaging_product": "whatsapp"}
_DOCUMENTS = (".pdf", ".txt", ".doc", ".docx", ".xls", ".xlsx", ".ppt", ".pptx")  # others go without a type
_BINARY = "application/octet-stream"
_BOT = Sender("agent", "Mynah", is_bot=True)


class WhatsAppChannel(Channel):
    has_edits = has_previews = has_rooms = False
    most_buttons = 0
    check_interrupts = True  # its poll ends that of a running Mynah

    def __init__(self, name: str, config: WhatsAppConfig, folder: Path) -> None:
        super().__init__(name, config, folder)
        self._api = Api(name, config.token, config.api_url)
        self._translator = Translator(name)
        # Each agent counts for itself, so with another key the reading starts again.
        self._offset_name = f"offset {hashlib.sha256(config.token.encode()).hexdigest()[:12]}"
        self._last_received: dict[str, str] = {}

    async def run(self, host: Host) -> None:
        cursors = await host.cursors()
        offset, seconds = cursors.get(self._offset_name, "0"), 0  # no wait, so that health is known at once
        while True:
            if updates := await retrying(partial(self._poll, offset, seconds)):
                envelopes, offset = self._translator.envelopes(updates), str(updates.next_offset)
                for chat in updates.unreached():
                    await host.undelivered(chat, english("WhatsApp reports that it did not arrive"))
                await host.accept(envelopes, {self._offset_name: offset})
                self._last_received |= {one.address.chat: one.id for one in envelopes}
            host.receiving()
            seconds = POLL_SECONDS

    def limits(self, address: Address) -> Limits:
        return LIMITS

    def paginate(self, markdown: str) -> list[Page]:
        return paginate(markdown, lambda page: utf16_length(marked_up(page)) <= MAX_LENGTH)

    async def send(self, address: Address, message: Outgoing) -> str:
        content: dict[str, Any]
        if message.file:
            kind, content = await self._upload(message.file, message.voice)
        else:  # a link's preview would have its address fetched, with whatever private text is in it
            kind, content = "text", {"body": marked_up(message.page), "preview_url": False}
        body = {**_PRODUCT, "to": address.chat, "type": kind, kind: content}
        id = _field(await self._api.call("POST", "messages", json=body), "messages", 0, "id")
        self._translator.said[id] = Quote(_BOT, message.page.text)
        return id

    async def probe(self, address: Address) -> None:
        await self._api.call("POST", "messages", json=_PRODUCT)

    async def typing(self, address: Address) -> None:
        """It marks a message as read, after which WhatsApp drops it, so it names a committed one."""
        if id := self._last_received.get(address.chat):
            body = {**_PRODUCT, "status": "read", "message_id": id, "typing_indicator": {"type": "text"}}
            with suppress(RateLimited):  # it has an allowance of its own, which must not hold a reply up
                await self._api.call("POST", "statuses", json=body)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        about = await self._api.call("GET", f"media/{quote(attachment.handle, safe='')}")
        url = _field(about, "url")
        refuse_if_over(int(about.get("file_size") or 0), max_bytes)
        return await self._api.fetch(url, max_bytes)

    async def check(self) -> list[str]:
        """A poll uses no update up."""
        await retrying(partial(self._poll, "0", 0))
        return ["WhatsApp accepts the agent's key. Only the agent's creator can write to it."]

    async def close(self) -> None:
        await self._api.close()

    async def _poll(self, offset: str, seconds: int) -> Updates | None:
        params = {"offset": offset, "timeout": seconds, "limit": 100}
        answer = await self._api.call("GET", "updates", seconds + POLL_GRACE, params=params)
        try:
            return None if answer is None else msgspec.convert(answer, Updates)
        except msgspec.ValidationError:
            raise unreadable() from None

    async def _upload(self, path: Path, is_speech: bool) -> tuple[str, dict[str, str]]:
        """The kind of message for the file, and its content."""
        content, ending = await read_upload(path, MAX_FILE_BYTES), path.suffix.lower()
        media_type = mimetypes.guess_type(path.name)[0] or _BINARY
        with suppress(Refused):  # too large, or not what its name says
            if is_speech:
                return "audio", {"id": await self._store(content, "audio/ogg")}
            if ending in (".jpg", ".jpeg", ".png") and len(content) <= MAX_IMAGE_BYTES:
                return "image", {"id": await self._store(content, media_type)}
        id = await self._store(content, media_type if ending in _DOCUMENTS else _BINARY)
        return "document", {"id": id, "filename": path.name}

    async def _store(self, content: bytes, media_type: str) -> str:
        form = aiohttp.FormData({**_PRODUCT, "type": media_type})
        form.add_field("file", io.BytesIO(content), filename="file", content_type=media_type)
        try:
            return _field(await self._api.call("POST", "media", 180, data=form), "id")
        except OutcomeUnknown as error:  # an upload shows nothing
            raise Unreachable(str(error)) from None


def _field(answer: Any, *path: str | int) -> str:
    try:
        for step in path:
            answer = answer[step]
    except (LookupError, TypeError):
        raise unreadable() from None
    return str(answer)
