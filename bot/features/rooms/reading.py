"""Turns a platform's past into stored lines, so that every removal reaches what is made from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.envelope import Envelope
from adapters.past import Past
from bot.gateway.intake import as_storable, heard_text
from memory import people, rooms
from memory.chats import room_talk, withheld
from memory.chats.room_talk import Said
from memory.removal.passages import MARK
from memory.removal.plan import CLOCK_SKEW
from memory.rooms import Line, Room

MESSAGE_LENGTH = 4000
LINE_OVERHEAD = 50  # characters, for the time and the name
THREAD_OVERHEAD = 90
OUT_OF_REACH = "There are earlier messages, which cannot be reached."
WITHHELD = "{count} message(s) are withheld, as their senders took words back or are blocked."
UNREADABLE = "{count} message(s) are encrypted, and you have no key for them."


@dataclass
class Reading:
    said: list[Said] = field(default_factory=list)  # oldest first
    cut_at: float = 0  # there are messages before this time
    threads: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # on what else is missing


def that_fit(said: Sequence[Said], chars: int, has_earlier: bool) -> Reading:
    """The newest."""
    said = [replace(one, text=rooms.clipped(one.text, MESSAGE_LENGTH)) for one in said]
    fitting = said[-_how_many([one.text for one in said], chars) :]
    return Reading(fitting, fitting[0].time if fitting and (has_earlier or len(fitting) < len(said)) else 0)


def store(db: Connection, room: Room, past: Past, since: float, chars: int) -> Reading:
    """The newest that fit, from `since` on. One that is stored already is not stored again."""
    allowed = [as_storable(message) for message in past.messages if message.time >= since]
    count = _how_many([_text(message) for message in allowed], chars - THREAD_OVERHEAD * len(past.threads))
    messages = allowed[-count:]
    known = room_talk.by_id(db, room.scope, [message.id for message in messages])
    taken_back = withheld.until(db, room.scope, room.channel, {message.sender.id for message in messages})
    reading = Reading()
    for message in messages:
        if said := _as_stored(
            db, room, message, known.get(message.id, []), taken_back.get(message.sender.id)
        ):
            reading.said.append(
                replace(said, time=message.time, text=rooms.clipped(said.text, MESSAGE_LENGTH))
            )
    if count < len(allowed) or (past.has_earlier and len(allowed) == len(past.messages)):
        reading.cut_at = messages[0].time if messages else 0
        reading.notes += [] if messages else [OUT_OF_REACH]
    reading.threads = {id_: when for id_, when in past.threads.items() if when >= max(since, reading.cut_at)}
    for note, missing in ((WITHHELD, len(messages) - len(reading.said)), (UNREADABLE, past.unreadable)):
        reading.notes += [note.format(count=missing)] if missing else []
    return reading


def _how_many(texts: Sequence[str], chars: int) -> int:
    """Of the last ones. At least two, so that reading on from the first of them always gets further."""
    sizes = accumulate(len(text) + LINE_OVERHEAD for text in reversed(texts))
    return max(2, sum(size <= chars for size in sizes))


def _text(message: Envelope) -> str:
    return rooms.clipped(heard_text(message), MESSAGE_LENGTH)


def _as_stored(
    db: Connection, room: Room, message: Envelope, stored: list[Said], taken_back: float | None
) -> Said | None:
    """Where words may have been removed, the platform's text is never used."""
    if _is_blocked(db, message) or any(one.hidden for one in stored):
        return None
    struck = [one for one in stored if MARK in one.text]
    if struck or (taken_back and message.time <= taken_back + CLOCK_SKEW):
        return next(reversed(struck or stored), None)
    text = _text(message)
    return next((one for one in stored if one.text == text), None) or _add(db, room, message, text)


def _is_blocked(db: Connection, message: Envelope) -> bool:
    account = people.find(db, message.address.channel, message.sender.id)
    return bool(account and any(linked.blocked for linked in people.linked(db, account.scope)))


def _add(db: Connection, room: Room, message: Envelope, text: str) -> Said:
    """Its sender gets an account, so that they can have it erased. A bot's message is the room's."""
    sender = message.sender
    author = room.scope
    if not sender.is_bot:
        account = people.find(db, room.channel, sender.id) or people.add(
            db, room.channel, sender.id, sender.name
        )
        author = account.scope
    line = Line(author, sender.name, text, outside=True, time=message.time)
    return room_talk.add_read(db, room.scope, message.id, line)
