"""Asks the platforms what they know of a person now, before their rights are read from the store."""

import logging
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from adapters.channel import ChannelError
from memory import people, rooms
from memory.errors import Outage
from memory.people import Person
from memory.rooms import Room

if TYPE_CHECKING:
    from bot.app import App

log = logging.getLogger(__name__)


async def refresh(app: "App", scope: int) -> bool:
    """A deactivated user sends no message that would tell of it. Returns whether anything changed."""
    changed = False
    channels = {name: link.channel for name, link in app.links.items() if link.channel.checks_senders}
    for account in await app.store.read(people.linked, scope) if channels else ():
        try:
            now = account.channel in channels and await channels[account.channel].sender(account.user_id)
        except ChannelError as error:
            log.warning("%s could not be asked about a user: %s", account.channel, error)
            continue
        if now and (now.in_workspace, now.deactivated) != (account.in_workspace, account.deactivated):
            status = {"in_workspace": now.in_workspace, "deactivated": now.deactivated}
            await app.store.write(people.change, account.scope, **status)
            changed = True
    return changed


async def is_in(app: "App", person: Person, room: Room) -> bool:
    """Raises `Outage` if the platform cannot tell."""
    try:
        for account in person.accounts:
            if account.channel == room.channel and await app.channel(room.channel).is_member(
                room.chat, account.user_id
            ):
                return True
    except ChannelError as error:
        raise Outage(f"I cannot check who is in that room: {error}.") from None
    return False


async def rooms_of(app: "App", person: Person) -> dict[Room, float]:
    """The allowed rooms in which the person has been seen, each with since when. They may have left."""

    def sighted(db: Connection) -> dict[Room, float]:
        seen = (pair for account in person.accounts for pair in rooms.sighted(db, account.scope))
        return {room: since for room, since in seen if app.access.allows(db, room)}

    return await app.store.read(sighted)
