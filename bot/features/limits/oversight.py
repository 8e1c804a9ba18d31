"""Lets the admins read what a child writes in private, from the moment that the child has been told.

Replies are not shown: a model can repeat what was said earlier, or what others sent to the child.
"""

import math
from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Connection, Row, delete, exists, func, insert, or_, select

from bot.access import Principal
from bot.errors import UserError
from bot.features.limits.tables import oversight
from i18n import speaking, tr, tr_noop
from memory import locales, outbox
from memory.identity import audit
from memory.outbox import OutboxMessage
from memory.people import Account, Person
from memory.schema import fetch
from memory.transcripts import SPOKEN, messages

PAGE = 20
TURNED_ON = tr_noop(
    "From now on, your parents (my admins) can read the messages that you write to me in "
    "private. That does not include what you wrote before. I will tell you if this changes."
)
TURNED_OFF = tr_noop(
    "Your parents (my admins) can no longer ask me for the messages that you write to me in private."
)


class Written(Struct, frozen=True):
    id: int
    time: float
    text: str


def is_on(db: Connection, person: Person) -> bool:
    return bool(_settings(db, person.scopes))


def describe(db: Connection, person: Person) -> str:
    """In plain text."""
    if not (settings := _settings(db, person.scopes)):
        return tr(
            "Oversight is off: admins cannot read what {name} writes to me in private.", name=person.name
        )
    if all(one.state == "sent" for one in settings):
        return tr(
            "Oversight is on: admins can read what {name} has written to me since being told.",
            name=person.name,
        )
    return tr(
        "Oversight is on. It begins in each of {name}'s chats once my notice has arrived there.",
        name=person.name,
    )


def change(db: Connection, actor: Principal, person: Person, on: bool) -> str:
    actor.require_over(person)
    if on and person.role != "child":
        raise UserError(tr("Oversight is only for people who have the child role."))
    (begin if on else end)(db, person.accounts, person.home_locale)
    audit.record(db, actor.id, "oversight", f"person {person.id}: {'on' if on else 'off'}")
    return describe(db, person)


def begin(db: Connection, accounts: Sequence[Account], home_locale: str) -> None:
    """Tells each account that has not been told, or that the notice did not reach."""
    newest = db.scalar(select(func.max(messages.c.id))) or 0
    for account in accounts:
        if not any(one.state in ("pending", "sent") for one in _settings(db, [account.scope])):
            db.execute(delete(oversight).filter_by(account=account.scope))
            notice = _tell(db, account, home_locale, TURNED_ON)
            db.execute(insert(oversight).values(account=account.scope, notice=notice, after_message=newest))


def end(db: Connection, accounts: Sequence[Account], home_locale: str) -> None:
    for account in accounts:
        if db.execute(delete(oversight).filter_by(account=account.scope)).rowcount:
            _tell(db, account, home_locale, TURNED_OFF)


def read(db: Connection, actor: Principal, person: Person, page: int) -> list[Written]:
    """Newest first. It has one more than `PAGE` if there are older ones."""
    actor.require("admin")
    if person.role != "child" or not (settings := _settings(db, person.scopes)):
        raise UserError(tr("Oversight is off for that person, so I show nothing of their chat."))
    audit.record(db, actor.id, "oversight", f"person {person.id}: read")
    earlier = messages.alias()
    is_repeated = exists().where(
        earlier.c.scope == messages.c.scope, earlier.c.source_id == messages.c.source_id
    )
    covered = [
        # Some platforms date a message only to the second. `/retry` can copy one from that second.
        (messages.c.scope == one.account)
        & (messages.c.id > one.after_message)
        & (messages.c.time >= math.floor(one.finished))
        & ((messages.c.time >= one.finished) | ~is_repeated.where(earlier.c.id <= one.after_message))
        for one in settings
        if one.state == "sent"
    ]
    if not covered:
        return []
    own = SPOKEN, messages.c.role == "user", messages.c.author == messages.c.scope, ~messages.c.hidden
    query = select(messages.c.id, messages.c.time, messages.c.text).where(or_(*covered), *own)
    return fetch(db, Written, query.order_by(messages.c.id.desc()).offset((page - 1) * PAGE).limit(PAGE + 1))


def _settings(db: Connection, accounts: Sequence[int]) -> Sequence[Row]:  # type: ignore[type-arg]
    """Each with the state of its notice, and when that was finished."""
    notices = outbox.outbox
    query = select(oversight, notices.c.state, notices.c.finished).where(oversight.c.account.in_(accounts))
    return db.execute(query.outerjoin(notices, notices.c.id == oversight.c.notice)).all()


def _tell(db: Connection, account: Account, home_locale: str, text: str) -> int:
    """Without a scope, so that the record of its delivery outlasts the child's erasure."""
    with speaking(locales.of_scope(db, account.scope, home_locale)):
        outbox.add(db, message := OutboxMessage(address=account.address, text=tr(text)))
    return message.id
