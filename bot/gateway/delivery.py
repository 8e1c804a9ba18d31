"""Works through the outbox: one message at a time for each address, waiting out the platform's outages."""

import asyncio
import logging
import time
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.channel import ChannelError, MustWriteFirst, OutcomeUnknown, RateLimited, Refused
from adapters.envelope import Address
from adapters.markdown import escape_markdown
from bot.gateway import waiting
from bot.gateway.admins import Admins
from bot.gateway.channels import ChannelRunner, Channels
from bot.gateway.sending import OutputFilter, Sending, Withdrawn
from bot.tasks import Activity, Workers
from i18n import english, retold, tr
from memory import inbox, locks, outbox, people, rooms
from memory.outbox import OutboxMessage
from memory.people import Account
from memory.scopes import OPERATOR
from memory.store import Store

log = logging.getLogger(__name__)
MOST_REPEATS = 3  # or a message that always arrives and is never confirmed would flood its chat
BACK_OFF_FACTOR = 6
LONGEST_PAUSE = 60
LONGEST_REPEAT_PAUSE = 4 * 3600
LONGEST_HOLD_UP = 10  # seconds; during a longer pause, the chat's other messages go ahead
SHORTEST_OUTAGE = 30  # seconds of it that this process must see itself, as the host may have been suspended
HOLD_SECONDS = 3600  # between the tries of a held message, as its reader may have written unheard
LONGEST_HOLD = 30 * 86_400


@dataclass
class Failures:
    """The failed tries of one message, while its channel is otherwise working."""

    count: int = 0
    repeats: int = 0  # tries that may have shown it again, while other messages were arriving
    pages_sent: int = 0  # the channel's total at the last failure
    retry_at: float = 0
    awaited_chat: str = ""  # a message from there ends the pause
    closed_channels: set[str] = field(default_factory=set)  # those where its reader must write first


