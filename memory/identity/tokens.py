"""The tokens of the dashboard, the app, the API and the hub. Only a hash of each secret is kept."""

import hashlib
import secrets
import time
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from sqlalchemy import Column, Connection, Index, Text, bindparam, delete, insert, select, update

from memory.ledger import Ledger
from memory.schema import fetch, fetch_one, table

# A "code" is used once, to get a browser its "session". A "metrics" token opens only /metrics.
# In the app, an "app-code" or an "invitation" is used once, to get a "device" its token.
Kind = Literal[
    "api", "metrics", "code", "session", "app-code", "invitation", "device", "hub-read", "hub-publish"
]


class Token(Struct, frozen=True):
    id: int
    scope: int  # the account that it acts as; the shared scope for a hub token
    kind: Kind
    name: str
    created: float
    expires: float | None


tokens = table(
    "tokens",
    Token,
    Column("digest", Text, nullable=False),
    Index(None, "digest", unique=True),
    info={"derived": True},
)


_VALID = select(tokens).where(tokens.c.expires.is_(None) | (tokens.c.expires > bindparam("now")))
_FIND = _VALID.where(tokens.c.digest == bindparam("digest"))


def _digest(secret: str) -> str:
    """A fast hash is enough for 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue(db: Connection, scope: int, kind: Kind, name: str = "", lifetime: float | None = None) -> str:
    """Returns the secret, which is not stored."""
    secret = f"mynah_{secrets.token_urlsafe(32)}"
    now = time.time()
    db.execute(delete(tokens).where(tokens.c.expires < now))
    values = {"scope": scope, "kind": kind, "name": name, "digest": _digest(secret), "created": now}
    db.execute(insert(tokens), values | {"expires": None if lifetime is None else now + lifetime})
    return secret


def find(db: Connection, secret: str, *kinds: Kind) -> Token | None:
    token = fetch_one(db, Token, _FIND, digest=_digest(secret), now=time.time())
    return token if token and token.kind in kinds else None


def listed(db: Connection, *kinds: Kind) -> list[Token]:
    return fetch(db, Token, _VALID.where(tokens.c.kind.in_(kinds)).order_by(tokens.c.id), now=time.time())


def renew(db: Connection, token: int, lifetime: float) -> None:
    db.execute(update(tokens).where(tokens.c.id == token).values(expires=time.time() + lifetime))


def revoke(db: Connection, token: int) -> bool:
    digest = db.scalar(delete(tokens).where(tokens.c.id == token).returning(tokens.c.digest))
    if digest and (ledger := Ledger.of(db)):
        with suppress(OSError):  # a full disk must not keep a lost device signed in
            ledger.add_revoked([digest])
    return bool(digest)


def revived(db: Connection, ledger: Ledger) -> list[int]:
    """The revoked tokens that the database has again, because it went back in time."""
    revoked = ledger.revoked()
    stored = db.execute(select(tokens.c.id, tokens.c.digest)) if revoked else ()
    return [token for token, digest in stored if digest in revoked]
