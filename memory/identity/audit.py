"""The record of admin actions and approvals. It holds ids and settings, never what anyone said."""

import time

from msgspec import Struct
from sqlalchemy import Connection, insert, select

from memory.schema import fetch, table


class Action(Struct, frozen=True):
    id: int
    time: float
    actor: int  # not named `author`, so that erasing a person leaves the record of what they did
    action: str
    detail: str


audit = table("audit", Action)


def record(db: Connection, actor: int, action: str, detail: str = "") -> None:
    db.execute(insert(audit), {"time": time.time(), "actor": actor, "action": action, "detail": detail})


def latest(db: Connection, count: int) -> list[Action]:
    return fetch(db, Action, select(audit).order_by(audit.c.id.desc()).limit(count))
