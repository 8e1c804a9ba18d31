"""The codes that strangers are given, for an admin to approve."""

import secrets
import time

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Column, Connection, Text, delete, func, insert, select, update

from memory.schema import fetch, fetch_one, table

LIFETIME = 24 * 3600
MOST_PENDING = 100  # so that a flood of strangers gets no flood of answers
ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # no look-alikes


class Pairing(Struct, frozen=True):
    code: str
    channel: str
    user_id: str
    name: str
    chat: str
    expires: float
    locale: str = ""

    @property
    def account(self) -> str:
        return f"{self.channel}:{self.user_id}"


pairings = table("pairings", Pairing, Column("locale", Text, nullable=False, server_default=""), key=["code"])


def new_code() -> str:
    return "".join(secrets.choice(ALPHABET) for _ in range(8))


def offer(
    db: Connection, channel: str, user_id: str, name: str, chat: str, locale: str = ""
) -> Pairing | None:
    """A new code, unless this stranger has one already."""
    db.execute(delete(pairings).where(pairings.c.expires < time.time()))
    theirs = select(pairings.c.code).where(pairings.c.channel == channel, pairings.c.user_id == user_id)
    waiting = select(func.count()).select_from(pairings)
    if db.scalar(theirs) or db.execute(waiting).scalar_one() >= MOST_PENDING:
        return None
    stranger = Pairing(new_code(), channel, user_id, name, chat, time.time() + LIFETIME, locale)
    db.execute(insert(pairings), asdict(stranger))
    return stranger


def reach(db: Connection, channel: str, user_id: str, chat: str) -> str | None:
    """The code of a stranger who had no chat yet in which to be given it."""
    theirs = update(pairings).filter_by(channel=channel, user_id=user_id, chat="").values(chat=chat)
    return db.scalar(theirs.returning(pairings.c.code)) if chat else None


def pending(db: Connection) -> list[Pairing]:
    query = select(pairings).where(pairings.c.expires > time.time()).order_by(pairings.c.expires)
    return fetch(db, Pairing, query)


def withdraw(db: Connection, channel: str, user_id: str) -> None:
    db.execute(delete(pairings).filter_by(channel=channel, user_id=user_id))


def redeem(db: Connection, code: str) -> Pairing | None:
    """Use a code up."""
    using = delete(pairings).where(pairings.c.code == code.strip().upper(), pairings.c.expires > time.time())
    return fetch_one(db, Pairing, using.returning(pairings))
