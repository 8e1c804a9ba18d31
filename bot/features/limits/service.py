"""Keeps a child's limits in step with changes of role, and with linking and unlinking."""

from sqlalchemy import Connection

from bot.errors import UserError
from bot.features.limits import oversight
from i18n import tr, tr_noop
from memory import people
from memory.models import usage
from memory.people import Person

NO_LINK = tr_noop(
    "A child's account cannot be linked with an adult's. If both are yours, ask an admin to "
    "give them the same role first."
)


describe_oversight = oversight.describe


def role_changed(db: Connection, before: Person, now: Person) -> None:
    if before.is_child and not now.is_child:
        oversight.end(db, now.accounts, now.home_locale)
    if now.is_child and not before.is_child:  # what was allowed earlier was not allowed to a child
        for account in now.accounts:
            people.change(
                db, account.scope, permissions=[rule for rule in account.permissions if not rule[1]]
            )


def check_link(one: Person, other: Person) -> None:
    """The child would read the adult's memory, and one of them would get the other's role."""
    for child, adult in ((one, other), (other, one)):
        if child.is_child and adult.is_at_least("member") and not adult.is_child:
            raise UserError(tr(NO_LINK))


def linked(db: Connection, person: Person) -> None:
    if oversight.is_on(db, person):
        oversight.begin(db, person.accounts, person.home_locale)


def unlinked(db: Connection, before: Person, leaving: int) -> None:
    """What a child spent today through a borrowed role stays theirs, or each link would be a new budget."""
    sides = (
        [a for a in before.accounts if a.scope == leaving],
        [a for a in before.accounts if a.scope != leaving],
    )
    for side, other in (sides, sides[::-1]):
        child = next((account for account in other if account.role == "child"), None)
        if child and not any(account.role == "child" for account in side):
            oversight.end(db, side, before.home_locale)
            for account in side:
                usage.move_spending(db, account.scope, child.scope)
