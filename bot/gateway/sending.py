"""One try at sending one outbox message, page by page, from where the last try stopped."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from adapters.channel import Button, Channel, ChannelError, OutcomeUnknown, Outgoing, Preview, Refused
from adapters.envelope import Address
from adapters.markdown import parse
from adapters.page import Page
from agent.hooks import Hooks
from bot.config.secrets import Secrets
from bot.gateway.channels import ChannelRunner
from i18n import english, speaking, tr, tr_plural
from memory import locks, outbox
from memory.lazy import lazy_imports
from memory.ledger import REPEAT_NOTE
from memory.outbox import OutboxMessage
from scheduler.zones import span_in_words

with lazy_imports():
    from bot.gateway import numbering
    from memory.chats import choices

log = logging.getLogger(__name__)
LATE_AFTER = 120  # seconds
NOTE_CHARS = 40
INLINE_CHARS = 1500  # longer text is parsed off the event loop
# "unconfirmed KEY TIME" is the placeholder for a preview's id until the platform has returned it.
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


@dataclass(eq=False, repr=False)
class Sending:
    _runner: ChannelRunner
    message: OutboxMessage
    _output: OutputFilter
    _home: Path

    def __post_init__(self) -> None:
        self.address = Address.parse(self.message.address)
        self.may_repeat = False  # the page that was tried last may be in the chat twice

    async def run(self) -> None:
        message = self.message
        self.address = await self._runner.resolved(self.address)
        if message.closes:
            await self._close_question(message.closes)
            return
        parts = await self._parts()
        if not message.pages_sent:
            await self._settle_preview(parts[0] if parts else None)
        while message.pages_sent < len(parts):
            part = parts[message.pages_sent]
            is_an_edit = not (message.pages_sent or message.in_flight_since or part.file)
            if not (message.edits and is_an_edit and await self._edit(message.edits, part)):
                await self._send(part)
            message.pages_sent += 1
            message.in_flight_since = None
            if message.pages_sent < len(parts):
                await self._record(None)

    async def _parts(self) -> list[Outgoing]:
        message = self.message
        text = message.text
        if text or message.file:
            allowed = await self._output.final(message.address, text or f"[file: {message.file}]")
            if not allowed:
                return []
            text = text and allowed
        buttons = [Button(*button) for button in message.buttons]
        most = self._runner.channel.most_buttons
        if text and most is not None and len(buttons) > most:
            text, buttons = f"{text}\n\n{await self._legend()}", []
        pages = await paginate(self._runner.channel, text)
        if text.strip() and not pages:  # it was all markup, and silence would look like a fault
            pages = [Page(text.strip()[:1000])]
        parts = [
            Outgoing(key=f"{message.key}-{number}", page=page, answers=message.answers, failed=message.failed)
            for number, page in enumerate(pages)
        ]
        if parts:
            parts[-1] = replace(parts[-1], buttons=buttons, asks=message.asks)
        if message.file:
            file = self._home / message.file
            if not file.is_file():
                raise Refused(english("the file no longer exists"))
            key = f"{message.key}-file"
            parts.append(
                Outgoing(key=key, page=Page(""), file=file, voice=message.voice, answers=message.answers)
            )
        return parts

    async def _legend(self) -> str:
        message = self.message
        if not message.first_choice:
            message.first_choice = await self._runner.write(choices.number, message, str(self.address))
        labels = [label for label, _ in message.buttons]
        with speaking(await self._runner.locale_at(message.address, message.scope)):
            return self._output.redact(numbering.legend(labels, message.first_choice))

    async def _close_question(self, copy: int) -> None:
        """Only the last page of a question has buttons, so that page gets the outcome."""
        message = self.message
        channel = self._runner.channel
        asked = await self._runner.read(outbox.get, copy)
        if not (asked and asked.sent_as):
            return
        texts = (asked.text, f"{asked.text}\n\n{message.text}")
        before, after = [await paginate(channel, await self._output.final(message.address, t)) for t in texts]
        if not (before and after):
            return
        page = after[-1] if len(after) == len(before) else before[-1].noted(_brief(message.text))
        await self._edit(asked.sent_as, Outgoing(key=f"{message.key}-0", page=page))

    async def _edit(self, message_id: str, outgoing: Outgoing) -> bool:
        """False if that message cannot be changed."""
        if message_id == numbering.TYPED or not self._runner.channel.has_edits:
            return False
        await self._runner.pace(self.address).write(self.message.bulk)
        await self._record(None)
        try:
            with _adapter_faults(self._runner.name):
                await self._runner.channel.edit(self.address, message_id, outgoing)
        except Refused as refusal:
            log.info("a message in %s was not edited: %s", self.address, refusal)
            return False
        return True

    async def _settle_preview(self, first: Outgoing | None) -> None:
        """Learn the id of an unconfirmed preview, and delete the preview if no text replaces it."""
        runner = self._runner
        address = self.address
        message = self.message
        page = first.page if first and not first.file else None
        if message.replaces and is_unconfirmed(message.replaces):
            _, key, since = message.replaces.split()
            await runner.pace(address).write()
            try:
                preview = Preview(key=key, page=page or Page("…"))
                found = await runner.channel.find_preview(address, preview, float(since))
            except Refused:
                return
            await runner.write(outbox.change, message, replaces=found)
            message.replaces = found
        if message.replaces and not page:
            await runner.pace(address).write()
            await runner.channel.delete(address, message.replaces)

    async def _send(self, outgoing: Outgoing) -> None:
        runner = self._runner
        address = self.address
        message = self.message
        preview_id = None if message.pages_sent or outgoing.file else message.replaces
        self.may_repeat = is_unconfirmed(preview_id)  # the preview may still show the same words
        if not self.may_repeat:
            outgoing = replace(outgoing, replaces=preview_id)
        if doubted_since := message.in_flight_since:
            arrived = await runner.channel.find(address, outgoing, doubted_since)
            if arrived:
                if message.question:
                    await self._learn_id(outgoing, doubted_since)
                return
            self.may_repeat |= arrived is None
        if (self.may_repeat or _late_note(message)) and not outgoing.file:
            with speaking(await self._runner.locale_at(message.address, message.scope)):
                note = f"{_late_note(message)} {tr(REPEAT_NOTE) if self.may_repeat else ''}".strip()
            outgoing = replace(outgoing, page=outgoing.page.noted(note))
        await runner.pace(address).write(message.bulk)
        await self._record(doubted_since or time.time())
        try:
            with _adapter_faults(runner.name):
                message.sent_as = await runner.channel.send(address, outgoing)
        except ChannelError as error:
            if not isinstance(error, OutcomeUnknown):
                await self._record(doubted_since)
            raise
        runner.pages_sent += 1

    async def _learn_id(self, arrived: Outgoing, since: float) -> None:
        """A platform that can look a message up by its key does so for a preview in the same way."""
        with suppress(Refused):
            wanted = Preview(key=arrived.key, page=arrived.page)
            self.message.sent_as = await self._runner.channel.find_preview(self.address, wanted, since)

    async def _record(self, in_flight_since: float | None) -> None:
        progress = {"pages_sent": self.message.pages_sent, "in_flight_since": in_flight_since}
        change = locks.under(outbox.change, locks.address(self.message.address))
        if not await self._runner.write(change, self.message, **progress):
            raise Withdrawn
        self.message.in_flight_since = in_flight_since


@contextmanager
def _adapter_faults(name: str) -> Iterator[None]:
    """A fault in the adapter must not hold the chat up for ever."""
    try:
        yield
    except ChannelError:
        raise
    except Exception as error:
        log.exception("%s failed to send", name)
        raise OutcomeUnknown(type(error).__name__) from None


def _brief(markdown: str) -> str:
    """As much as any page has room for."""
    text = parse(markdown).text
    return text if len(text) <= NOTE_CHARS else f"{text[: NOTE_CHARS - 1]}…"


def _late_note(message: OutboxMessage) -> str:
    """A reply needs none: its reader knows when they asked."""
    late = time.time() - message.created
    if message.pages_sent or not message.bulk:
        return ""
    if message.merged:
        return tr_plural(
            "(I am late: this was due {count} time.)",
            "(I am late: this was due {count} times.)",
            message.merged + 1,
        )
    if late < LATE_AFTER:
        return ""
    unit = next(unit for unit in (86_400, 3600, 60) if late >= 2 * unit)
    return tr("(I am late by {span}.)", span=span_in_words(late // unit * unit))
