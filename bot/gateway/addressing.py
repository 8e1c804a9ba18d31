"""Resolves a recipient's name for a sender, asking the platform which rooms they are in now."""

import asyncio
from dataclasses import replace
from itertools import compress

from sqlalchemy import Connection

from bot import names
from bot.access import Principal
from bot.gateway.turns import Run
from bot.names import Directory, Recipient, Unclear
from i18n import tr
from memory import people, rooms
from memory.errors import Refusal
from memory.rooms import Room


async def resolve(run: Run, sender: Principal, wanted: str) -> list[Recipient]:
    """Admitted people, and rooms that the sender is in. Raises `Unclear`, with the candidates."""
    channel, _, user_id = wanted.strip().replace(":~", ":").partition(":")
    if run.access.configured_role(channel, user_id) and not await run.store.read(
        people.find, channel, user_id
    ):
        return [Recipient(f"{channel}:~{user_id}", called=(wanted,))]
    widest = await run.store.read(_widest, run, sender)
    possible = [room for room in widest.rooms_like(wanted[: names.LONGEST]) if room != sender.room]
    present = list(
        compress(possible, await asyncio.gather(*(run.rights.meet_in(sender.person, r) for r in possible)))
    )
    try:
        found = _only_with(widest, [*present, *filter(None, [sender.room])]).all(wanted)
    except Unclear as unclear:
        if channel in run.access.channels and user_id:  # a job's, which would mean nothing to its owner
            raise Refusal(tr("That person or group cannot be reached from here, or no longer.")) from None
        if unclear.is_known or sender.room:
            raise
        found = _only_with(widest, [*present, *await run.rights.current_rooms(sender.person)]).all(wanted)
    changed = [await run.rights.refresh(one.scope) for one in found if one.person]
    return await resolve(run, sender, wanted) if any(changed) else found


async def directory(run: Run, sender: Principal) -> Directory:
    current = await run.rights.current_rooms(sender.person)
    return _only_with(await run.store.read(_widest, run, sender), list(current))


def _widest(db: Connection, run: Run, sender: Principal) -> Directory:
    """A member may be in a room without ever having written there."""
    channels = {account.channel for account in sender.person.accounts}
    possible = [room for room in rooms.every(db) if room.channel in channels and run.access.allows(db, room)]
    return run.access.directory(db, sender, possible)


def _only_with(widest: Directory, present: list[Room]) -> Directory:
    scopes = {room.scope for room in present}
    return replace(widest, known=[one for one in widest.known if not one.room or one.scope in scopes])
