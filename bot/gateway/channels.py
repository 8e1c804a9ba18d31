"""Runs one adapter: reconnects it, tracks its health and rate limits, and is its `Host`."""

import asyncio
import logging
import time
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from adapters.channel import Channel, ChannelError, MenuEntry, RateLimited, Refused, Unreachable
from adapters.envelope import Address, Envelope, Sender
from bot.gateway import deletions
from bot.gateway.intake import Intake
from bot.gateway.pacing import ChannelPace, ChatPace
from bot.tasks import back_off
from i18n import english
from memory import inbox, lanes, locales, locks, outbox, people, rooms
from memory.chats import cursors
from memory.store import Store

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")
SILENCE_LIMIT = 150  # seconds without a sign of life before a channel counts as down
STABLE_AFTER = 30  # a connection that lasted this long resets the back-off


@dataclass(eq=False, repr=False)
class ChannelRunner:
    _channel: Channel
    _store: Store
    _intake: Intake
    _menu: Callable[[], Sequence[MenuEntry]]
    _redact: Callable[[str], str]
    _note_bounce: Callable[[Connection, Address, str], None]

    def __post_init__(self) -> None:
        self._access = self._intake.access
        self.read = self._store.read
        self.name = self._channel.name
        self.last_received = 0.0
        self.trouble = ""
        self.pages_sent = 0
        self.heard = 0  # how many envelopes it has accepted
        self.silent_chats: set[str] = set()  # those where a message waits for somebody to write
        self._pace: ChannelPace | None = None

    @property
    def channel(self) -> Channel:
        return self._channel

    def locale_at(self, address: str, scope: int | None = None) -> asyncio.Future[str]:
        return self.read(self._access.locale_at, address, scope)

    def write(
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Write on the channel's behalf. In a cluster, only the node that holds it can."""
        return self._store.write(function, *args, **kwargs)

    @property
    def fault(self) -> str:
        """Why the channel is not receiving; empty while it is."""
        if self.trouble:
            return self.trouble
        if not self.last_received:
            return english("it has not connected yet")
        if time.time() - self.last_received > SILENCE_LIMIT:
            return english("nothing has come from the platform lately")
        return ""

    def pace(self, address: Address) -> ChatPace:
        limits = self.channel.limits(address)
        self._pace = self._pace or ChannelPace(limits.overall)
        return self._pace.chat(address.chat, limits)

    async def resolved(self, address: Address) -> Address:
        """`~user` stands for the direct chat with that user."""
        if address.chat.startswith("~"):
            return Address(address.channel, await self.channel.direct_chat(address.chat[1:]), address.thread)
        return address

    async def can_send(self, address: Address, bulk: bool) -> bool:
        """Probes whether the platform takes messages, without showing one."""
        await self.pace(address).write(bulk)
        try:
            await self.channel.probe(await self.resolved(address))
        except RateLimited as limit:
            self.pace(address).block(limit.retry_after)
            return False
        except ChannelError as error:
            return isinstance(error, Refused)
        return True

    async def supervise(self) -> None:
        """No failure is final: a proxy in front of a platform can give any status while that restarts."""
        pauses = back_off(1, 120)
        while True:
            began = time.monotonic()
            try:
                await self.channel.run(self)
            except ChannelError as error:
                self.troubled(str(error))
            except Exception as error:
                log.exception("%s failed", self.name)
                self.trouble = english("its connection failed ({name})", name=type(error).__name__)
            if time.monotonic() - began > STABLE_AFTER:
                pauses = back_off(1, 120)
            await asyncio.sleep(next(pauses))

    @property
    def menu(self) -> Sequence[MenuEntry]:
        return self._menu()

    async def accept(self, envelopes: Sequence[Envelope], cursors: Mapping[str, str] | None = None) -> None:
        if envelopes or cursors:
            self.heard += len(envelopes)
            self.silent_chats -= {envelope.address.chat for envelope in envelopes}
            accept = locks.under(self._intake.accept, locks.channel(self.name))
            await self.write(accept, self.name, envelopes, cursors or {}, self.channel)

    async def locales(self) -> dict[str, str]:
        return await self._store.read(locales.by_chat, self.name, self._access.home_locale)

    async def cursors(self) -> dict[str, str]:
        return await self._store.read(cursors.load, self.name)

    async def deleted(self, envelope_id: str) -> None:
        await self.write(deletions.withdraw, self.name, envelope_id)

    async def undelivered(self, chat: str, reason: str) -> None:
        await self.write(self._note_bounce, Address(self.name, chat), reason)

    async def moved(self, old_chat: str, new_chat: str) -> None:
        def move(db: Connection) -> None:
            room = rooms.find(db, self.name, old_chat)
            listed = old_chat in self._access.listed_rooms(self.name)
            if room or (listed and not rooms.current_id(db, self.name, old_chat)):
                rooms.move(db, room or rooms.add(db, self.name, old_chat, ""), new_chat)

        await self.write(move)

    async def added(self, chat: str, name: str) -> None:
        await self.write(self._intake.note_unknown_room, self.name, chat, name)

    async def invited(self, sender: Sender) -> None:
        await self.write(self._intake.offer_code, self.name, sender, "")

    async def allowed_rooms(self) -> set[str]:
        def find(db: Connection) -> set[str]:
            access = self._access
            known = {
                room.chat: access.allows(db, room) for room in rooms.every(db) if room.channel == self.name
            }
            decided = dict.fromkeys(access.listed_rooms(self.name), True) | known
            return {chat for chat, allowed in decided.items() if allowed}

        return await self._store.read(find)

    async def admits(self, user_id: str) -> bool:
        def find(db: Connection) -> bool:
            if account := people.find(db, self.name, user_id):
                return self._access.person(db, account.scope).is_at_least("member")
            return self._access.configured_role(self.name, user_id) is not None

        return await self._store.read(find)

    async def admins(self) -> set[str]:
        addresses = [Address.parse(one) for chats in await self.read(self._access.admins) for one in chats]
        return {address.chat.removeprefix("~") for address in addresses if address.channel == self.name}

    async def is_busy(self, address: Address) -> bool:
        def find(db: Connection) -> bool:
            in_lanes = (inbox.in_lane(db, lane) for lane in (str(address), lanes.immediate(str(address))))
            return any(in_lanes) or outbox.next_for(db, str(address)) is not None

        return await self._store.read(find)

    def receiving(self) -> None:
        if self.trouble or not self.last_received:
            log.info("%s is receiving", self.name)
        self.last_received = time.time()
        self.trouble = ""

    def troubled(self, reason: str) -> None:
        reason = self._redact(reason)
        if reason != self.trouble:
            log.warning("%s: %s", self.name, reason)
        self.trouble = reason


class Channels(dict[str, ChannelRunner]):
    """The channels of this process, by name."""

    def serving(self, address: str) -> ChannelRunner | None:
        return self.get(address.partition(":")[0])

    def adapter(self, name: str) -> Channel:
        """For asking a platform something."""
        if name not in self:
            raise Unreachable(english("{name} is not connected", name=name))
        return self[name].channel

    def faults(self, names: Container[str]) -> dict[str, str]:
        return {name: runner.fault for name, runner in self.items() if name in names}
