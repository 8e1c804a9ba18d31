"""Whose each scope is, in a database of any format."""

from sqlalchemy import Connection, select

from memory import people, rooms
from memory.ledger import owner_key
from memory.scopes import OPERATOR


def owners_in(db: Connection) -> dict[int, list[str]]:
    """Each scope's owner, as the ledger names it. A room is also named by the ids that it had before."""
    found: dict[int, list[str]] = {}
    for kind, table, platform_id in (
        ("person", people.accounts, "user_id"),
        ("room", rooms.rooms, "chat"),
        ("room", rooms.former_chats, "chat"),
    ):
        rows = select(table.c.scope, table.c.channel, table.c[platform_id]).where(table.c.scope > OPERATOR)
        for scope, channel, name in db.execute(rows):
            found.setdefault(scope, []).append(owner_key(kind, channel, name))
    return found
