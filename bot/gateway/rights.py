"""Asks the platforms what they know of a person now, before their rights are read from the store."""

import asyncio
import logging
import time
from itertools import compress

from sqlalchemy import Connection

from adapters.channel import ChannelError
from bot.access import Access
from bot.gateway.channels import Channels
from bot.gateway.incoming import envelope_of
from i18n import english
from memory import inbox, people, rooms
from memory.errors import Outage
from memory.people import Person
from memory.rooms import Room
from memory.store import Store

log = logging.getLogger(__name__)


class Rights:
    def __init__(self, store: Store, access: Access, channels: Channels) -> None:
        self._store = store
        self.access = access
        self._channels = channels

    async def refresh(self, scope: int) -> bool:
        """Ask whether the person's accounts were deactivated, which no message tells. True if any changed."""
        changed = False
        asked = {name: one.channel for name, one in self._channels.items() if one.channel.checks_senders}
        for account in await self._store.peek(people.linked, scope) if asked else ():
            try:
                now = account.channel in asked and await asked[account.channel].sender(account.user_id)
            except ChannelError as error:
                log.warning("%s could not be asked about a user: %s", account.channel, error)
                continue
            if now and (now.in_workspace, now.deactivated) != (account.in_workspace, account.deactivated):
                status = {"in_workspace": now.in_workspace, "deactivated": now.deactivated}
                await self._store.write(people.change, account.scope, **status)
                changed = True
        return changed

    async def is_in(self, person: Person, room: Room) -> bool:
        """Raises `Outage` if the platform cannot tell."""
        try:
            for account in (account for account in person.accounts if account.channel == room.channel):
                adapter = self._channels.adapter(room.channel)
                if await adapter.is_member(room.chat, account.user_id):
                    return True
                if not adapter.lists_members and await self._store.read(_is_answered, account.scope, room):
                    return True
        except ChannelError as error:
            raise Outage(english("I cannot check who is in that room: {error}.", error=error)) from None
        return False

    async def meet_in(self, person: Person, room: Room) -> bool:
        """Like `is_in`. From then on they count as seen there, although they may never have written."""
        if not await self.is_in(person, room):
            return False
        if room not in await self.rooms_of(person):
            account = next(account for account in person.accounts if account.channel == room.channel)
            await self._store.write(rooms.sight, room.scope, account.scope, time.time())
        return True

    async def rooms_of(self, person: Person) -> dict[Room, float]:
        """The allowed rooms in which the person has been seen, each with since when. They may have left."""

        def sighted(db: Connection) -> dict[Room, float]:
            seen = (pair for account in person.accounts for pair in rooms.sighted(db, account.scope))
            return {room: since for room, since in seen if self.access.allows(db, room)}

        return await self._store.peek(sighted)

    async def current_rooms(self, person: Person) -> dict[Room, float]:
        """Those of `rooms_of` that the person is still in. One whose platform cannot tell is left out."""

        async def is_in(room: Room) -> bool:
            try:
                return await self.is_in(person, room)
            except Outage as outage:
                log.warning("%s is left out of a person's rooms: %s", room.address, outage)
                return False

        seen = await self.rooms_of(person)
        return dict(compress(seen.items(), await asyncio.gather(*map(is_in, seen))))


def _is_answered(db: Connection, author: int, room: Room) -> bool:
    """Whether the room's present turn is for what they wrote there. Later messages wait behind it."""
    turn = inbox.first(db, room.address)
    return bool(turn and turn.author == author and turn.is_from_person and not envelope_of(turn).pressed)
