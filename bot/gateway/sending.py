"""One try at sending one outbox message, page by page, from where the last try stopped."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from adapters.channel import Button, Channel, ChannelError, OutcomeUnknown, Outgoing, Preview, Refused
from adapters.envelope import Address
from adapters.page import Page
from bot.gateway.channels import Link
from memory import outbox
from memory.outbox import Letter

if TYPE_CHECKING:
    from bot.app import App

log = logging.getLogger(__name__)
INLINE_CHARS = 1500  # longer text is parsed off the event loop
# "unconfirmed KEY TIME" stands for a preview's id until the platform has told it.
UNCONFIRMED = "unconfirmed "


class Withdrawn(Exception):
    """The message was erased, or a newer one of its series has taken its place."""


def is_unconfirmed(preview_id: str | None) -> bool:
    return preview_id is not None and preview_id.startswith(UNCONFIRMED)


async def paginate(channel: Channel, text: str) -> list[Page]:
    if len(text) < INLINE_CHARS:
        return channel.paginate(text)
    return await asyncio.to_thread(channel.paginate, text)


class Sending:
    def __init__(self, app: "App", link: Link, letter: Letter, note: Callable[[Letter, bool], str]) -> None:
        """`note` gives the line below a page, and is told whether that page may be a repeat."""
        self._note = note
        self._app = app
        self._link = link
        self.letter = letter
        self.address = Address.parse(letter.address)
        self.may_repeat = False  # the page that was tried last may stand in the chat twice

    async def run(self) -> None:
        letter = self.letter
        messages = await self._messages()
        self.address = await self._link.resolved(self.address)
        if not letter.pages_sent:
            await self._settle_preview(messages[0] if messages else None)
        while letter.pages_sent < len(messages):
            await self._send(messages[letter.pages_sent])
            letter.pages_sent += 1
            letter.in_flight_since = None
            if letter.pages_sent < len(messages):
                await self._record(None)

    async def _messages(self) -> list[Outgoing]:
        letter = self.letter
        text = self._app.redact(letter.text)
        if text or letter.file:
            asked = text or f"[file: {letter.file}]"
            allowed = await self._app.agent.hooks.rewrite(
                "message_sending", letter.address, False, text=asked
            )
            if not allowed:
                return []
            text = text and allowed
        pages = await paginate(self._link.channel, text)
        if text.strip() and not pages:  # it was all markup, and silence would look like a fault
            pages = [Page(text.strip()[:1000])]
        messages = [
            Outgoing(key=f"{letter.key}-{number}", page=page, answers=letter.answers, failed=letter.failed)
            for number, page in enumerate(pages)
        ]
        if messages:
            messages[-1] = replace(messages[-1], buttons=[Button(*button) for button in letter.buttons])
        if letter.file:
            file = self._app.home / letter.file
            if not file.is_file():
                raise Refused("the file no longer exists")
            messages.append(
                Outgoing(key=f"{letter.key}-file", page=Page(""), file=file, answers=letter.answers)
            )
        return messages

    async def _settle_preview(self, first: Outgoing | None) -> None:
        """Learn the id of an unconfirmed preview, and delete one that no text takes the place of."""
        link, address, letter = self._link, self.address, self.letter
        page = first.page if first and not first.file else None
        if letter.replaces and is_unconfirmed(letter.replaces):
            _, key, since = letter.replaces.split()
            await link.pace(address).write()
            try:
                preview = Preview(key=key, page=page or Page("…"))
                found = await link.channel.find_preview(address, preview, float(since))
            except Refused:
                return
            await link.write(outbox.change, letter, replaces=found)
            letter.replaces = found
        if letter.replaces and not page:
            await link.pace(address).write()
            await link.channel.delete(address, letter.replaces)

    async def _send(self, message: Outgoing) -> None:
        link, address, letter = self._link, self.address, self.letter
        preview_id = None if letter.pages_sent or message.file else letter.replaces
        self.may_repeat = is_unconfirmed(preview_id)  # the preview may stand, with the same words
        if not self.may_repeat:
            message = replace(message, replaces=preview_id)
        if doubted_since := letter.in_flight_since:
            arrived = await link.channel.find(address, message, doubted_since)
            if arrived:
                return
            self.may_repeat |= arrived is None
        if (note := self._note(letter, self.may_repeat)) and not message.file:
            message = replace(message, page=message.page.noted(note))
        await link.pace(address).write(letter.bulk)
        await self._record(doubted_since or time.time())
        try:
            await link.channel.send(address, message)
        except ChannelError as error:
            if not isinstance(error, OutcomeUnknown):
                await self._record(doubted_since)
            raise
        except Exception as error:  # a fault in the adapter, which must not hold the chat up for ever
            log.exception("%s failed to send", link.name)
            raise OutcomeUnknown(type(error).__name__) from None
        link.pages_sent += 1

    async def _record(self, in_flight_since: float | None) -> None:
        progress = {"pages_sent": self.letter.pages_sent, "in_flight_since": in_flight_since}
        if not await self._link.write(outbox.change, self.letter, **progress):
            raise Withdrawn
        self.letter.in_flight_since = in_flight_since
