"""Offers to remove the other passages that match a forgotten fact, and refreshing prompts.

An offer holds positions, never words. `memory.removal.stating` does the forgetting.
"""

import time
from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select

from i18n import tr
from memory import people, sessions
from memory.errors import Refusal
from memory.schema import fetch_one, table
from memory.scopes import SHARED, scopes

LIFETIME = 24 * 3600


class Place(Struct, frozen=True):
    scope: int
    table: str
    row: int | str  # an id, or a file's path
    shown: tuple[int, int]  # the span of the clauses around the words
    start: int
    end: int
    checksum: int  # of the passage, which is left alone if it has changed since
    first_said: float | None = None  # when the fact was first said, so that later repeats are removed too


class Offer(Struct, frozen=True):
    id: int
    scope: int
    author: int  # who was asked
    matches: list[list[Place]]  # in the order shown; a skill has one passage in several versions
    expires: float


offers = table("forget_offers", Offer, info={"derived": True})


def offer(db: Connection, scope: int, author: int, matches: Sequence[Sequence[Place]]) -> int:
    db.execute(delete(offers).where(offers.c.expires < time.time()))
    values = {"scope": scope, "author": author, "matches": matches, "expires": time.time() + LIFETIME}
    number: int = db.execute(insert(offers).returning(offers.c.id), values).scalar_one()
    return number


def offered(db: Connection, number: int, author: int) -> Offer:
    query = select(offers).filter_by(id=number, author=author).where(offers.c.expires > time.time())
    if 0 < number < 2**62 and (found := fetch_one(db, Offer, query)):
        return found
    raise Refusal(tr("That question has expired, or was put to somebody else. Nothing was removed."))


def readers(db: Connection, scope: int) -> Sequence[int]:
    """The scopes whose turns read this one's facts and skills."""
    if scope == SHARED:
        return db.scalars(select(scopes.c.id)).all()
    return [account.scope for account in people.linked(db, scope)] or [scope]


def refresh_prompts(db: Connection, scope: int) -> None:
    """Let every chat that reads this scope see its facts as they are now."""
    sessions.end_epochs(db, readers(db, scope))
