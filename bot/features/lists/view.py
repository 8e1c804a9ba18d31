"""Which lists a chat may see, whose each is, and which one a name means."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.access import Principal
from bot.errors import UserError
from bot.features.lists import names
from memory.provenance import Source
from memory.work import todos
from memory.work.todos import List, Todo

MOST_CLOSED = 500  # the newest closed items can be found again
_OWNER_FIRST = re.compile(r"['’]s\b|[:：的]")
_ANY_SHARED = names.key("shared group room chat channel")


class ListError(UserError):
    """A refusal that repeats stored names or items."""

    def __init__(self, text: str, shown: Sequence[List | Todo] = ()) -> None:
        super().__init__(text)
        self.sources: list[Source] = [row.source for row in shown if row.id]


@dataclass(frozen=True)
class Owner:
    scope: int
    name: str = ""  # empty for the sender themselves
    since: float = 0  # a guest reads only what was added after they came

    @property
    def whose(self) -> str:
        return f"{self.name}'s" if self.name else "your"


@dataclass(frozen=True)
class View:
    actor: Principal
    owners: dict[int, Owner]  # by scope

    def lists(self, db: Connection) -> list[List]:
        """This chat's own come first."""
        here = self.actor.audience.scope
        found = todos.lists_in(db, list(self.owners))
        return sorted(found, key=lambda one: (one.scope != here, not self.is_own(one), one.scope))

    def open_items(self, db: Connection, lists: Sequence[List]) -> list[Todo]:
        return self._readable(todos.open_on(db, [one.id for one in lists]))

    def closed_items(self, db: Connection, lists: Sequence[List]) -> list[Todo]:
        return self._readable(todos.closed_on(db, [one.id for one in lists], MOST_CLOSED))

    def _readable(self, items: list[Todo]) -> list[Todo]:
        return [item for item in items if item.created >= self.owners[item.scope].since]

    def is_own(self, one: List) -> bool:
        return one.scope in self.actor.audience.own

    def title(self, one: List) -> str:
        """As Markdown. It says whose the list is, and also works as its name."""
        return escape_markdown(f"{self.owners[one.scope].whose} {names.title(one.text)}")

    def titles(self, lists: Sequence[List]) -> str:
        return ", ".join(map(self.title, lists))

    def called(self, lists: Sequence[List], name: str) -> list[List]:
        """Those that have this name. A name that says nothing is every list's."""
        owner, rest = self.owner_in(name)
        wanted = names.key(rest)
        if owner:
            lists = [one for one in lists if one.scope == owner.scope]
        elif names.is_private(name) or wanted == names.TO_DO:
            lists = list(filter(self.is_own, lists))
        same = [one for one in lists if not wanted or _key(one) == wanted]
        if same or names.is_mine(name):
            return same
        return [one for one in lists if self._is_with_its_owner(one, wanted)]

    def resembling(self, lists: Sequence[List], name: str) -> list[List]:
        """Those of whose name this is a part or a misspelling."""
        owner, rest = self.owner_in(name)
        wanted = names.key(rest)

        def resembles(one: List) -> bool:
            spellings = (" ".join(sorted(words)) for words in (wanted, _key(one)))
            is_misspelt = difflib.SequenceMatcher(None, *spellings).ratio() > 0.85
            same_numbers = not any(word.isdigit() or len(word) < 3 for word in wanted ^ _key(one))
            return wanted < _key(one) or (is_misspelt and same_numbers)

        if owner or names.is_private(name):
            lists = [one for one in lists if (one.scope == owner.scope if owner else self.is_own(one))]
        return [] if wanted <= names.TO_DO else list(filter(resembles, lists))

    def find(self, db: Connection, name: str) -> list[List]:
        """The lists that a name may mean. Raises if it is the name of none."""
        lists = self.lists(db)
        found = self.called(lists, name) or self.resembling(lists, name)
        if found or names.key(name) <= names.TO_DO:
            return found
        others = f" There is: {self.titles(lists)}." if lists else ""
        raise ListError(f"There is no list called “{escape_markdown(name)}” here.{others}", lists)

    def target(self, db: Connection, name: str) -> List:
        """The list to add to. One that has yet to be made has no id."""
        lists = self.lists(db)
        owner, rest = self.owner_in(name)
        found = self.called(lists, name)
        if not names.key(rest) and not (owner and len(found) == 1):
            scope = owner.scope if owner else self.actor.audience.scope
            found = [one for one in found if one.scope == scope and not one.text]
        if found and (len(found) == 1 or self.is_own(found[0])):
            return found[0]
        found = found or self.resembling(lists, name)
        if len(found) == 1 and self.is_own(found[0]):  # no guess sends words to other people
            return found[0]
        if found:
            raise self.unclear(found)
        return List(scope=owner.scope if owner else self.actor.audience.scope, text=names.tidy(rest))

    def unclear(self, candidates: Sequence[List]) -> ListError:
        return ListError(
            f"Nothing was changed. Which list do you mean: {self.titles(candidates)}?", candidates
        )

    def owner_in(self, name: str) -> tuple[Owner | None, str]:
        """The owner that a name such as "Family's shopping" starts with, and the rest."""
        for mark in _OWNER_FIRST.finditer(name):
            for owner in self.owners.values():
                if owner.name and names.key(owner.name) == names.key(name[: mark.start()]):
                    return owner, name[mark.end() :].strip()
        return None, name

    def _is_with_its_owner(self, one: List, wanted: names.Key) -> bool:
        """As in "family shopping", or just "family" for that room's to-do list."""
        owner = names.key(self.owners[one.scope].name)
        if not owner:
            return False
        rest = wanted - _key(one)
        return (_key(one) < wanted and rest <= owner | _ANY_SHARED) or (not one.text and wanted == owner)


def own_view(actor: Principal) -> View:
    name = actor.room.name or "this room" if actor.room else ""
    return View(actor, {scope: Owner(scope, name, actor.audience.since) for scope in actor.audience.own})


def _key(one: List) -> names.Key:
    return names.key(one.text) or names.TO_DO
