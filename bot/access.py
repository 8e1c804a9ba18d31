"""The one place that settles a person's role, a room's permission, and a turn's audience and language."""

import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.channel import ChannelConfig
from adapters.registry import platform_of
from bot import names
from bot.config import ChatConfig, Config
from bot.errors import UserError
from bot.names import Directory, Recipient, Unclear
from i18n import speaking, tr, tr_noop
from memory import locales, people, rooms
from memory.identity import nicknames
from memory.people import ROLES, Account, Person, Role, role_name
from memory.rooms import Room
from memory.scopes import OPERATOR, Audience
from scheduler.config import JobsConfig

NO_SUCH_PERSON = tr_noop(
    "I know no such person. Give their number, their name, or an account like telegram:1001."
)


class Principal(Struct, frozen=True):
    """Who is acting, and where. Each operation of a feature takes one as its `actor`."""

    person: Person
    room: Room | None
    audience: Audience
    unrestricted: bool = False  # the operator, at the shell or the dashboard, who may act in any scope

    @property
    def id(self) -> int:
        """The scope of the account that acts."""
        return self.person.account.scope

    @property
    def reach(self) -> Audience | None:
        """What it may look things up in. `None` stands for every scope."""
        return None if self.unrestricted else self.audience

    def require(self, role: Role) -> None:
        if not self.person.is_at_least(role):
            raise UserError(tr("That needs the {role} role.", role=role_name(people.role_to_ask_for(role))))

    def require_over(self, person: Person) -> None:
        """For changing somebody's rights."""
        self.require("admin")
        if OPERATOR in person.scopes:
            raise UserError(tr("The operator is always an admin."))
        if self.id in person.scopes:
            raise UserError(tr("You cannot do that to yourself; ask another admin."))


