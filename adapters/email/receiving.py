"""Reads the inbox by UID. Each mail is committed with the position after it, so that none is lost."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import partial

import msgspec

from adapters.channel import ChannelError, Host, Outgoing
from adapters.email import bounces, envelopes
from adapters.email.config import EmailConfig
from adapters.email.connecting import Connector
from adapters.email.heading import MOST_BYTES, Heading
from adapters.email.senders import KeyUnavailable, Verifier
from adapters.email.threads import Threads, digest
from adapters.envelope import Address, Envelope
from adapters.mailbox import imap
from adapters.mailbox.headers import Summary
from adapters.mailbox.imap import MOST_MB, Cursor, Mailbox
from adapters.mailbox.sessions import Session
from adapters.page import Page
from i18n import speaking, tr, tr_noop

log = logging.getLogger(__name__)
LOOK_SECONDS = 15  # where the server has no IDLE, or a key is awaited
IDLE_SECONDS = 50
FIRST_LOOK_BACK = 3600  # a new channel answers what came during its set-up
MOST_LINES = 1_000_000
STRANGER_BYTES = 32_000  # of their body is parsed, which is enough for a command with a code
KEY_PATIENCE = 86_400
LONGEST_TRANSIT = 7 * 86_400  # an older mail is a replay
TELL_EVERY = 3600  # seconds; anybody can put a member's address on a mail

UNVERIFIED = tr_noop(
    "I did not read a mail in your name, because I could not verify that it is from you. "
    "If it is, ask your admin to look at the log."
)
UNADDRESSED = tr_noop(
    "I did not read a mail in your name, because nothing proves that it was meant for me. Put my address "
    "in To or Cc. If it was there, reply to this mail with your message."
)
TOO_LARGE = tr_noop("I did not read your mail, because it has more than {size} MB.")
UNREADABLE = tr_noop("I could not read your mail. Please send it again as plain text.")


class Declined(Exception):
    """The log gives the cause, and a member gets the notice."""

    def __init__(self, cause: str, notice: str = "") -> None:
        super().__init__(cause)
        self.notice = notice


class Position(msgspec.Struct):
    cursor: Cursor
    waiting: dict[int, float] = {}  # the UIDs of mails whose keys DNS has yet to give, and since when


@dataclass
class Receiver:
    _name: str
    _config: EmailConfig
    _connector: Connector
    _threads: Threads
    _send: Callable[[Address, Outgoing], Awaitable[str]]
    recent: deque[tuple[str, Summary]] = field(default_factory=lambda: deque(maxlen=200))  # by envelope id
    _told: dict[tuple[str, str], float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._verifier = Verifier(self._config)
        self._cursor_name = f"inbox {digest(self._config.address)}"

    async def run(self, host: Host) -> None:
        """One session reads. Another is in IDLE meanwhile, so that no arrival falls between two looks."""
        stored = (await host.cursors()).get(self._cursor_name)
        position = Position(Cursor(time.time() - FIRST_LOOK_BACK))
        if stored:
            position = msgspec.json.decode(stored, type=Position)
        else:  # or an outage from the very start would move the beginning
            await host.accept([], self._stored(position))
        opening = partial(self._connector.open, imap.opened, self._config.reading())
        async with AsyncExitStack() as stack:
            reader = await stack.enter_async_context(opening())
            watcher = None
            if await reader.run(lambda box: box.has_capability("IDLE")):
                watcher = await stack.enter_async_context(opening())
                await watcher.run(Mailbox.watch)
            while True:
                while await self._look(host, reader, position):
                    pass
                await self._retry(host, reader, position)
                host.receiving()
                if watcher:
                    seconds = LOOK_SECONDS if position.waiting else IDLE_SECONDS
                    await watcher.run(partial(Mailbox.await_news, seconds=seconds))
                else:
                    await asyncio.sleep(LOOK_SECONDS)

    async def _look(self, host: Host, reader: Session[Mailbox], position: Position) -> bool:
        """Whether there may be more."""
        start = min([position.cursor.time, *position.waiting.values()])
        before = msgspec.structs.replace(position.cursor, time=start)
        new, after = await reader.run(partial(Mailbox.new_since, cursor=before))
        is_renumbered = after.validity != before.validity
        if is_renumbered:
            position.waiting = {}
        for mail in sorted(new, key=lambda mail: mail.uid):
            if not is_renumbered:
                position.cursor = Cursor(mail.received, after.validity, mail.uid)
            await self._take(host, reader, mail, position)
            host.receiving()
        if is_renumbered or after.uid > position.cursor.uid:
            position.cursor = msgspec.structs.replace(
                after, time=max([start, *(one.received for one in new)])
            )
            await host.accept([], self._stored(position))
        return len(new) >= imap.MOST_NEW

    async def _retry(self, host: Host, reader: Session[Mailbox], position: Position) -> None:
        """One at each look, so that new mail never waits long behind them."""
        if uid := next(iter(position.waiting), 0):
            del position.waiting[uid]
            for mail in await reader.run(lambda box: box.summaries("INBOX", [uid])):
                await self._take(host, reader, mail, position, is_retry=True)
                if uid not in position.waiting:
                    await self._retry(host, reader, position)

    async def _take(
        self, host: Host, reader: Session[Mailbox], mail: Summary, position: Position, is_retry: bool = False
    ) -> None:
        top, size = await reader.run(lambda box: box.beginning(mail.uid, MOST_BYTES))
        heading = await asyncio.to_thread(Heading, top)
        is_member = bool(heading.sender) and await host.admits(heading.sender)
        if failure := await asyncio.to_thread(bounces.failure, top, heading, self._threads):
            log.warning("%s: a message to %s did not arrive: %s", self._name, *failure)
            await host.undelivered(*failure)
        try:
            self._screen(heading, size)
            raw = top
            if len(top) >= MOST_BYTES:  # some servers only estimate the size
                raw, _ = await reader.run(lambda box: box.beginning(mail.uid, MOST_MB << 20))
            envelope = await asyncio.to_thread(self._envelope, raw, mail, heading, is_member)
        except KeyUnavailable as key:
            if is_member and not (is_retry and time.time() - mail.received > KEY_PATIENCE):
                if not is_retry:
                    log.warning("%s: a mail waits, because DNS does not answer for %r", self._name, str(key))
                position.waiting[mail.uid] = mail.received
            else:
                await self._decline(
                    host, heading, is_member, Declined("DNS did not give its key", UNVERIFIED)
                )
        except Declined as declined:
            await self._decline(host, heading, is_member, declined)
        else:
            is_new = all(envelope.id != known for known, _ in self.recent)
            noted = self._threads.note(envelope.address, mail) if is_new else {}
            await host.accept([envelope], self._stored(position) | noted)
            self.recent.append((envelope.id, mail))
            return
        await host.accept([], self._stored(position))

    def _screen(self, heading: Heading, size: int) -> None:
        """What the headers alone decide."""
        if heading.is_automatic or heading.sender == self._config.address:
            raise Declined("it is automatic")
        if not heading.sender:
            raise Declined("it names no single sender")
        if not any(heading.names(name, self._config.address) for name in ("To", "Cc")):
            raise Declined("this mailbox is in neither To nor Cc", UNADDRESSED)
        if size > MOST_MB << 20:
            raise Declined("it is too large", TOO_LARGE)

    def _envelope(self, raw: bytes, mail: Summary, heading: Heading, is_member: bool) -> Envelope:
        if raw.count(b"\n") > MOST_LINES:
            raise Declined("it has too many lines", UNREADABLE)
        if heading.is_ambiguous:
            raise Declined("its headers are malformed, or one such as From stands twice", UNVERIFIED)
        try:
            if not (proof := self._verifier.proof(raw, heading)):
                raise Declined(
                    "it has no valid DKIM signature by its domain; see `trusted_server`", UNVERIFIED
                )
            if mail.received - (heading.written or mail.received) > LONGEST_TRANSIT:
                raise Declined("it was written more than a week before it came", UNVERIFIED)
            id = envelopes.identity(raw, heading, proof)
            place = self._threads.place_of(heading, id)
            if not (proof.is_for_us or place.replies_to):
                raise Declined(
                    "its signature does not cover its recipients; see `trusted_server`", UNADDRESSED
                )
            raw = raw if is_member else raw[: heading.size + STRANGER_BYTES]
            return envelopes.envelope(self._name, self._config.address, raw, mail, heading, place, id)
        except (Declined, KeyUnavailable):
            raise
        except Exception as error:  # one mail must not hold up those behind it
            raise Declined(f"it cannot be parsed ({type(error).__name__})", UNREADABLE) from None

    async def _decline(self, host: Host, heading: Heading, is_member: bool, declined: Declined) -> None:
        sender = heading.sender
        level = logging.WARNING if is_member or heading.is_bounce else logging.INFO
        log.log(level, "%s: skipped a mail from %s: %s", self._name, sender or "nobody", declined)
        kind = sender, declined.notice
        if is_member and declined.notice and time.time() - self._told.get(kind, 0) > TELL_EVERY:
            locales = await host.locales()
            with speaking(locales.get(sender, locales[""])):
                notice = Page(tr(declined.notice, size=MOST_MB))
            with suppress(ChannelError):  # the log has it
                await self._send(Address(self._name, sender), Outgoing(key=str(time.time_ns()), page=notice))
                self._told[kind] = time.time()

    def _stored(self, position: Position) -> dict[str, str]:
        return {self._cursor_name: msgspec.json.encode(position).decode()}
