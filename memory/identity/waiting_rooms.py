"""The rooms that Mynah was added to or mentioned in, and that no admin has decided on."""

import hashlib
import time

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection, delete, insert, select

from memory.schema import fetch, table

LIFETIME = 7 * 24 * 3600
MOST_PENDING = 100
NAME_LENGTH = 100


class WaitingRoom(Struct, frozen=True):
    channel: str
    chat: str
    name: str
    since: float

    @property
    def address(self) -> str:
        return f"{self.channel}:{self.chat}"


waiting_rooms = table("waiting_rooms", WaitingRoom, key=["channel", "chat"])


def code(address: str) -> str:
    """Names a room in a button, where its address may be too long."""
    return f"#{hashlib.sha256(address.encode()).hexdigest()[:20]}"


def add(db: Connection, channel: str, chat: str, name: str) -> WaitingRoom | None:
    """`None` if it waits already, or too many do."""
    db.execute(delete(waiting_rooms).where(waiting_rooms.c.since < time.time() - LIFETIME))
    waiting = pending(db)
    if len(waiting) >= MOST_PENDING or any((room.channel, room.chat) == (channel, chat) for room in waiting):
        return None
    room = WaitingRoom(channel, chat, name[:NAME_LENGTH], time.time())
    db.execute(insert(waiting_rooms), asdict(room))
    return room


def pending(db: Connection) -> list[WaitingRoom]:
    recent = select(waiting_rooms).where(waiting_rooms.c.since >= time.time() - LIFETIME)
    return fetch(db, WaitingRoom, recent.order_by(waiting_rooms.c.since))


def remove(db: Connection, channel: str, chat: str) -> str:
    """Returns its name, if it was waiting."""
    removing = delete(waiting_rooms).filter_by(channel=channel, chat=chat)
    return db.scalar(removing.returning(waiting_rooms.c.name)) or ""