@dataclass(eq=False, repr=False)
class Delivery:
    _store: Store
    _home: Path
    _channels: Channels
    _admins: Admins
    output: OutputFilter
    _activity: Activity

    def __post_init__(self) -> None:
        self._addresses = Workers(self._drain, self._activity.pulse)
        self._serves: Callable[[str], bool] = lambda address: False
        self._failures: dict[int, Failures] = {}  # by the message's id

    def start(self, serves: Callable[[str], bool]) -> None:
        self._serves = serves
        self._store.signals.listen("letter", self._wake)

    async def rescan(self) -> None:
        for address in await self._store.read(outbox.waiting_addresses):
            self._wake(address)

    def busy(self, address: str) -> bool:
        return address in self._addresses

    async def until_idle(self, address: str) -> None:
        await self._activity.until(lambda: not self.busy(address))

    async def stop(self, grace: float) -> None:
        await self._addresses.wait(grace)
        self._addresses.closed = True
        await self._addresses.cancel()

    async def halt(self) -> None:
        """Drop the sends that are under way. Whoever delivers next finds them in the outbox."""
        await self._addresses.cancel()

    def note_bounce(self, db: Connection, address: Address, reason: str) -> None:
        """What was sent has no text any more, and may be pruned, so an empty message stands for it."""
        scope = reader.scope if (reader := _account_at(db, address)) else OPERATOR  # they have yet to write
        outbox.add(db, lost := OutboxMessage(address=str(address), text="", scope=scope))
        self._record_loss(db, lost, reason, expired=False)

    def _wake(self, address: str) -> None:
        if self._channels.serving(address) and self._serves(address):
            self._addresses.wake(address)

    async def _drain(self, address: str) -> None:
        runner = self._channels[address.partition(":")[0]]
        began = time.monotonic()
        while self._serves(address) and (message := await self._next(runner, address)):
            heard = runner.heard
            sending = Sending(runner, message, self.output, self._home)
            try:
                await sending.run()
            except Withdrawn:
                pass
            except MustWriteFirst as error:
                if runner.heard == heard:  # or they may have written just now
                    await self._hold(runner, sending, error)
                continue
            except Refused as error:
                await self._refused(runner, message, error)
            except ChannelError as error:
                await self._wait(runner, sending, error, began)
                continue
            else:
                await runner.write(locks.under(outbox.finish, locks.address(address)), message, "sent")
            self._failures.pop(message.id, None)

    async def _next(self, runner: ChannelRunner, address: str) -> OutboxMessage | None:
        """Skips messages that are backing off. A later rescan finds them."""
        now = time.monotonic()
        awaited = {"", *runner.silent_chats}
        pausing = [
            message
            for message, failures in self._failures.items()
            if failures.retry_at > now and failures.awaited_chat in awaited
        ]
        return await self._store.peek(outbox.next_for, address, pausing)

    async def _hold(self, runner: ChannelRunner, sending: Sending, refusal: MustWriteFirst) -> None:
        """Send it to another account of its reader, or else keep it until they write."""
        message = sending.message
        runner.silent_chats.add(sending.address.chat)
        failures = self._failures.setdefault(message.id, Failures())
        closed = failures.closed_channels | {runner.name}
        if elsewhere := await self._store.read(self._other_address, message, closed):
            self._failures[message.id] = Failures(closed_channels=closed)
            await runner.write(outbox.readdress, message, elsewhere)
        elif time.time() - message.created > LONGEST_HOLD:
            await self._give_up(runner, message, str(refusal))
        else:
            log.info("a message to %s waits until somebody writes there", message.address)
            retry_at = time.monotonic() + HOLD_SECONDS
            self._failures[message.id] = Failures(retry_at=retry_at, awaited_chat=sending.address.chat)
            await runner.write(outbox.hold, message, str(refusal))

    def _other_address(self, db: Connection, message: OutboxMessage, closed: set[str]) -> str | None:
        """Only on a platform, since nobody may be looking at the web chat or the terminal."""
        access = self._admins.access
        if not (reader := _reader_of(db, message)) or not access.person(db, reader.scope).role:
            return None
        usable = access.channels.keys() - closed
        others = (account for account in people.linked(db, reader.scope) if not account.deactivated)
        return next((account.address for account in others if account.channel in usable), None)

    async def _wait(self, runner: ChannelRunner, sending: Sending, error: ChannelError, began: float) -> None:
        """Return when the next try is worth making, or the message has been given up."""
        message = sending.message
        log.warning("sending to %s waits: %s", message.address, error)
        since = await runner.write(outbox.postpone, message, self.output.redact(str(error)))

        def is_overdue() -> bool:
            return waiting.DELIVERY.is_over(since) and time.monotonic() - began > SHORTEST_OUTAGE

        if isinstance(error, RateLimited):
            runner.pace(sending.address).block(error.retry_after)
            await asyncio.sleep(max(error.retry_after, waiting.pause(since) - waiting.FIRST_PAUSE))
            if not is_overdue():
                return
        elif await runner.can_send(sending.address, message.bulk):
            if not waiting.DELIVERY.is_over(since):
                await self._back_off(runner, sending, error)
                return
        else:
            self._failures.pop(message.id, None)
            while not is_overdue():
                await asyncio.sleep(waiting.pause(since))
                if await runner.can_send(sending.address, message.bulk):
                    return
        await self._give_up(runner, message, english("for a day, {error}", error=error), expired=True)

    async def _back_off(self, runner: ChannelRunner, sending: Sending, error: ChannelError) -> None:
        """The channel works, so the fault may lie in this message."""
        failures = self._failures.setdefault(sending.message.id, Failures())
        repeated = sending.may_repeat and isinstance(error, OutcomeUnknown)
        failures.repeats += repeated and runner.pages_sent > failures.pages_sent
        failures.pages_sent = runner.pages_sent
        if failures.repeats == MOST_REPEATS:
            await self._give_up(
                runner, sending.message, english("the platform never confirmed it; it may have arrived")
            )
            return
        pause = waiting.FIRST_PAUSE * BACK_OFF_FACTOR ** min(failures.count, 10)
        pause = min(pause, LONGEST_REPEAT_PAUSE if repeated else LONGEST_PAUSE)
        failures.count += 1
        if pause > LONGEST_HOLD_UP:
            failures.retry_at = time.monotonic() + pause
        else:
            await asyncio.sleep(pause)

    async def _refused(self, runner: ChannelRunner, message: OutboxMessage, refusal: Refused) -> None:
        address = Address.parse(message.address)
        chat = await self._store.read(rooms.current_id, address.channel, address.chat)
        if not chat and refusal.unknown_chat:
            chat = await self._reopen(runner, message)
        if chat and chat != address.chat:
            await runner.write(outbox.readdress, message, str(replace(address, chat=chat)))
        else:
            await self._give_up(runner, message, str(refusal))

    async def _reopen(self, runner: ChannelRunner, message: OutboxMessage) -> str | None:
        """Under a new bot account, a person's direct chat has a new id."""
        if account := await self._store.read(_reader_of, message):
            with suppress(Refused):
                return await runner.channel.direct_chat(account.user_id)
        return None

    async def _give_up(
        self, runner: ChannelRunner, message: OutboxMessage, reason: str, *, expired: bool = False
    ) -> None:
        log.warning("a message to %s cannot be delivered: %s", message.address, reason)
        await runner.write(self._record_loss, message, self.output.redact(reason), expired)
        self._failures.pop(message.id, None)

    def _record_loss(self, db: Connection, message: OutboxMessage, reason: str, expired: bool) -> None:
        is_news = not outbox.lost_lately(db, message.address)
        if not outbox.finish(db, message, "undeliverable", reason, expired):
            return
        if message.file:
            with self._admins.access.speaking_to(db, message.address):
                name = message.file.rpartition("/")[2]
                notice = tr("I could not send the file {name}: {reason}", name=name, reason=retold(reason))
            outbox.add(
                db, OutboxMessage(address=message.address, text=escape_markdown(notice), scope=message.scope)
            )
        if is_news and message.scope is not None:  # an alert has no scope, so a lost one starts no other
            chat = escape_markdown(_name_of(db, message, self._admins.access.channels))
            cause = escape_markdown(reason.rstrip("."))
            text = english("⚠️ A message to {chat} could not be delivered: {reason}.", chat=chat, reason=cause)
            self._admins.write(db, OutboxMessage(address="", text=text, bulk=True))


def _account_at(db: Connection, address: Address) -> Account | None:
    chat = f"{address.channel}:{address.chat}"
    return next((account for account in people.everyone(db) if account.address == chat), None)


def _reader_of(db: Connection, message: OutboxMessage) -> Account | None:
    """Whose direct chat the message is for, even if they have since written from a new one."""
    address = Address.parse(message.address)
    if account := _account_at(db, address):
        return account
    if message.turn is None or message.scope is None or inbox.address_of(db, message.turn) != message.address:
        return None
    owners = (account for account in people.linked(db, message.scope) if account.scope == message.scope)
    return next((account for account in owners if account.channel == address.channel), None)


def _name_of(db: Connection, message: OutboxMessage, platforms: Container[str]) -> str:
    """An address off the platforms names no account, so there the message's owner is named."""
    place = Address.parse(message.address)
    known = _account_at(db, place) or rooms.find(db, place.channel, place.chat)
    if not known and message.scope is not None and place.channel not in platforms:
        known = next(iter(people.linked(db, message.scope)), None)
    return f"{known.name} ({message.address})" if known and known.name else message.address
