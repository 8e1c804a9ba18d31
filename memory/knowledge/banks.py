"""Which banks an external memory holds, and how far each has been filled.

A bank has one person's words in one scope. So nothing that a provider derives mixes two people or two
scopes, and an erasure deletes whole banks.
"""

import secrets
from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Index, delete, insert, select, update

from memory.schema import elsewhere, fetch, table
from memory.scopes import Audience
from memory.transcripts import messages


class Bank(Struct, frozen=True):
    id: int
    scope: int
    author: int
    provider: str
    prefix: str  # keeps apart the installs that share a provider
    sent: int  # the last message that the provider has
    wanted: int  # the last that it should have
    session: int | None  # the one whose end the provider has yet to be told of
    time: float  # of the last message

    @property
    def name(self) -> str:
        """What the provider knows it by. No name is used again after an erasure."""
        return f"{self.prefix}-{self.scope}-{self.id}"

    @property
    def is_local(self) -> bool:
        """It is only a folder in the home, which is erased with the person's other files."""
        return self.provider in ("mem0", "byterover")


banks = table("external_banks", Bank, Index(None, "scope", "author", "provider", unique=True))


class BankMessage(Struct, frozen=True):
    id: int
    session: int
    text: str


def extend(db: Connection, provider: str, scope: int, author: int, ids: Sequence[int], time: float) -> Bank:
    """Note that these messages are to go to the provider."""
    key = {"provider": provider, "scope": scope, "author": author}
    if not db.execute(update(banks).filter_by(**key).values(wanted=max(ids), time=time)).rowcount:
        prefix = db.scalar(select(banks.c.prefix).limit(1)) or f"mynah-{secrets.token_hex(6)}"
        progress = {"sent": min(ids) - 1, "wanted": max(ids), "time": time}
        db.execute(insert(banks), key | progress | {"prefix": prefix})
    return _where(db, *(banks.c[name] == value for name, value in key.items()))[0]


def get(db: Connection, bank: int) -> Bank | None:
    return next(iter(_where(db, banks.c.id == bank)), None)


def readable(db: Connection, provider: str, audience: Audience) -> list[Bank]:
    return _where(db, banks.c.provider == provider, banks.c.scope.in_(audience.scopes))


def owned_by(db: Connection, scopes: Sequence[int]) -> list[Bank]:
    return _where(db, banks.c.scope.in_(scopes) | elsewhere(banks, scopes))


def unsettled(db: Connection, provider: str, quiet_since: float) -> list[Bank]:
    behind = (banks.c.sent < banks.c.wanted) | banks.c.session.is_not(None)
    return _where(db, banks.c.provider == provider, behind, banks.c.time < quiet_since)


def unsent(db: Connection, bank: Bank, limit: int) -> list[BankMessage]:
    query = select(messages.c.id, messages.c.session, messages.c.text).filter_by(
        scope=bank.scope, author=bank.author, role="user", searchable=True, hidden=False
    )
    new = (messages.c.id > bank.sent, messages.c.id <= bank.wanted, messages.c.turn.is_not(None))
    rows = db.execute(query.where(*new, messages.c.text != "").order_by(messages.c.id).limit(limit))
    return [BankMessage(*row) for row in rows]


def change(db: Connection, bank: Bank, /, **values: int | None) -> None:
    db.execute(update(banks).where(banks.c.id == bank.id).values(values))


def remove(db: Connection, bank: Bank) -> None:
    db.execute(delete(banks).where(banks.c.id == bank.id))


def _where(db: Connection, *conditions: ColumnElement[bool]) -> list[Bank]:
    """The most lately used come first."""
    return fetch(db, Bank, select(banks).where(*conditions).order_by(banks.c.time.desc()))
