"""Who owns a stored thing, and which owners a turn may read."""

from typing import Literal

from msgspec import Struct
from sqlalchemy import Column, Connection, Table, Text, bindparam, func, insert, select

from memory import locks
from memory.ledger import Ledger, owner_key
from memory.prepared import Prepared
from memory.schema import id_column, metadata

SHARED = 1
OPERATOR = 2

scopes = Table(
    "scopes", metadata, id_column(), Column("kind", Text, nullable=False), sqlite_autoincrement=True
)


class Audience(Struct, frozen=True):
    """The scopes that a turn may read. It writes only to `scope`."""

    scope: int
    linked: tuple[int, ...] = ()  # the scopes of the same person's other accounts
    shared: bool = False
    rooms: tuple[tuple[int, float], ...] = ()  # (scope, since when): their transcripts may be searched too
    since: float = 0  # a guest reads a room only from when they came
    sealed: bool = False  # its result is for somebody who may not read `scope`, so it reads none of its own
    for_admins: bool = True  # false if that somebody may not see what an admin's tools give

    @property
    def own(self) -> tuple[int, ...]:
        return () if self.sealed else (self.scope, *self.linked)

    @property
    def scopes(self) -> tuple[int, ...]:
        return (*self.own, SHARED) if self.shared else self.own

    def includes(self, other: "Audience") -> bool:
        return set(other.scopes) <= set(self.scopes)


_HIGHEST = Prepared(select(func.coalesce(func.max(scopes.c.id), 0)))
_TAKEN = Prepared(select(scopes.c.id).where(scopes.c.id == bindparam("scope")))
_ADD = Prepared(insert(scopes))


def create(
    db: Connection, kind: Literal["shared", "person", "room"], channel: str = "", platform_id: str = ""
) -> int:
    """Folders are named by this number, so it stays its owner's even if the database forgets them."""
    locks.need(db, locks.HOME)
    ledger, owner = Ledger.of(db), owner_key(kind, channel, platform_id)
    scope = ledger.scope_of(owner) if ledger and channel else None
    if scope is None or _TAKEN.scalar(db, scope=scope):
        scope = max(_HIGHEST.scalar(db), ledger.highest_scope() if ledger else 0) + 1
        if ledger:
            ledger.add_owners({scope: owner})
    _ADD.run(db, id=scope, kind=kind)
    return scope
