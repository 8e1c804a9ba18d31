"""People and their accounts.

Each account has a scope of its own. Linking makes one person read them all, so unlinking loses nothing.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct
from sqlalchemy import Column, Connection, Index, Text, bindparam, insert, select, update

from i18n import language_of, tr, tr_noop
from memory import scopes
from memory.prepared import Prepared
from memory.schema import Json, fetch, fetch_one, flag, table

Role = Literal["guest", "child", "member", "admin"]
ROLES: tuple[Role, ...] = ("guest", "child", "member", "admin")
_AT_LEAST = {None: (), "guest": ROLES[:1], "child": ROLES[:3], "member": ROLES[:3], "admin": ROLES}
_ROLE_NAMES = (tr_noop("guest"), tr_noop("child"), tr_noop("member"), tr_noop("admin"))


def role_name(role: Role) -> str:
    return tr(_ROLE_NAMES[ROLES.index(role)])


def role_to_ask_for(needed: Role) -> Role:
    """Somebody who may not do what a child may is a guest, and would be made a member."""
    return "member" if needed == "child" else needed


MESSAGE_GUESTS = "message_guests"  # a permission that is neither a tool nor a command
OPERATOR_ACCOUNT = ("terminal", "operator")
OPERATOR_ADDRESS = "terminal:main"
WEB = "web"  # the channel of the chats in a browser, and of the accounts of those who use no platform


class Account(Struct, frozen=True):
    scope: int
    person: int  # the scope of one of the person's accounts
    channel: str
    user_id: str
    name: str
    role: Role | None = None  # given by an admin; it overrides the config
    in_workspace: bool = False
    blocked: bool = False
    timezone: str = ""
    direct_chat: str = ""  # empty until they have written
    deactivated: bool = False  # by its platform
    locale: str = ""  # such as de-AT, where its platform tells
    # Set by admins: a tool, a pattern of tools or a /command, and whether it is allowed.
    permissions: tuple[tuple[str, bool], ...] = ()
    language: str = ""  # the locale that they chose

    @property
    def is_met(self) -> bool:
        """An account that an admin added has no name until it writes."""
        return self.name != f"{self.channel}:{self.user_id}"

    @property
    def address(self) -> str:
        """Where to write to this account in private."""
        if self.scope == scopes.OPERATOR:
            return OPERATOR_ADDRESS
        if self.channel == WEB:
            return f"{WEB}:{self.scope}"
        return f"{self.channel}:{self.direct_chat or '~' + self.user_id}"

    def permits(self, names: Sequence[str]) -> bool | None:
        """By the latest setting that covers one of these names; `None` if there is none."""
        for pattern, allowed in reversed(self.permissions):
            if any(name == pattern if name.startswith("/") else fnmatchcase(name, pattern) for name in names):
                return allowed
        return None


accounts = table(
    "accounts",
    Account,
    flag("deactivated"),
    Column("locale", Text, nullable=False, server_default=""),
    Column("permissions", Json, nullable=False, server_default="[]"),
    Column("language", Text, nullable=False, server_default=""),
    Index(None, "channel", "user_id", unique=True),
    Index(None, "person"),
    key=["scope"],
)


class Person(Struct, frozen=True):
    """One human, seen through one of their accounts."""

    account: Account
    accounts: tuple[Account, ...]  # all of them
    role: Role | None  # `None` for someone who is blocked or not admitted
    home_locale: str = ""
    home_timezone: str = ""  # stands in until their own is known

    @property
    def id(self) -> int:
        return self.account.person

    @property
    def name(self) -> str:
        return self.account.name

    @property
    def own_timezone(self) -> str:
        return self.account.timezone or next((a.timezone for a in self.accounts if a.timezone), "")

    @property
    def timezone(self) -> str:
        return self.own_timezone or self.home_timezone

    @property
    def language(self) -> str:
        """As they or their platform gave it, even if Mynah has no translations for it."""
        return next(iter(self._locales), "").partition("-")[0]

    @property
    def locale(self) -> str:
        """For Mynah's own messages and for reading dates: their choice, their platform's, or the home's."""
        spoken = [locale for locale in (*self._locales, self.home_locale) if language_of(locale)]
        regional = (one for one in spoken if "-" in one and language_of(one) == language_of(spoken[0]))
        return next(regional, spoken[0] if spoken else "")

    @property
    def _locales(self) -> list[str]:
        own = (self.account, *self.accounts)
        return list(filter(None, [*(one.language for one in own), *(one.locale for one in own)]))

    @property
    def zone(self) -> ZoneInfo:
        """UTC until their time zone is known."""
        return ZoneInfo(self.timezone or "UTC")

    @property
    def scopes(self) -> list[int]:
        return [account.scope for account in self.accounts]

    @property
    def is_child(self) -> bool:
        return self.role == "child"

    def through(self, account: Account) -> "Person":
        return Person(account, self.accounts, self.role, self.home_locale, self.home_timezone)

    def is_at_least(self, role: Role) -> bool:
        """A child belongs to the household as a member does. What they may use is for `may_use` to say."""
        return role in _AT_LEAST[self.role]

    def may_use(self, role: Role, *names: str) -> bool:
        """Whether they may use what needs this role and goes by these names.

        Linking must gain nothing: one account's denial holds for all, and each child's account must allow.
        """
        if not self.is_at_least(role):
            return False
        for account in self.accounts:
            if account.permissions and account.permits(names) is False:
                return False
        if role == "member" and self.is_child:
            return all(account.permits(names) for account in self.accounts if account.role == "child")
        return True


