"""Whose older messages must not be read from a platform again, because they have taken words back.

Nothing can tell which of those messages had the words. Only what is still stored of them may be used.
"""

import time
from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select

from memory import people
from memory.ledger import Ledger, owner_key
from memory.schema import table

EVERY_ROOM = 0


class Withheld(Struct):
    """Its columns are not called `scope` and `author`, as it must outlast an erasure."""

    account: int
    room: int
    until: float


withheld = table("withheld", Withheld, key=["account", "room"])


def note(db: Connection, accounts: Collection[int], rooms: Collection[int] = (EVERY_ROOM,)) -> None:
    if accounts and rooms:
        db.execute(delete(withheld).where(withheld.c.account.in_(accounts), withheld.c.room.in_(rooms)))
        rows = [{"account": one, "room": room, "until": time.time()} for one in accounts for room in rooms]
        db.execute(insert(withheld), rows)


def until(db: Connection, room: int, channel: str, users: Collection[str]) -> dict[str, float]:
    """For those of these users who have any. The ledger also knows of erasures that the database has lost."""
    ledger = Ledger.of(db)
    erased = {owner: one.time for one in (ledger.erasures() if ledger else ()) for owner in one.owners}
    found = {}
    for user in users:
        times = [erased.get(owner_key("person", channel, user), 0)]
        if account := people.find(db, channel, user):
            theirs = (withheld.c.account == account.scope, withheld.c.room.in_((room, EVERY_ROOM)))
            times += db.scalars(select(withheld.c.until).where(*theirs))
        if max(times):
            found[user] = max(times)
    return found
