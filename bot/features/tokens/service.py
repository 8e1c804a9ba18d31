"""Issuing and revoking the tokens of the HTTP API."""

from sqlalchemy import Connection

from agent.tool_calls import storable
from bot.access import Principal
from bot.errors import UserError
from memory.identity import audit, tokens
from memory.identity.tokens import Kind, Token
from memory.people import Person


def listed(db: Connection) -> list[Token]:
    return tokens.listed(db, "api", "metrics")


def add(db: Connection, actor: Principal, owner: Person, kind: Kind, name: str, days: int | None) -> str:
    """Returns the secret of a new token that acts as `owner`."""
    actor.require("admin")
    if owner.role is None:
        raise UserError(f"{owner.name} has no access; give them a role first, with `mynah people role`")
    audit.record(db, actor.id, "token", f"added for person {owner.id}")
    return tokens.issue(db, owner.account.scope, kind, storable(name)[:100], days and days * 86_400)


def revoke(db: Connection, actor: Principal, number: int) -> None:
    actor.require("admin")
    if all(token.id != number for token in listed(db)):
        raise UserError(f"There is no token {number}; `mynah tokens list` shows them.")
    tokens.revoke(db, number)
    audit.record(db, actor.id, "token", f"revoked {number}")
