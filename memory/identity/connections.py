"""People's own accounts at other services, and the rooms that they are lent to."""

import time
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import Column, Connection, Text, bindparam, delete, insert, select, update

from memory.prepared import Prepared
from memory.provenance import Source
from memory.schema import fetch, fetch_one, table, without_id
from memory.scopes import Audience

# "pending": its secret is awaited. "away" and "expired": its owner has been told so.
State = Literal["pending", "working", "away", "expired"]


class PersonalConnection(Struct, frozen=True, kw_only=True):
    id: int = 0
    scope: int
    author: int  # the same account, so that what was read through it leads back to them
    kind: str  # the name of a `Connector`
    name: str  # what its owner knows it by, such as a mail address
    settings: dict[str, Any] = {}  # its connector's; none of them is secret
    secret: str = ""  # encrypted
    state: State = "working"
    failing_since: float | None = None
    shows_busy: bool = False  # a calendar whose busy times other members may ask for
    created: float = 0  # or last renewed

    @property
    def source(self) -> Source:
        return Source(connections.name, self.id)


class Loan(Struct):
    connection: int
    scope: int  # the room
    author: int  # who lent it


connections = table(
    "connections", PersonalConnection, Column("secret", Text, nullable=False, info={"exported": False})
)
loans = table("loans", Loan, key=["connection", "scope"])
_ALL = select(connections).where(connections.c.state != "pending").order_by(connections.c.id)
_OWN = Prepared(_ALL.where(connections.c.scope.in_(bindparam("scopes", expanding=True))))
_LENT = Prepared(
    _ALL.join(loans, loans.c.connection == connections.c.id).where(loans.c.scope == bindparam("room"))
)
_PENDING = select(connections).filter_by(scope=bindparam("account"), state="pending")


def owned_by(db: Connection, scopes: Sequence[int]) -> list[PersonalConnection]:
    return fetch(db, PersonalConnection, _OWN, scopes=list(scopes))


def in_reach(db: Connection, audience: Audience, direct: bool) -> list[PersonalConnection]:
    """A direct chat's are its owner's, and a room's are those lent to it."""
    if direct or audience.sealed:
        return owned_by(db, audience.own)
    return fetch(db, PersonalConnection, _LENT, room=audience.scope)


def showing_busy(db: Connection) -> list[PersonalConnection]:
    return fetch(db, PersonalConnection, _ALL.where(connections.c.shows_busy))


def get(db: Connection, number: int) -> PersonalConnection | None:
    return fetch_one(db, PersonalConnection, select(connections).filter_by(id=number))


def pending(db: Connection, account: int) -> PersonalConnection | None:
    return fetch_one(db, PersonalConnection, _PENDING, account=account)


def add(db: Connection, new: PersonalConnection) -> None:
    db.execute(insert(connections), without_id(new) | {"created": time.time()})


def change(db: Connection, number: int, /, **values: object) -> None:
    db.execute(update(connections).filter_by(id=number).values(values))


def hand_over(db: Connection, connection: PersonalConnection, account: int) -> None:
    change(db, connection.id, scope=account, author=account)
    db.execute(update(loans).filter_by(connection=connection.id).values(author=account))


def remove(db: Connection, number: int) -> None:
    db.execute(delete(loans).filter_by(connection=number))
    db.execute(delete(connections).filter_by(id=number))


def lent_to(db: Connection, connection: PersonalConnection) -> Sequence[int]:
    return db.scalars(select(loans.c.scope).filter_by(connection=connection.id)).all()


def lend(db: Connection, connection: PersonalConnection, room: int) -> None:
    take_back(db, connection, room)
    db.execute(insert(loans), {"connection": connection.id, "scope": room, "author": connection.scope})


def take_back(db: Connection, connection: PersonalConnection, room: int) -> None:
    db.execute(delete(loans).filter_by(connection=connection.id, scope=room))
