"""The e-mail channel: each reply is one mail, to its reader alone."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from adapters.channel import (
    Channel,
    ChannelError,
    Host,
    Limits,
    OutcomeUnknown,
    Outgoing,
    Pace,
    Refused,
    Unreachable,
)
from adapters.email import parts
from adapters.email.composing import compose
from adapters.email.config import EmailConfig
from adapters.email.connecting import Connector
from adapters.email.receiving import Receiver
from adapters.email.threads import Threads, sent_id
from adapters.envelope import Address, Attachment
from adapters.files import read_upload, refuse_if_over
from adapters.mailbox import imap, smtp
from adapters.mailbox.accounts import ADDRESS, FILE_BYTES
from adapters.mailbox.headers import Summary
from adapters.mailbox.imap import Mailbox
from adapters.markdown import paginate
from adapters.page import Page
from i18n import english

MOST_CHARS = 100_000
LIMITS = Limits(writes=Pace(1, 10), overall=Pace(2, 20))
T = TypeVar("T")


class EmailChannel(Channel):
    has_edits = has_previews = has_rooms = False
    most_buttons = 0
    answer_seconds = 86_400
    answers_strangers = False  # most of them send spam

    def __init__(self, name: str, config: EmailConfig, folder: Path) -> None:
        super().__init__(name, config, folder)
        self._config = config
        self._connector = Connector(name)
        self._threads = Threads()
        self._receiver = Receiver(name, config, self._connector, self._threads, self.send)
        self._sessions = asyncio.Semaphore(3)  # beside those that receive; providers allow about ten
        self._host: Host | None = None

    async def run(self, host: Host) -> None:
        await host.accept([], self._threads.load(await host.cursors()))
        self._host = host
        await self._receiver.run(host)

    def limits(self, address: Address) -> Limits:
        return LIMITS

    def paginate(self, markdown: str) -> list[Page]:
        return paginate(markdown, lambda page: len(page.text) <= MOST_CHARS)

    async def send(self, address: Address, message: Outgoing) -> str:
        if (
            not ADDRESS.fullmatch(address.chat)
            or "=?" in address.chat
            or not (address.thread or "0").isalnum()
        ):
            raise Refused(f"{address.chat!r} is no mail address")
        if not self._host:
            raise Unreachable(english("{name} is not connected", name=self.name))
        sender, delivery = self._config.address, smtp.Delivery()
        file = await read_upload(message.file, FILE_BYTES) if message.file else b""
        parent = await self._parent(address) if address.thread or message.answers else None
        if message.asks:
            await self._host.accept([], self._threads.note_question(address, message.key))
        ids = self._threads.ids(address, message.key, sender.partition("@")[2])
        mail = await asyncio.to_thread(compose, sender, address.chat, ids, message, parent, file)
        try:
            await self._submitting(
                lambda server: server.submit(sender, [address.chat], mail.as_bytes(), delivery)
            )
        except ChannelError as error:
            if delivery.may_have_left:
                raise OutcomeUnknown(str(error)) from None
            raise
        return sent_id(message.key)

    async def probe(self, address: Address) -> None:
        await self._submitting(lambda submission: submission.begin(self._config.address))

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        refuse_if_over(attachment.size, max_bytes)
        uid, _, digest = attachment.handle.partition(":")

        def find(box: Mailbox) -> bytes | None:
            raw = box.whole("INBOX", int(uid))
            files = [parts.whole(raw), *parts.read(raw).files]
            return next((file.content for file in files if file.digest == digest), None)

        if (content := await self._reading(find)) is None:
            raise Refused(english("the file no longer exists"))
        return content

    async def delete_received(self, address: Address, envelope_id: str) -> None:
        """The copy in its sender's Sent folder stays, so they are still asked to delete it."""
        for mail in [mail for known, mail in self._receiver.recent if known == envelope_id]:
            await self._reading(partial(Mailbox.discard, mail=mail))
        await super().delete_received(address, envelope_id)

    async def check(self) -> list[str]:
        await self._reading(lambda box: box.select_folder("INBOX", readonly=True))
        await self.probe(Address(self.name, self._config.address))
        return [f"Signed in as {self._config.address}, for reading and for sending"]

    async def _parent(self, address: Address) -> Summary | None:
        """The mail to reply to, unless it has left the inbox."""
        if not isinstance(latest := self._threads.latest(address), int):
            return latest
        with suppress(Refused):
            mail = await self._reading(lambda box: box.summary("INBOX", latest))
            if self._threads.is_latest(address, mail):
                self._threads.note(address, mail)
                return mail
        return None

    async def _reading(self, work: Callable[[Mailbox], T]) -> T:
        async with self._sessions, self._connector.open(imap.opened, self._config.reading()) as session:
            return await session.run(work)

    async def _submitting(self, work: Callable[[smtp.Submission], object]) -> None:
        async with self._sessions, self._connector.open(smtp.opened, self._config.sending()) as session:
            await session.run(work)
