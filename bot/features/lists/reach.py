"""Whose lists a sender can reach: this chat's, the household's, and from a direct chat their rooms'."""

import asyncio
import dataclasses
from collections import Counter
from contextlib import suppress

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.access import Principal
from bot.app import App
from bot.errors import UserError
from bot.features.lists import names
from bot.features.lists.view import HOUSEHOLD, Owner, View
from bot.names import Unclear
from i18n import tr
from memory import rooms
from memory.errors import Outage
from memory.rooms import Room

MYSELF = ("me", "myself", "private", "nobody")


def view_here(actor: Principal, name: str = "") -> View:
    """Without other rooms, so no platform is asked."""
    audience, is_member = actor.audience, actor.person.is_at_least("member")
    label = _name(actor.room) if actor.room else ""
    owners = [Owner(scope, label, audience.since) for scope in audience.own if actor.room or is_member]
    owners += [HOUSEHOLD] if audience.shared and is_member else []
    return View(actor, {owner.scope: owner for owner in owners}, name)


async def open_view(app: App, actor: Principal, name: str, every_room: bool = False) -> View:
    """With the rooms that matter to this name, if their platform says that the sender is in them now."""
    here = view_here(actor, name)
    if actor.room or actor.audience.sealed:
        return here
    possible = await _possible_rooms(app, actor)

    def relevant(db: Connection) -> tuple[set[int], bool]:
        """Their scopes, and whether the name can mean only those."""
        widest = View(actor, here.owners | {owner.scope: owner for owner in possible.values()}, name)
        if owner := widest.owner_in(name)[0]:
            return {owner.scope}, True
        if names.key(name) == names.TO_DO:
            return set(), False
        lists = widest.lists(db, deleted_too=True)
        named = {one.scope for one in lists if names.key(name) and widest.matching([one], name)}
        return named or {one.scope for one in lists}, bool(named)

    scopes, is_needed = await app.store.read(relevant)
    asked = {room: owner for room, owner in possible.items() if every_room or room.scope in scopes}
    present, outage = await _present(app, actor, asked)
    view = dataclasses.replace(here, owners=here.owners | {owner.scope: owner for owner in present})
    # Going on without that room could start a second list beside the one that was meant.
    if outage and is_needed and not await app.store.read(lambda db: view.matching(view.lists(db), name)):
        raise outage
    return dataclasses.replace(view, unreachable=outage is not None)


async def new_owner(app: App, actor: Principal, words: str) -> Owner:
    """Whom a list is to be moved to."""
    wanted = names.key(words)
    if actor.room:  # the sender's other rooms are no business of this one's
        if HOUSEHOLD.is_called(wanted):
            return HOUSEHOLD
        raise UserError(tr("From a room, a list can go only to the household. Move it in our direct chat."))
    if words.casefold() in MYSELF:
        return Owner(actor.audience.scope)
    possible = await _possible_rooms(app, actor)
    present, outage = await _present(app, actor, possible)
    owners = [*present, HOUSEHOLD]
    found = [owner for owner in owners if wanted == names.key(owner.name)]
    if outage and not found:
        raise outage
    found = found or [owner for owner in owners if owner.is_called(wanted)]
    if not found:
        directory = await app.store.read(app.access.directory, actor, list(possible))
        with suppress(Unclear):
            meant = directory.one(words)
            found = [owner for owner in present if owner.scope == meant.scope and words in meant.called]
    if len(found) == 1:
        return found[0]
    choices = escape_markdown(", ".join(owner.shown for owner in found or owners))
    raise UserError(tr("Nothing was moved. Who is to have the list: {choices}?", choices=choices))


async def _possible_rooms(app: App, actor: Principal) -> dict[Room, Owner]:
    """A member may be in a room without ever having written there. A guest counts only once seen."""
    is_member = actor.person.is_at_least("member")
    seen = {} if is_member else await app.rights.rooms_of(actor.person)
    channels = {account.channel for account in actor.person.accounts}

    def allowed(db: Connection) -> list[Room]:
        return [room for room in rooms.every(db) if app.access.allows(db, room)]

    every = await app.store.read(allowed)
    uses = Counter(names.key(name) for name in (HOUSEHOLD.name, *map(_name, every)))

    def owner(room: Room) -> Owner:
        name = _name(room) if uses[names.key(_name(room))] == 1 else f"{_name(room)} {room.scope}"
        return Owner(room.scope, name, seen.get(room, 0))

    return {room: owner(room) for room in every if room.channel in channels and (is_member or room in seen)}


async def _present(
    app: App, actor: Principal, possible: dict[Room, Owner]
) -> tuple[list[Owner], Outage | None]:
    outages = []

    async def is_in(room: Room) -> bool:
        try:
            return await app.rights.meet_in(actor.person, room)
        except Outage as outage:
            outages.append(outage)
            return False

    answers = await asyncio.gather(*map(is_in, possible))
    present = [owner for owner, is_there in zip(possible.values(), answers, strict=True) if is_there]
    return present, next(iter(outages), None)


def _name(room: Room) -> str:
    return " ".join(room.name.split()) if names.key(room.name) else f"room {room.scope}"
