"""The part of the prompt that says where the model is. It names other people, so it is never stored."""

from sqlalchemy import Connection

from agent.context import TurnContext
from agent.scanner import scan
from bot.app import App
from memory import people, rooms
from memory.people import Person
from memory.scopes import OPERATOR

MOST_NAMED = 12
NAME_LENGTH = 40
PLACES = {"terminal": "a terminal", "web": "the web chat", "api": "an API call"}


async def section(app: App, context: TurnContext) -> str:
    if not context.has_tools or context.small_model or context.delegated or context.audience.sealed:
        return ""
    return await context.store.read(_describe, app, context)


def _describe(db: Connection, app: App, context: TurnContext) -> str:
    lines = [_place(db, app, context)]
    if context.person.is_at_least("member"):
        lines += [_members(db, app, context), _rooms(db, app, context) if context.direct else ""]
        lines.append("" if context.scheduled else _commands(app, context))
    return "\n".join(filter(None, lines))


def _place(db: Connection, app: App, context: TurnContext) -> str:
    if context.scheduled:
        return "This is a scheduled run: nobody may be there to answer or approve."
    channel = context.turn.address.partition(":")[0]
    config = app.access.channels.get(channel)
    platform = PLACES.get(channel) or (config.type if config and config.type else channel).title()
    if context.direct:
        return f"A private chat in {platform} with {_name(context.person.name)} ({context.person.role})."
    room = rooms.get(db, context.audience.scope)
    kept = "All its talk is kept." if room and room.recording else "Only what was said to you is kept."
    return f"The {platform} group {_name(room.name if room else '')}. {kept}"


def _members(db: Connection, app: App, context: TurnContext) -> str:
    accounts = people.first(db, 4 * MOST_NAMED)
    members = [person for person in app.access.persons(accounts) if person.is_at_least("member")]
    left_out = (OPERATOR, context.person.id) if context.direct else (OPERATOR,)
    named = [_person(person) for person in members if person.id not in left_out]
    more = ", and more" if len(named) > MOST_NAMED or len(accounts) == 4 * MOST_NAMED else ""
    title = "Other members" if context.direct else "Members, who may not all be in it"
    return f"{title}: {', '.join(named[:MOST_NAMED])}{more}." if named else ""


def _person(person: Person) -> str:
    about = ", ".join(filter(None, [person.role if person.role != "member" else "", person.timezone]))
    return f"{_name(person.name)} ({about})" if about else _name(person.name)


def _rooms(db: Connection, app: App, context: TurnContext) -> str:
    seen = [room for scope in context.person.scopes for room, _ in rooms.sighted(db, scope)]
    names = sorted(_name(room.name) for room in seen if room.name and app.access.allows(db, room))
    more = ", and more" if len(names) > MOST_NAMED else ""
    return f"Their groups: {', '.join(names[:MOST_NAMED])}{more}." if names else ""


def _commands(app: App, context: TurnContext) -> str:
    """A room's prompt is the same whoever speaks."""
    usable = (
        c
        for c in app.commands.listed()
        if not context.direct or context.person.is_at_least(c.role or "guest")
    )
    hints = [f"/{command.name} {command.hint}" for command in usable if command.hint]
    return f"People can type: {'; '.join(hints)}; /help."


def _name(name: str) -> str:
    """People choose these themselves, so they are kept short, quoted and free of orders."""
    plain = " ".join(name.replace('"', "'").split())[:NAME_LENGTH]
    return '"?"' if scan(plain) else f'"{plain}"'
