"""The Signal channel: whole replies with styles, files and voice notes."""

import base64
import mimetypes
from functools import partial
from pathlib import Path
from time import time
from typing import Any
from urllib.parse import quote

from adapters.arrivals import Arrivals
from adapters.channel import (
    Channel,
    Host,
    Limits,
    Misconfigured,
    OutcomeUnknown,
    Outgoing,
    Pace,
    Refused,
)
from adapters.envelope import Address, Attachment
from adapters.files import read_upload, refuse_if_over
from adapters.markdown import paginate
from adapters.page import Page
from adapters.recent import Recent
from adapters.signal.chats import chat_of, is_group, target
from adapters.signal.config import SignalConfig
from adapters.signal.events import Translator
from adapters.signal.receiving import WRONG_MODE, Subscription
from adapters.signal.rpc import Rpc
from adapters.signal.styles import styled
from i18n import english

MAX_BYTES = 2000  # the rest of a longer message would travel as a file
MAX_FILE_BYTES = 14_000_000  # signal-cli drops a connection on a string of 20 million characters
MOST_EDITS, EDIT_SECONDS = 10, 24 * 3600  # the apps ignore further or later ones
_LIMITS = Limits(writes=Pace(1, 10), typing_interval=10)  # Signal publishes no rate


class SignalChannel(Channel):
    has_previews = False  # a message takes only ten edits
    most_buttons = 0
    sends_voice = True
    check_interrupts = True  # it cannot tell a running Mynah from a daemon that receives unasked

    def __init__(self, name: str, config: SignalConfig, folder: Path) -> None:
        super().__init__(name, config, folder)
        self._account = config.account
        self._rpc = Rpc(config)
        self._translator = Translator(name, config.account)
        self._revisions: Recent[str, list[int]] = Recent()  # the timestamps of each message and its edits

    async def run(self, host: Host) -> None:
        async with Arrivals(host) as arrivals:
            while True:
                await Subscription(self._rpc, self._translator, host, arrivals).serve()
                await arrivals.stored.wait()

    def limits(self, address: Address) -> Limits:
        return _LIMITS

    def paginate(self, markdown: str) -> list[Page]:
        return paginate(markdown, lambda page: len(styled(page)[0].encode()) <= MAX_BYTES)

    async def send(self, address: Address, message: Outgoing) -> str:
        options: dict[str, Any] = {}
        if message.file:
            options = {"attachments": [await _data_uri(message.file)], "voiceNote": message.voice or None}
        elif is_group(address.chat) and message.key.endswith("-0"):
            author, _, asked = message.answers.partition(":")
            if asked.isdecimal() and not is_group(author):
                options = {"quoteAuthor": author, "quoteTimestamp": int(asked)}
        timestamp = await self._write(address, message.page, **options)
        self._revisions[str(timestamp)] = [timestamp]
        return str(timestamp)

    async def edit(self, address: Address, message_id: str, message: Outgoing) -> None:
        """An edit names the latest revision, which is not known after a restart or a lost answer."""
        revisions = self._revisions.get(message_id)
        if not revisions or len(revisions) > MOST_EDITS or time() - revisions[0] / 1000 > EDIT_SECONDS:
            raise Refused("that message can no longer be edited")
        try:
            revisions.append(await self._write(address, message.page, editTimestamp=revisions[-1]))
        except OutcomeUnknown:
            self._revisions.pop(message_id, None)
            raise
        self._translator.own_edits[str(revisions[-1])] = message_id

    async def probe(self, address: Address) -> None:
        await self._rpc.call("sendTyping", stop=True, **target(address.chat))

    async def typing(self, address: Address) -> None:
        await self._rpc.call("sendTyping", **target(address.chat))

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        refuse_if_over(attachment.size, max_bytes)
        file = await self._rpc.call("getAttachment", id=attachment.handle, limit=max_bytes * 4 // 3 + 2**16)
        content = base64.b64decode(file["data"])
        refuse_if_over(len(content), max_bytes)
        return content

    async def is_member(self, chat: str, user_id: str) -> bool:
        groups = await self._rpc.call("listGroups", **target(chat))
        return any(
            chat_of(group["id"]) == chat and group["isMember"] and member.get("uuid") == user_id
            for group in groups
            for member in group["members"]
        )

    async def check(self) -> list[str]:
        version = (await self._rpc.call("version"))["version"]
        groups = [group for group in await self._rpc.call("listGroups") if group["isMember"]]
        await self._check_mode()
        return [
            f"signal-cli {version} answers. Write to {self._account}: https://signal.me/#p/{self._account}",
            *(f"It is in the group {group['name']}, whose id is {chat_of(group['id'])}" for group in groups),
        ]

    async def _check_mode(self) -> None:
        """Asks for no messages, which signal-cli refuses if it is receiving already."""
        nothing = partial(self._rpc.call, "receive", timeout=0, maxMessages=0)
        try:
            try:
                await nothing(account=None)  # in this request, a daemon for a single account minds it
            except Misconfigured:
                await nothing()
        except Refused as refusal:
            if "already being received" in str(refusal):
                raise Misconfigured(f"{WRONG_MODE}, and let no other program receive from it") from None

    async def _write(self, address: Address, page: Page, **options: Any) -> int:
        text, ranges = styled(page)
        sent = await self._rpc.call(
            "send", message=text, textStyles=ranges, **target(address.chat), **options
        )
        return int(sent["timestamp"])


async def _data_uri(path: Path) -> str:
    """Not a path, since signal-cli may be another user, or in another container."""
    if not (content := await read_upload(path, MAX_FILE_BYTES)):
        raise Refused(english("the file is empty"))
    media_type = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    name = quote(path.name, safe="")
    return f"data:{media_type};filename={name};base64,{base64.b64encode(content).decode()}"
