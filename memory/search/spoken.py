"""Which languages people use: those that are set for them, and those that they write."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, column, func, select, table

from i18n.languages import ENGLISH
from memory.people import accounts
from memory.rooms import rooms
from memory.search import languages
from memory.search.documents import messages

LATEST_OF_SCOPE = 12
MOST_SCOPES = 4
LATEST_OF_HOME = 1000
ENOUGH_MESSAGES = 3
LEAST_SHARE = 0.1  # of what a sender writes; less is someone who quotes, or asks for translations

_WRITTEN = (
    select(func.substr(messages.c.text, 1, languages.CHARACTERS_READ))
    .where(messages.c.role == "user", messages.c.searchable, ~messages.c.hidden)
    .order_by(messages.c.id.desc())
)
_IN_SCOPE = _WRITTEN.where(messages.c.scope == bindparam("scope")).limit(LATEST_OF_SCOPE)
_SINCE = (
    _WRITTEN.add_columns(messages.c.id, messages.c.author, messages.c.sender)
    .where(messages.c.id > bindparam("after"))
    .limit(LATEST_OF_HOME)
)
_LOCALE = func.coalesce(func.nullif(accounts.c.language, ""), accounts.c.locale)
_OF_ACCOUNT = select(_LOCALE).where(accounts.c.scope == bindparam("scope"))
_linked = accounts.alias()
# A stranger or a bystander has an account too, but no session.
_sessions = table("sessions", column("scope"))
_CHOSEN = (select(accounts.c.language).where(~accounts.c.blocked)).union(
    select(rooms.c.language),
    select(accounts.c.locale).where(
        ~accounts.c.blocked,
        accounts.c.locale != "",
        select(_sessions).where(_sessions.c.scope == accounts.c.scope).exists(),
        ~select(_linked).where(_linked.c.person == accounts.c.person, _linked.c.language != "").exists(),
    ),
)


def in_scopes(db: Connection, scopes: Sequence[int]) -> list[str]:
    """The languages that a few keywords may be in, when they are looked for in these scopes."""
    found: list[str] = []
    for scope in scopes[:MOST_SCOPES]:
        found += db.scalars(_OF_ACCOUNT, {"scope": scope})
        found += map(languages.guess, db.scalars(_IN_SCOPE, {"scope": scope}))
    return found


def is_foreign(locale: str) -> bool:
    return locale.partition("-")[0].lower() not in ("", ENGLISH)


class Census:
    """Finds out whether anyone in the home uses another language than English. It reads a message once."""

    def __init__(self) -> None:
        self._last = 0
        self._all: Counter[int] = Counter()  # messages, by a hash of their sender
        self._foreign: Counter[int] = Counter()

    def finds_another_language(self, db: Connection) -> bool:
        for text, number, author, name in db.execute(_SINCE, {"after": self._last}).all():
            self._last = max(self._last, number)
            if language := languages.guess(text):
                self._all[sender := hash((author, name))] += 1
                if language != ENGLISH:
                    self._foreign[sender] += 1
        return any(
            count >= max(ENOUGH_MESSAGES, LEAST_SHARE * self._all[sender])
            for sender, count in self._foreign.items()
        ) or (
            self._foreign.total() >= max(ENOUGH_MESSAGES, self._all.total() / 2)
            or any(map(is_foreign, db.scalars(_CHOSEN)))
        )
