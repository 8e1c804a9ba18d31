"""Joining one person's accounts, once both direct chats have confirmed a one-time code."""

import time
from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select, update

from memory import people, sessions
from memory.identity.pairing import new_code
from memory.knowledge import facts
from memory.people import accounts
from memory.schema import fetch_one, table

LIFETIME = 600


class Offer(Struct, frozen=True, kw_only=True):
    code: str
    scope: int  # the first account, which asked for the code
    author: int | None  # the second, which entered it
    first_agrees: bool = False
    second_agrees: bool = False
    expires: float


offers = table("link_offers", Offer, key=["code"], info={"derived": True})


def offer(db: Connection, scope: int) -> str:
    db.execute(delete(offers).where((offers.c.scope == scope) | (offers.c.expires < time.time())))
    code = new_code()
    db.execute(insert(offers), {"code": code, "scope": scope, "expires": time.time() + LIFETIME})
    return code


def find(db: Connection, code: str) -> Offer | None:
    asking = select(offers).where(offers.c.code == code.strip().upper(), offers.c.expires > time.time())
    return fetch_one(db, Offer, asking)


def change(db: Connection, code: str, /, **values: object) -> None:
    db.execute(update(offers).where(offers.c.code == code).values(values))


def withdraw(db: Connection, code: str) -> None:
    db.execute(delete(offers).where(offers.c.code == code))


def link(db: Connection, first: int, second: int) -> None:
    _make_one_person(db, [a.scope for scope in (first, second) for a in people.linked(db, scope)])


def unlink(db: Connection, scope: int) -> None:
    """The account keeps what was said through it; the others stay together."""
    others = [account.scope for account in people.linked(db, scope) if account.scope != scope]
    _make_one_person(db, [scope])
    _make_one_person(db, others)
    facts.part_histories(db, [scope], others)


def _make_one_person(db: Connection, scopes: Sequence[int]) -> None:
    if scopes:
        db.execute(update(accounts).where(accounts.c.scope.in_(scopes)).values(person=min(scopes)))
        sessions.end_epochs(db, scopes)
