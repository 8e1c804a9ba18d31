"""What people call each other and their rooms: "my husband", "Gran", "the kids"."""

import time
from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Connection, bindparam, delete, insert, select

from memory import provenance
from memory.prepared import Prepared
from memory.schema import fetch, table, without_id


class Nickname(Struct, frozen=True, kw_only=True):
    id: int = 0
    scope: int  # the chat in which it was given, and holds
    author: int
    text: str
    meant: tuple[int, ...]  # the scopes of accounts and rooms
    created: float = 0


nicknames = table("nicknames", Nickname)
_GIVEN = Prepared(
    select(nicknames)
    .where(nicknames.c.scope.in_(bindparam("scopes", expanding=True)))
    .where(nicknames.c.author.in_(bindparam("authors", expanding=True)))
    .order_by(nicknames.c.id)
)


def given(db: Connection, scopes: Sequence[int], authors: Sequence[int]) -> list[Nickname]:
    return fetch(db, Nickname, _GIVEN, scopes=list(scopes), authors=list(authors))


def add(db: Connection, nickname: Nickname) -> None:
    db.execute(insert(nicknames), without_id(nickname) | {"created": time.time()})


def remove(db: Connection, ids: Sequence[int]) -> None:
    db.execute(delete(nicknames).where(nicknames.c.id.in_(ids)))
    provenance.drop(db, nicknames.name, ids)
