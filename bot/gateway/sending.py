"""One try at sending one outbox message, page by page, from where the last try stopped."""

import asyncio
import logging
import time
from pathlib import Path

from msgspec.structs import replace

from adapters.channel import Button, Channel, ChannelError, OutcomeUnknown, Outgoing, Preview, Refused
from adapters.envelope import Address
from adapters.page import Page
from agent.hooks import Hooks
from bot.config.secrets import Secrets
from bot.gateway.channels import ChannelRunner
from memory import outbox
from memory.ledger import REPEAT_NOTE
from memory.outbox import OutboxMessage
from scheduler.zones import span_in_words

log = logging.getLogger(__name__)
LATE_AFTER = 120  # seconds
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


class OutputFilter:
    """What all text passes on its way to a chat: the removal of secrets, and the `message_sending` hook."""

    def __init__(self, secrets: Secrets, hooks: Hooks) -> None:
        self._secrets = secrets
        self._hooks = hooks
        self.redact = secrets.redact

    async def final(self, address: str, text: str) -> str:
        return await self._hooks.rewrite("message_sending", address, False, text=self.redact(text))

    async def preview(self, address: str, text: str) -> str:
        text = self._secrets.redact_partial(text)
        return await self._hooks.rewrite("message_sending", address, True, text=text)


class Sending:
    def __init__(
        self, runner: ChannelRunner, letter: OutboxMessage, output: OutputFilter, home: Path
    ) -> None:
        self._runner = runner
        self._output = output
        self._home = home
        self.letter = letter
        self.address = Address.parse(letter.address)
        self.may_repeat = False  # the page that was tried last may stand in the chat twice

    async def run(self) -> None:
        letter = self.letter
        messages = await self._messages()
        self.address = await self._runner.resolved(self.address)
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
        text = letter.text
        if text or letter.file:
            allowed = await self._output.final(letter.address, text or f"[file: {letter.file}]")
            if not allowed:
                return []
            text = text and allowed
        pages = await paginate(self._runner.channel, text)
        if text.strip() and not pages:  # it was all markup, and silence would look like a fault
            pages = [Page(text.strip()[:1000])]
        messages = [
            Outgoing(key=f"{letter.key}-{number}", page=page, answers=letter.answers, failed=letter.failed)
            for number, page in enumerate(pages)
        ]
        if messages:
            messages[-1] = replace(messages[-1], buttons=[Button(*button) for button in letter.buttons])
        if letter.file:
            file = self._home / letter.file
            if not file.is_file():
                raise Refused("the file no longer exists")
            messages.append(
                Outgoing(key=f"{letter.key}-file", page=Page(""), file=file, answers=letter.answers)
            )
        return messages

    async def _settle_preview(self, first: Outgoing | None) -> None:
        """Learn the id of an unconfirmed preview, and delete one that no text takes the place of."""
        runner = self._runner
        address = self.address
        letter = self.letter
        page = first.page if first and not first.file else None
        if letter.replaces and is_unconfirmed(letter.replaces):
            _, key, since = letter.replaces.split()
            await runner.pace(address).write()
            try:
                preview = Preview(key=key, page=page or Page("…"))
                found = await runner.channel.find_preview(address, preview, float(since))
            except Refused:
                return
            await runner.write(outbox.change, letter, replaces=found)
            letter.replaces = found
        if letter.replaces and not page:
            await runner.pace(address).write()
            await runner.channel.delete(address, letter.replaces)

    async def _send(self, message: Outgoing) -> None:
        runner = self._runner
        address = self.address
        letter = self.letter
        preview_id = None if letter.pages_sent or message.file else letter.replaces
        self.may_repeat = is_unconfirmed(preview_id)  # the preview may stand, with the same words
        if not self.may_repeat:
            message = replace(message, replaces=preview_id)
        if doubted_since := letter.in_flight_since:
            arrived = await runner.channel.find(address, message, doubted_since)
            if arrived:
                return
            self.may_repeat |= arrived is None
        if (note := _note(letter, self.may_repeat)) and not message.file:
            message = replace(message, page=message.page.noted(note))
        await runner.pace(address).write(letter.bulk)
        await self._record(doubted_since or time.time())
        try:
            await runner.channel.send(address, message)
        except ChannelError as error:
            if not isinstance(error, OutcomeUnknown):
                await self._record(doubted_since)
            raise
        except Exception as error:  # a fault in the adapter, which must not hold the chat up for ever
            log.exception("%s failed to send", runner.name)
            raise OutcomeUnknown(type(error).__name__) from None
        runner.pages_sent += 1

    async def _record(self, in_flight_since: float | None) -> None:
        progress = {"pages_sent": self.letter.pages_sent, "in_flight_since": in_flight_since}
        if not await self._runner.write(outbox.change, self.letter, **progress):
            raise Withdrawn
        self.letter.in_flight_since = in_flight_since


def _note(letter: OutboxMessage, may_repeat: bool) -> str:
    """The line below a page, if it needs one."""
    return f"{_late_note(letter)} {REPEAT_NOTE if may_repeat else ''}".strip()


def _late_note(letter: OutboxMessage) -> str:
    """A reply needs none: its reader knows when they asked."""
    late = time.time() - letter.created
    if letter.pages_sent or not letter.bulk:
        return ""
    if letter.merged:
        return f"(I am late: this was due {letter.merged + 1} times.)"
    if late < LATE_AFTER:
        return ""
    unit = next(unit for unit in (86_400, 3600, 60) if late >= 2 * unit)
    return f"(I am late by {span_in_words(late // unit * unit)}.)"
