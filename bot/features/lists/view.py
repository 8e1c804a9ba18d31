"""The lists that a chat may see, whose each is, and which one a name means."""

import difflib
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.access import Principal
from bot.errors import UserError
from bot.features.lists import names
from i18n import tr, tr_noop
from memory.scopes import SHARED
from memory.work import todos
from memory.work.todos import List, Todo

MOST_CLOSED = 500  # so many of the latest can be put back
JUDGED_SECONDS = 14 * 24 * 3600  # a list shows for this long what the nightly check closed
_AFTER_OWNER = re.compile(r"['’]s\b|[:：的]")
_ANY_ROOM = "shared group room chat channel"


class ListError(UserError):
    """A refusal that repeats stored names or items."""

    def __init__(self, text: str, shown: Sequence[List | Todo] = ()) -> None:
        super().__init__(text)
        self.shown = shown
        self.sources = [row.source for row in shown]


@dataclass(frozen=True)
class Owner:
    scope: int
    name: str = ""  # empty for the sender themselves
    since: float = 0  # a guest reads only what was added after they came
    aliases: str = _ANY_ROOM

    @property
    def shown(self) -> str:
        return tr(self.name) if self.scope == SHARED else self.name

    def title(self, list_name: str) -> str:
        """Plain text that says whose the list is, and that also works as its name."""
        title = names.title(list_name)
        return (
            tr("{name}'s {list}", name=self.shown, list=title) if self.name else tr("your {list}", list=title)
        )

    def is_called(self, words: names.Key) -> bool:
        return bool(self.name and words) and words <= names.key(f"{self.name} {self.aliases}")


HOUSEHOLD = Owner(
    SHARED,
    tr_noop("the household"),
    aliases="shared home house family everyone everybody haushalt familie hogar familia foyer famille "
    "casa família семья дом 全家 家庭 大家 家族",
)


