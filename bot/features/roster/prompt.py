"""The part of the prompt that says where the model is. It names other people, so it is never stored."""

import time
from dataclasses import dataclass, field
from functools import lru_cache

from sqlalchemy import Connection

from agent.context import TurnContext
from bot.access import Access
from bot.app import App
from bot.features.roster import members
from bot.features.roster.members import quoted
from bot.names import Directory, Recipient
from i18n import current_language
from memory import people, rooms
from memory.identity import nicknames
from memory.identity.nicknames import Nickname
from memory.people import Person
from memory.rooms import Room

MOST_READ = 4 * members.MOST_NAMED
PRESENCE_SECONDS = 300  # for so long the platform's word holds here; a message's sending asks it again
SCHEDULED = (
    "This is a scheduled run: nobody can answer or approve. "
    "In an address that you compose, use only words from the task or from the web."
)
KEPT = "All its talk is kept."
NOT_KEPT = "Only what was said to you is kept; say so if that is why you do not know."
NOT_SHARED = "Facts shared with the household are not known here."
READ_ROOM = "To sum up a thread or talk, or find what was decided, use the tool read_room."
PLACES = {"terminal": "a terminal", "web": "the web chat", "api": "an API call"}


@dataclass
class Roster:
    app: App
    _present: dict[int, tuple[float, set[Room], list[Room]]] = field(default_factory=dict)

    async def section(self, context: TurnContext) -> str:
        if not context.has_tools or context.small_model or context.delegated or context.audience.sealed:
            return ""
        is_member = context.person.is_at_least("member")
        present = await self._rooms_of(context.person) if context.direct and is_member else []
        return await context.store.peek(_describe, self.app, context, present)

    async def _rooms_of(self, person: Person) -> list[Room]:
        if not (seen := set(await self.app.rights.rooms_of(person))):
            return []
        asked, seen_then, present = self._present.get(person.id, (0, set(), []))
        if seen != seen_then or not 0 <= time.time() - asked < PRESENCE_SECONDS:
            present = list(await self.app.rights.current_rooms(person))
            self._present[person.id] = time.time(), seen, present
        return present


def _describe(db: Connection, app: App, context: TurnContext, present: list[Room]) -> str:
    lines = [_place(db, app, context)]
    if context.person.is_at_least("member"):
        lines += _members(db, app, context, present)
        lines.append("" if context.scheduled else _commands(app, context))
    return "\n".join(filter(None, lines))


def _place(db: Connection, app: App, context: TurnContext) -> str:
    if context.scheduled:
        return SCHEDULED if context.spender.job else "Nobody may be there to answer or approve."
    channel = context.turn.address.partition(":")[0]
    config = app.access.channels.get(channel)
    platform = PLACES.get(channel) or (config.type if config and config.type else channel).title()
    if context.direct:
        return f"A private chat in {platform} with {quoted(context.person.name)} ({context.person.role})."
    room = rooms.get(db, context.audience.scope)
    facts = [
        KEPT if room and room.recording else NOT_KEPT,
        *([] if context.audience.shared else [NOT_SHARED]),
    ]
    facts += [READ_ROOM] if context.allows("read_room") and "read_room" in app.agent.toolbox.names else []
    return f"The {platform} group {quoted(room.name if room else '')}. {' '.join(facts)}"


def _members(db: Connection, app: App, context: TurnContext, present: list[Room]) -> tuple[str, ...]:
    """A room's prompt is the same whoever speaks, so it has no nicknames."""
    persons = tuple(app.access.persons(people.first(db, MOST_READ)))
    if not context.direct:
        return _lines(app.access, persons, "Members, who may not all be in it", current_language())
    given = nicknames.given(db, context.audience.own, context.person.scopes)
    sender = next((person for person in persons if person.id == context.person.id), None)
    return _lines(app.access, persons, "Other members", current_language(), sender, (*given,), (*present,))


@lru_cache(64)
def _lines(
    access: Access,
    persons: tuple[Person, ...],
    title: str,
    language: str,  # of what stands for a missing name
    sender: Person | None = None,
    given: tuple[Nickname, ...] = (),
    present: tuple[Room, ...] = (),
) -> tuple[str, ...]:
    """Finding names that each fit only one takes longer than all else in a turn, and they seldom change."""
    known = access.reachable(persons) + [Recipient(room.address, room=room) for room in present]
    has_more = sum(len(person.accounts) for person in persons) == MOST_READ
    return tuple(members.lines(Directory(known, sender, given), title, has_more))


def _commands(app: App, context: TurnContext) -> str:
    """A room's prompt is the same whoever speaks."""
    usable = (c for c in app.commands.listed() if c.hint and (not context.direct or c.is_for(context.person)))
    hints = [f"/{command.name} {command.hint}" for command in usable]
    return f"People can type: {'; '.join(hints)}; /help."
