"""The code with which whoever set Mynah up becomes an admin. There is at most one."""

import hashlib
import time

from sqlalchemy import Column, ColumnElement, Connection, Double, Table, Text, delete, insert, select

from memory.identity.pairing import new_code
from memory.schema import metadata

LIFETIME = 3600

claims = Table(
    "claims", metadata, Column("digest", Text, primary_key=True), Column("expires", Double, nullable=False)
)


def offer(db: Connection) -> str:
    code = new_code()
    db.execute(delete(claims))
    db.execute(insert(claims), {"digest": _digest(code), "expires": time.time() + LIFETIME})
    return code


def is_open(db: Connection, code: str) -> bool:
    return db.scalar(select(claims.c.digest).where(*_valid(code))) is not None


def redeem(db: Connection, code: str) -> bool:
    return bool(db.execute(delete(claims).where(*_valid(code))).rowcount)


def _valid(code: str) -> tuple[ColumnElement[bool], ...]:
    return claims.c.digest == _digest(code), claims.c.expires > time.time()


def _digest(code: str) -> str:
    return hashlib.sha256(code.strip(" `.").upper().encode()).hexdigest()
