"""Finds the locale of a chat's readers. `home` is the one that holds where they have none."""

from sqlalchemy import Connection

from memory import people, rooms
from memory.people import Person


def of_scope(db: Connection, scope: int, home: str) -> str:
    """A person's or a room's."""
    if accounts := people.linked(db, scope):
        own = next(account for account in accounts if account.scope == scope)
        return Person(own, tuple(accounts), None, home).locale
    room = rooms.get(db, scope)
    return (room and room.language) or home


def at(db: Connection, address: str, home: str, scope: int | None = None) -> str:
    """`scope` stands for the readers where the address does not tell, as on the web."""
    channel, _, chat = address.partition("/")[0].partition(":")
    if reader := chat and (rooms.find(db, channel, chat) or people.at(db, channel, chat)):
        scope = reader.scope
    return home if scope is None else of_scope(db, scope, home)
