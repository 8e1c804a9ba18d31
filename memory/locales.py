"""Finds the locale of a chat's readers. `home` is the one that holds where they have none."""

from itertools import groupby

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


def by_chat(db: Connection, channel: str, home: str) -> dict[str, str]:
    """Of a channel's chats that have a locale of their own. The home's is under the empty name."""
    found = {room.chat: room.language for room in rooms.every(db) if room.channel == channel}
    for _, linked in groupby(people.everyone(db), lambda account: account.person):
        accounts = tuple(linked)
        for account in accounts:
            if account.channel == channel and account.direct_chat:
                found[account.direct_chat] = Person(account, accounts, None).locale
    return {chat: locale for chat, locale in found.items() if locale} | {"": home}


def at(db: Connection, address: str, home: str, scope: int | None = None) -> str:
    """`scope` stands for the readers where the address does not tell, as on the web."""
    channel, _, chat = address.partition("/")[0].partition(":")
    if reader := chat and (rooms.find(db, channel, chat) or people.at(db, channel, chat)):
        scope = reader.scope
    return home if scope is None else of_scope(db, scope, home)
