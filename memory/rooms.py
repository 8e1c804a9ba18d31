"""Rooms, who has been seen in them, and the last few lines that were not addressed to Mynah."""

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Column, Connection, Index, Text, bindparam, delete, insert, select, update

from memory import locks, provenance, scopes
from memory.inbox import UNFINISHED, inbox
from memory.outbox import PENDING, outbox
from memory.prepared import Prepared
from memory.schema import Id, fetch, fetch_one, flag, table, without_id
from memory.sessions import sessions

LINES_KEPT = 30  # in each room or thread
LINE_LENGTH = 1000
CUT = " [The rest is cut.]"


class FormerChat(Struct):
    channel: str
    chat: str
    scope: int


class Sighting(Struct):
    author: int
    scope: int
    since: float


former_chats = table("former_chats", FormerChat, key=["channel", "chat"])
sightings = table("sightings", Sighting, key=["author", "scope"])


class Room(Struct, frozen=True):
    scope: int
    channel: str
    chat: str
    name: str
    allowed: bool | None = None  # an admin's decision; it overrides the config
    mention_only: bool = True
    shared: bool = False  # its turns may read the shared scope
    recording: bool = False  # all its messages are kept
    language: str = ""  # a locale; the home's if it is empty

    @property
    def address(self) -> str:
        return f"{self.channel}:{self.chat}"


rooms = table(
    "rooms",
    Room,
    Column("language", Text, nullable=False, server_default=""),
    Index(None, "channel", "chat", unique=True),
    key=["scope"],
)


class Line(Struct, frozen=True):
    author: int
    sender: str
    text: str
    id: int = 0
    outside: bool = False  # a guest's words, or a forward
    time: float = 0

    @property
    def source(self) -> provenance.Source:
        return provenance.as_read(lines.name, self.id, self.text)


lines = table(
    "room_lines",
    Line,
    Column("scope", Id, nullable=False),
    Column("address", Text, nullable=False),
    Column("source_id", Text, nullable=False),
    flag("outside"),
    Index(None, "address", "id"),
)
_FIND = Prepared(
    select(rooms).where(rooms.c.channel == bindparam("channel"), rooms.c.chat == bindparam("chat"))
)
_GET = Prepared(select(rooms).where(rooms.c.scope == bindparam("scope")))
_SIGHTED = Prepared(
    select(sightings.c.since, rooms)
    .join(rooms, rooms.c.scope == sightings.c.scope)
    .where(sightings.c.author == bindparam("author"))
)
_FIRST_SEEN = Prepared(
    select(sightings.c.since).filter_by(author=bindparam("author"), scope=bindparam("scope"))
)


def find(db: Connection, channel: str, chat: str) -> Room | None:
    return fetch_one(db, Room, _FIND, channel=channel, chat=chat)


def get(db: Connection, scope: int) -> Room | None:
    return fetch_one(db, Room, _GET, scope=scope)


def add(db: Connection, channel: str, chat: str, name: str) -> Room:
    scope = scopes.create(db, "room", channel, chat)
    values = {"scope": scope, "channel": channel, "chat": chat, "name": name}
    return fetch(db, Room, insert(rooms).returning(rooms), **values)[0]


def change(db: Connection, scope: int, /, **values: object) -> Room:
    return fetch(db, Room, update(rooms).where(rooms.c.scope == scope).values(values).returning(rooms))[0]


def every(db: Connection) -> list[Room]:
    return fetch(db, Room, select(rooms).order_by(rooms.c.scope))


def former_ids(db: Connection, scope: int) -> list[str]:
    return list(db.scalars(select(former_chats.c.chat).where(former_chats.c.scope == scope)))


def current_id(db: Connection, channel: str, chat: str) -> str | None:
    """The id that a room has now, if `chat` is one that it had before."""
    moved = rooms.join(former_chats, rooms.c.scope == former_chats.c.scope)
    asked = (former_chats.c.channel == channel, former_chats.c.chat == chat)
    current: str | None = db.scalar(select(rooms.c.chat).select_from(moved).where(*asked))
    return current


def move(db: Connection, room: Room, chat: str) -> None:
    """Follow a room to its new platform id, with its sessions and all that waits to be sent there."""
    if stand_in := find(db, room.channel, chat):  # a message from the new id came first
        db.execute(delete(rooms).where(rooms.c.scope == stand_in.scope))
    db.execute(insert(former_chats), asdict(FormerChat(room.channel, room.chat, room.scope)))
    new = change(db, room.scope, chat=chat).address
    db.execute(update(sessions).where(sessions.c.lane == room.address).values(lane=new))
    db.execute(update(lines).where(lines.c.address == room.address).values(address=new))
    db.execute(update(inbox).where(UNFINISHED, inbox.c.address == room.address).values(address=new))
    db.execute(update(outbox).where(PENDING, outbox.c.address == room.address).values(address=new))


def sight(db: Connection, scope: int, author: int, when: float) -> None:
    if first_seen(db, scope, author) is None:
        db.execute(insert(sightings), asdict(Sighting(author, scope, when)))


def first_seen(db: Connection, scope: int, author: int) -> float | None:
    since: float | None = _FIRST_SEEN.scalar(db, author=author, scope=scope)
    return since


def sighted(db: Connection, author: int) -> list[tuple[Room, float]]:
    """The rooms in which an account has been seen, and since when."""
    return [(Room(*room), since) for since, *room in _SIGHTED.all(db, author=author)]


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - len(CUT)] + CUT


def overhear(db: Connection, scope: int, address: str, source_id: str, line: Line) -> None:
    locks.need(db, locks.scope(scope))
    place = {"scope": scope, "address": address, "source_id": source_id}
    db.execute(insert(lines), without_id(line) | place | {"text": clipped(line.text, LINE_LENGTH)})
    newest_first = select(lines.c.id).where(lines.c.address == address).order_by(lines.c.id.desc())
    oldest = db.scalar(newest_first.offset(LINES_KEPT).limit(1))
    # One that a turn was shown stays for as long as that copy does, so that deleting it can reach the copy.
    if oldest and not provenance.out_of(db, lines.name, [oldest]):
        db.execute(delete(lines).where(lines.c.id == oldest))


def overheard(db: Connection, scope: int, address: str) -> list[Line]:
    """The last few, oldest first."""
    query = select(lines).where(lines.c.scope == scope, lines.c.address == address)
    return fetch(db, Line, query.order_by(lines.c.id.desc()).limit(LINES_KEPT))[::-1]


def with_line(db: Connection, channel: str, source_id: str) -> int | None:
    """The scope of the room that has this message as a line."""
    its_rooms = select(rooms.c.scope).where(rooms.c.channel == channel)
    found = select(lines.c.scope).where(lines.c.scope.in_(its_rooms), lines.c.source_id == source_id)
    scope: int | None = db.scalar(found.limit(1))
    return scope
