"""What admins do to people."""

from typing import Any

from sqlalchemy import Connection

from bot.access import Access, Principal
from bot.errors import UserError
from bot.features.limits import service as limits
from bot.features.people import suspension
from i18n import speaking, tr, tr_noop
from memory import locales, outbox, people, sessions
from memory.identity import admin_codes, audit, pairing
from memory.identity.pairing import Pairing
from memory.outbox import OutboxMessage
from memory.people import ROLES, Account, Person

WELCOME = tr_noop("""You're in. Here are three things to try:

- Remind me in 10 minutes to stretch
- Add milk to the shopping list
- Remember that my favourite fruit is mango

/help shows what else I can do.""")
NOW_A_CHILD = tr_noop(
    "An admin has given you the child role. We can chat, keep lists and set reminders, and I "
    "can pass messages on to the household. /rules shows the house rules."
)
WELCOME_GUEST = tr_noop("You're in, as a guest: you can talk to me in the groups that I take part in.")


def described(person: Person) -> dict[str, Any]:
    return {
        "id": person.id,
        "name": person.name,
        "role": "blocked" if any(account.blocked for account in person.accounts) else person.role or "none",
        "accounts": [f"{account.channel}:{account.user_id}" for account in person.accounts],
        "timezone": person.timezone,
    }


def pair(db: Connection, actor: Principal, code: str, role: str) -> str:
    """Admit the stranger who was given this code. Returns a sentence that says so."""
    actor.require("admin")
    _check_role(role)
    stranger, account = _redeem(db, code)
    if any(linked.blocked for linked in people.linked(db, account.scope)):
        raise UserError(tr("{name} is blocked.", name=account.name))
    locale = stranger.locale or account.locale
    account = people.change(db, account.scope, role=role, direct_chat=stranger.chat, locale=locale)
    _tell(db, actor, account, WELCOME_GUEST if role == "guest" else WELCOME)
    audit.record(db, actor.id, "pair", f"person {account.person} as {role}")
    return tr("{name} now has the {role} role.", name=account.name, role=tr(role))


def turn_down(db: Connection, actor: Principal, access: Access, code: str) -> str:
    """They are blocked, as they would otherwise get a new code with their next message."""
    actor.require("admin")
    _, account = _redeem(db, code)
    block(db, actor, access.person(db, account.scope), True)
    return tr("{name} is blocked.", name=account.name)


def _redeem(db: Connection, code: str) -> tuple[Pairing, Account]:
    if not (stranger := pairing.redeem(db, code)):
        raise UserError(tr("That code is unknown or has expired. They get a new one when they write again."))
    account = people.find(db, stranger.channel, stranger.user_id)
    return stranger, account or people.add(db, stranger.channel, stranger.user_id, stranger.name)


def claim(db: Connection, actor: Principal, code: str, in_private: bool) -> str:
    """The code that `mynah setup` printed makes its sender an admin. It is spent even where it does not."""
    if not admin_codes.redeem(db, code):
        raise UserError(tr("That code is unknown, used or expired. `mynah setup --code` prints a new one."))
    if not in_private:
        return tr(
            "Others could read that code here, so it is void. `mynah setup --code` prints a new one. "
            "Send it in our direct chat."
        )
    if actor.person.is_child:
        return tr(
            "A child cannot become an admin, so that code is void. `mynah setup --code` prints a new one."
        )
    account = people.change(db, actor.id, role="admin")
    sessions.end_epochs(db, [account.scope])
    audit.record(db, account.scope, "claim", f"person {account.person} as admin")
    return tr("You are now my admin. Ask me anything, or send /help.")


def set_role(db: Connection, actor: Principal, access: Access, person: Person, role: str) -> None:
    """With "none", the config alone decides again.

    Only one of the person's accounts gains the role, so that unlinking does not leave two that have it.
    """
    actor.require_over(person)
    if role != "none":
        _check_role(role)
    own = {account.scope: access.own_role(account) for account in person.accounts}
    holder = next((scope for scope in sorted(own) if own[scope]), person.account.scope)
    for scope, had in own.items():
        if role == "none" or scope == holder or (had and ROLES.index(had) > ROLES.index(role)):
            people.change(db, scope, role=None if role == "none" else role)
        elif had == "child" != role:  # one such account would keep them a child
            people.change(db, scope, role="member")
    now = access.person(db, holder)
    limits.role_changed(db, person, now)
    if now.role:
        _end_waiting(db, now)
    if now.is_at_least("member") and not person.is_at_least("member"):
        _tell(db, actor, now.account, WELCOME)
        suspension.resume(db, now)
    elif now.is_child and not person.is_child:
        _tell(db, actor, now.account, NOW_A_CHILD)
    audit.record(db, actor.id, "role", f"person {person.id}: {role}")


def block(db: Connection, actor: Principal, person: Person, blocked: bool) -> None:
    actor.require_over(person)
    for scope in person.scopes:
        people.change(db, scope, blocked=blocked)
    if blocked:
        _end_waiting(db, person)
        suspension.suspend(db, person)
    else:
        suspension.resume(db, person)
    audit.record(db, actor.id, "block" if blocked else "unblock", f"person {person.id}")


def _end_waiting(db: Connection, person: Person) -> None:
    for account in person.accounts:
        pairing.withdraw(db, account.channel, account.user_id)


def _tell(db: Connection, actor: Principal, account: Account, text: str) -> None:
    with speaking(locales.of_scope(db, account.scope, actor.person.home_locale)):
        outbox.add(db, OutboxMessage(address=account.address, text=tr(text), scope=account.scope))


def _check_role(role: str) -> None:
    if role not in ROLES:
        raise UserError(tr("The roles are {roles}.", roles=", ".join(ROLES)))