_FIND = Prepared(
    select(accounts).where(
        accounts.c.channel == bindparam("channel"), accounts.c.user_id == bindparam("user_id")
    )
)
_SAME_PERSON = (
    accounts.c.person
    == select(accounts.c.person).where(accounts.c.scope == bindparam("scope")).scalar_subquery()
)
_LINKED = Prepared(select(accounts).where(_SAME_PERSON))
_CHILD = Prepared(select(accounts.c.scope).where(_SAME_PERSON, accounts.c.role == "child"))
_ADD = Prepared(insert(accounts).returning(accounts))
_CHANGE = Prepared(update(accounts).where(accounts.c.scope == bindparam("of")).returning(accounts))
_FIRST = Prepared(select(accounts).order_by(accounts.c.person, accounts.c.scope).limit(bindparam("limit")))


def find(db: Connection, channel: str, user_id: str) -> Account | None:
    return fetch_one(db, Account, _FIND, channel=channel, user_id=user_id)


def at(db: Connection, channel: str, chat: str) -> Account | None:
    """Whose direct chat this is."""
    if f"{channel}:{chat}" == OPERATOR_ADDRESS:
        return get(db, scopes.OPERATOR)
    if channel == WEB and chat.isdecimal():  # each account has one, named by its scope
        return fetch_one(db, Account, select(accounts).where(accounts.c.scope == int(chat)))
    if chat.startswith("~"):
        return find(db, channel, chat[1:])
    query = select(accounts).where(accounts.c.channel == channel, accounts.c.direct_chat == chat)
    return fetch_one(db, Account, query.limit(1))


def get(db: Connection, scope: int) -> Account:
    return fetch(db, Account, select(accounts).where(accounts.c.scope == scope))[0]


def add(db: Connection, channel: str, user_id: str, name: str) -> Account:
    scope = scopes.create(db, "person", channel, user_id)
    values = {"scope": scope, "person": scope, "channel": channel, "user_id": user_id, "name": name}
    return fetch(db, Account, _ADD, **values)[0]


def change(db: Connection, scope: int, /, **values: object) -> Account:
    return fetch(db, Account, _CHANGE, of=scope, **values)[0]


def linked(db: Connection, scope: int) -> list[Account]:
    """All accounts of the person who has this one."""
    return fetch(db, Account, _LINKED, scope=scope)


def is_child(db: Connection, scope: int) -> bool:
    return _CHILD.scalar(db, scope=scope) is not None


def first(db: Connection, limit: int) -> list[Account]:
    """The start of `everyone`."""
    return fetch(db, Account, _FIRST, limit=limit)


def everyone(db: Connection) -> list[Account]:
    return fetch(db, Account, select(accounts).order_by(accounts.c.person, accounts.c.scope))