class Access:
    def __init__(
        self, channels: Mapping[str, ChannelConfig], home_locale: str = "", home_timezone: str = ""
    ) -> None:
        self.home_timezone = home_timezone
        self.home_locale = home_locale
        self.configure(channels)

    @classmethod
    def of(cls, config: Config) -> "Access":
        language = config.section("chat", ChatConfig).language
        return cls(config.channels, language, config.section("jobs", JobsConfig).timezone)

    def configure(self, channels: Mapping[str, ChannelConfig]) -> None:
        self.channels = channels
        listed: dict[tuple[str, str], Role] = {}
        for name, config in channels.items():
            listed |= {(name, user): "member" for user in config.allow if config.allow != "workspace"}
            listed |= {(name, user): "admin" for user in config.admins}
        self._listed = listed
        self._only_rooms: set[str] | None = None

    def configured_role(self, channel: str, user_id: str, in_workspace: bool = False) -> Role | None:
        whole_workspace = channel in self.channels and self.channels[channel].allow == "workspace"
        return self._listed.get((channel, user_id)) or (
            "member" if whole_workspace and in_workspace else None
        )

    def person(self, db: Connection, scope: int) -> Person:
        """The person who has this account, with the role that all their accounts give them."""
        accounts = people.linked(db, scope)
        if not accounts:
            raise UserError(tr("That person is no longer known here."))
        return self._person(accounts, scope)

    def persons(self, accounts: Sequence[Account]) -> list[Person]:
        """The people who have these accounts, which come sorted by person."""
        groups = groupby(accounts, key=lambda account: account.person)
        return [self._person(list(theirs), person) for person, theirs in groups]

    def everyone(self, db: Connection) -> list[Person]:
        return self.persons(people.everyone(db))

    def reachable(self, persons: Sequence[Person]) -> list[Recipient]:
        """Without those, such as voice satellites, who have only a room."""
        if self._only_rooms is None:  # not at the start, as it imports each platform's settings
            platforms = {name: platform_of(name, config) for name, config in self.channels.items()}
            self._only_rooms = {name for name, found in platforms.items() if found and not found.is_chat}
        return names.reachable(p for p in persons if {a.channel for a in p.accounts} - self._only_rooms)

    def directory(self, db: Connection, sender: Principal, present: Sequence[Room] = ()) -> Directory:
        """The admitted people and these rooms, with the nicknames that the sender gave in this chat."""
        known = self.reachable(self.everyone(db)) + [Recipient(room.address, room=room) for room in present]
        given = nicknames.given(db, sender.audience.own, sender.person.scopes)
        return Directory(known, sender.person, given, sender.room)

    def find_person(
        self, db: Connection, wanted: str, *, create: bool = False, asker: Principal | None = None
    ) -> Person:
        """By their number, an account such as `telegram:1001`, or a name. `create` adds a new account.

        For an `asker`, a first name or a nickname will do, if it leaves no doubt.
        """
        wanted = wanted.strip().lstrip("#")
        channel, _, user_id = wanted.partition(":")
        known = self.everyone(db)
        found = [p for p in known if wanted in (str(p.id), *(f"{a.channel}:{a.user_id}" for a in p.accounts))]
        found = found or [p for p in known if wanted.casefold() in (a.name.casefold() for a in p.accounts)]
        if len(found) > 1:
            numbers = ", ".join(str(person.id) for person in found)
            raise UserError(tr("Several people have that name; use one of {numbers}.", numbers=numbers))
        if found:
            return found[0]
        if create and user_id and channel in self.channels:
            return self.person(db, people.add(db, channel, user_id, wanted).scope)
        if asker and not names.is_reserved(wanted):
            try:
                meant = self.directory(db, asker).one(wanted)
            except Unclear as unclear:
                raise (unclear if unclear.is_known else UserError(tr(NO_SUCH_PERSON))) from None
            if meant.person and wanted in meant.called:
                return meant.person
        raise UserError(tr(NO_SUCH_PERSON))

    def _person(self, accounts: Sequence[Account], scope: int) -> Person:
        roles = [role for account in accounts if (role := self.own_role(account))]
        blocked = scope != OPERATOR and any(account.blocked for account in accounts)
        role = None if blocked else max(roles, key=ROLES.index, default=None)
        if role and any(account.role == "child" for account in accounts):  # no link lifts a child's limits
            role = "child"
        account = next(one for one in accounts if one.scope == scope)
        return Person(account, tuple(accounts), role, self.home_locale, self.home_timezone)

    def principal(self, db: Connection, scope: int, author: int) -> Principal:
        """An account's rights in its own scope or in a room's. In an allowed room, anyone is a guest."""
        person = self.person(db, author)
        if scope != author and (room := rooms.get(db, scope)):
            open_to_them = self.allows(db, room) and not any(account.blocked for account in person.accounts)
            role = (person.role or "guest") if open_to_them else None
            since = (rooms.first_seen(db, scope, author) or time.time()) if role == "guest" else 0
            audience = Audience(scope, shared=room.shared, since=since)
            return Principal(replace(person, role=role), room, audience)
        linked = tuple(account.scope for account in person.accounts if account.scope != author)
        if scope != author:  # a room that is gone
            return Principal(replace(person, role=None), None, Audience(scope))
        return Principal(person, None, Audience(scope, linked, shared=person.is_at_least("member")))

    def locale_of(self, db: Connection, scope: int) -> str:
        return locales.of_scope(db, scope, self.home_locale)

    def locale_at(self, db: Connection, address: str, scope: int | None = None) -> str:
        return locales.at(db, address, self.home_locale, scope)

    def speaking_to(self, db: Connection, address: str) -> AbstractContextManager[None]:
        """For a message to somebody other than the turn's sender."""
        return speaking(self.locale_at(db, address))

    def operator(self, db: Connection) -> Principal:
        return replace(self.principal(db, OPERATOR, OPERATOR), unrestricted=True)

    def allows(self, db: Connection, room: Room) -> bool:
        if room.allowed is not None:
            return room.allowed
        listed = self.listed_rooms(room.channel)
        return room.chat in listed or any(chat in listed for chat in rooms.former_ids(db, room.scope))

    def listed_rooms(self, channel: str) -> list[str]:
        return self.channels[channel].rooms if channel in self.channels else []

    def reaches(self, account: Account) -> bool:
        """Whether it is on a configured platform, or in the app."""
        return account.channel in self.channels or account.channel == people.WEB

    def admins(self, db: Connection) -> list[list[str]]:
        """For each admin, the addresses of their direct chats on the platforms, or in the app."""
        known = people.everyone(db)
        admins = [person for person in self.persons(known) if person.role == "admin"]
        chats = [[a.address for a in person.accounts if self.reaches(a)] for person in admins]
        seen = {(account.channel, account.user_id) for account in known}
        unseen = [key for key, role in self._listed.items() if role == "admin" and key not in seen]
        return [*filter(None, chats), *([f"{channel}:~{user_id}"] for channel, user_id in unseen)]

    def own_role(self, account: Account) -> Role | None:
        if account.scope == OPERATOR:
            return "admin"
        if account.deactivated:
            return None
        return account.role or self.configured_role(account.channel, account.user_id, account.in_workspace)