@dataclass(frozen=True)
class View:
    """Linked accounts each keep their own part of a list. Such twins are shown and changed as one."""

    actor: Principal
    owners: dict[int, Owner]  # by scope
    asked: str = ""  # the name that the sender gave; a guest knows of an older list only by that
    unreachable: bool = False  # a room is left out, as its platform cannot say who is in it

    def lists(self, db: Connection, deleted_too: bool = False) -> list[List]:
        """This chat's own come first."""
        asked = names.key(self.asked)
        found = [
            one
            for one in todos.lists_in(db, list(self.owners))
            if deleted_too or not one.deleted
            if one.created >= self.owners[one.scope].since or not one.text or _key(one) <= asked
        ]
        return sorted(found, key=lambda one: (not self.is_own(one), one.scope != self.actor.audience.scope))

    def open_items(self, db: Connection, lists: Sequence[List]) -> list[Todo]:
        return self._readable(todos.open_on(db, [one.id for one in lists]))

    def closed_items(self, db: Connection, lists: Sequence[List]) -> list[Todo]:
        return self._readable(todos.closed_on(db, [one.id for one in lists], MOST_CLOSED))

    def judged_items(self, db: Connection, lists: Sequence[List]) -> list[Todo]:
        return self._readable(todos.judged_on(db, [one.id for one in lists], time.time() - JUDGED_SECONDS))

    def is_own(self, one: List) -> bool:
        return one.scope in self.actor.audience.own

    def twins(self, lists: Sequence[List], one: List) -> list[List]:
        return [other for other in lists if self._identity(other) == self._identity(one)]

    def grouped(self, lists: Sequence[List]) -> list[list[List]]:
        """Each list, with its twins."""
        groups: dict[object, list[List]] = {}
        for one in lists:
            groups.setdefault(self._identity(one), []).append(one)
        return list(groups.values())

    def title(self, one: List) -> str:
        return escape_markdown(self.owners[one.scope].title(one.text))

    def titles(self, lists: Sequence[List]) -> str:
        return ", ".join(self.title(twins[0]) for twins in self.grouped(lists))

    def matching(self, lists: Sequence[List], name: str) -> list[List]:
        return self._called(lists, name) or self._resembling(lists, name)

    def find(self, db: Connection, name: str, deleted_too: bool = False) -> list[List]:
        """The lists that a name may mean. One that says nothing means them all."""
        found = self.matching(self.lists(db, deleted_too), name)
        if found or names.key(self.owner_in(name)[1]) <= names.TO_DO:
            return found
        lists = self.lists(db)
        missing = tr("There is no list called “{name}” here.", name=escape_markdown(name))
        others = tr("There is: {lists}.", lists=self.titles(lists)) if lists else ""
        raise ListError(f"{missing} {others}".strip(), lists)

    def find_one(self, db: Connection, name: str) -> list[List]:
        """The twins of the one list that has this very name."""
        if not (found := self.find(db, name)):
            raise UserError(tr("There is no such list here."))
        called = self._called(found, name) if names.key(name) else []
        if len(self.grouped(called)) == 1 or (called and self.is_own(called[0])):
            return self.twins(called, called[0])
        raise self._unclear(found)

    def target(self, db: Connection, name: str) -> List:
        """The list to add to. One that has yet to be made has no id."""
        lists = self.lists(db)
        owner, rest = self.owner_in(name)
        found = self._called(lists, name)
        if not names.key(rest) and not (owner and len(self.grouped(found)) == 1):
            found = [one for one in found if not one.text and (owner or self.is_own(one))]
        if found and (len(self.grouped(found)) == 1 or self.is_own(found[0])):
            return found[0]
        found = found or self._resembling(lists, name)
        if len(self.grouped(found)) == 1 and self.is_own(found[0]):  # no guess sends words to another chat
            return found[0]
        if found:
            raise self._unclear(found, tr("`/list NAME create` starts another."))
        return self.blank(name)

    def blank(self, name: str) -> List:
        """A list of this name, yet to be stored."""
        owner, rest = self.owner_in(name)
        return List(scope=owner.scope if owner else self.actor.audience.scope, text=names.tidy(rest))

    def owner_in(self, name: str) -> tuple[Owner | None, str]:
        """The owner that a name such as "Family's shopping" starts with, and the rest."""
        for mark in _AFTER_OWNER.finditer(name):
            words = names.key(name[: mark.start()])
            for owner in self.owners.values() if words else ():
                if words in (names.key(owner.name), names.key(owner.shown)):
                    return owner, name[mark.end() :].strip()
        return None, name

    def _called(self, lists: Sequence[List], name: str) -> list[List]:
        lists, wanted = self._narrowed(lists, name)
        same = [one for one in lists if not wanted or _key(one) == wanted]
        if same or names.is_mine(name):
            return same
        return [one for one in lists if self._is_named_with_owner(one, wanted)]

    def _resembling(self, lists: Sequence[List], name: str) -> list[List]:
        """Those of whose name this is a part or a misspelling, or whose owner it names."""
        lists, wanted = self._narrowed(lists, name)

        def resembles(one: List) -> bool:
            given, known = (" ".join(sorted(words)) for words in (wanted, _key(one)))
            is_close = difflib.SequenceMatcher(None, given, known).ratio() > 0.85
            is_numbered = any(word.isdigit() or len(word) < 3 for word in wanted ^ _key(one))
            is_owner = not (self.is_own(one) or names.is_mine(name)) and self.owners[one.scope].is_called(
                wanted
            )
            return wanted < _key(one) or (is_close and not is_numbered) or is_owner

        return [] if wanted <= names.TO_DO else list(filter(resembles, lists))

    def _narrowed(self, lists: Sequence[List], name: str) -> tuple[Sequence[List], names.Key]:
        """The lists of the owner that the name implies, and the name's other words."""
        owner, rest = self.owner_in(name)
        if owner:
            lists = [one for one in lists if one.scope == owner.scope]
        elif names.is_private(name) or names.key(name) == names.TO_DO:
            lists = list(filter(self.is_own, lists))
        return lists, names.key(rest)

    def _is_named_with_owner(self, one: List, wanted: names.Key) -> bool:
        """As in "family shopping", or just "family" for that room's to-do list."""
        owner = self.owners[one.scope]
        if not one.text and wanted == names.key(owner.name):
            return True
        return _key(one) < wanted and owner.is_called(wanted - _key(one))

    def _unclear(self, found: Sequence[List], advice: str = "") -> ListError:
        question = tr("Nothing was changed. Which list do you mean: {lists}?", lists=self.titles(found))
        return ListError(f"{question} {advice}".strip(), found)

    def _identity(self, one: List) -> tuple[int, names.Key]:
        return 0 if self.is_own(one) else one.scope, _key(one)

    def _readable(self, items: list[Todo]) -> list[Todo]:
        return [item for item in items if item.created >= self.owners[item.scope].since]


def _key(one: List) -> names.Key:
    return names.key(one.text) or names.TO_DO
