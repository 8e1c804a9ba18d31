"""Signing devices in and out, and inviting people who use no chat platform.

A device is a token that acts as one account. An invitation makes its account only when it is used, so no
admin ever holds a link to a person who has data.
"""

import secrets
import time
from typing import cast

from msgspec import Struct
from sqlalchemy import Connection

from bot import names
from bot.access import Access, Principal
from bot.errors import UserError
from bot.features.people import service as admins
from bot.web.intake import may_use_app
from i18n import tr, tr_noop
from memory import people
from memory.identity import audit, tokens
from memory.identity.tokens import Token
from memory.people import Account, Person, Role

CODE_SECONDS = 600
INVITATION_SECONDS = 86_400
IDLE_SECONDS = 180 * 86_400  # a device that is not used for so long is signed out
RENEW_SECONDS = 3600
MOST_DEVICES = 50
LONGEST_NAME = 60
SPENT = tr_noop(
    "That link was used already, or has expired. Send /app for a new one, or ask whoever invited you."
)


class Browser(Struct, frozen=True):
    """What a browser tells of itself as it signs in."""

    name: str
    locale: str = ""
    timezone: str = ""


def offer(db: Connection, actor: Principal) -> str:
    """A code that signs one device in as the actor. It takes the place of their last one."""
    _require_entry(actor.person)
    _revoke_codes(db, actor)
    return tokens.issue(db, actor.id, "app-code", lifetime=CODE_SECONDS)


def offer_to(db: Connection, actor: Principal, owner: Principal) -> str:
    _require_operator(db, actor, "app link", owner)
    return offer(db, owner)


def invite(db: Connection, actor: Principal, access: Access, name: str, role: Role) -> str:
    actor.require("admin")
    name = " ".join(name.split())
    if not name or len(name) > LONGEST_NAME or names.is_reserved(name):
        raise UserError(tr("Give their name, as in /invite Gran or /invite Tim child."))
    if role == "guest":
        raise UserError(tr("Guests talk to me only in groups, so they cannot use the app."))
    _require_free(db, access, name)
    for earlier in tokens.listed(db, "invitation"):
        if names.key(_invited(earlier)[1]) == names.key(name):
            tokens.revoke(db, earlier.id)
    audit.record(db, actor.id, "invite", f"as {role}")
    return tokens.issue(db, actor.id, "invitation", f"{role} {name}", INVITATION_SECONDS)


def name_behind(db: Connection, code: str) -> str:
    """Whom the code would sign in."""
    token = _unspent(db, code)
    return _invited(token)[1] if token.kind == "invitation" else people.get(db, token.scope).name


def sign_in(db: Connection, access: Access, code: str, browser: Browser) -> str:
    """Spends the code, and returns the device's secret."""
    token = _unspent(db, code)
    tokens.revoke(db, token.id)
    is_new = token.kind == "invitation"
    account = _admit(db, access, token, browser) if is_new else people.get(db, token.scope)
    actor = access.principal(db, account.scope, account.scope)
    _require_entry(actor.person)
    if browser.timezone and not actor.person.own_timezone:
        people.change(db, account.scope, timezone=browser.timezone)
    for oldest in listed(db, actor)[MOST_DEVICES - 1 :]:
        tokens.revoke(db, oldest.id)
    return tokens.issue(db, account.scope, "device", browser.name, IDLE_SECONDS)


def listed(db: Connection, actor: Principal) -> list[Token]:
    """The actor's devices, the last used first."""
    own = [token for token in tokens.listed(db, "device") if token.scope in actor.person.scopes]
    return sorted(own, key=last_used, reverse=True)


def last_used(device: Token) -> float:
    return (device.expires or 0) - IDLE_SECONDS


def is_due_for_renewal(device: Token) -> bool:
    return time.time() - last_used(device) > RENEW_SECONDS


def sign_out(db: Connection, actor: Principal, device: int) -> None:
    """Their unused link goes too, since a lost device could have made it."""
    if device not in (token.id for token in listed(db, actor)):
        raise UserError(tr("That device is not signed in."))
    tokens.revoke(db, device)
    _revoke_codes(db, actor)


def sign_out_all(db: Connection, actor: Principal, owner: Principal) -> int:
    _require_operator(db, actor, "app sign-out", owner)
    _revoke_codes(db, owner)
    return sum(tokens.revoke(db, device.id) for device in listed(db, owner))


def _require_operator(db: Connection, actor: Principal, action: str, owner: Principal) -> None:
    """Not any admin: a link opens all of a person's data."""
    if not actor.unrestricted:
        raise UserError("Only the operator may do that for another person.")
    audit.record(db, actor.id, action, f"person {owner.person.id}")


def _revoke_codes(db: Connection, actor: Principal) -> None:
    for token in tokens.listed(db, "app-code"):
        if token.scope in actor.person.scopes:
            tokens.revoke(db, token.id)


def _unspent(db: Connection, code: str) -> Token:
    if not (token := tokens.find(db, code, "app-code", "invitation")):
        raise UserError(tr(SPENT))
    return token


def _invited(invitation: Token) -> tuple[Role, str]:
    role, _, name = invitation.name.partition(" ")
    return cast(Role, role), name


def _admit(db: Connection, access: Access, invitation: Token, browser: Browser) -> Account:
    inviter = access.principal(db, invitation.scope, invitation.scope)
    if not inviter.person.is_at_least("admin"):
        raise UserError(tr(SPENT))
    role, name = _invited(invitation)
    _require_free(db, access, name)
    scope = people.add(db, people.WEB, secrets.token_hex(4), name).scope
    account = people.change(db, scope, locale=browser.locale)
    admins.set_role(db, inviter, access, access.person(db, scope), role)
    return account


def _require_free(db: Connection, access: Access, name: str) -> None:
    admitted = (account for person in access.everyone(db) if person.role for account in person.accounts)
    if any(names.key(account.name) == names.key(name) for account in admitted):
        raise UserError(
            tr(
                "Someone of that name is here already. They can send me /app, or the operator can run "
                "`mynah app` for them. For another person, use another name."
            )
        )


def _require_entry(person: Person) -> None:
    if not may_use_app(person):
        raise UserError(tr("You have no access to the app. An admin can change that."))
