"""What an operation on lists is given, by a command or a tool, and what it gives back."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from sqlalchemy import Connection

from bot.access import Principal
from bot.app import App
from memory.lazy import lazy_imports
from memory.provenance import Source
from memory.work.todos import List, Todo

with lazy_imports():
    from bot.features.lists import names
    from bot.gateway import egress


class Share(Protocol):
    def __call__(self, text: str, *, scope: int, typed: bool) -> Awaitable[None]:
        """Returns if the text may go to that scope. Unless the sender typed it, they are shown it first."""


@dataclass(frozen=True)
class Request:
    app: App
    actor: Principal
    address: str
    said: str  # the sender's message; empty in a job
    share: Share
    sources: Sequence[Source] = ()  # that message, where it is stored
    by_model: bool = False
    tainted: bool = False  # text from outside may be behind it

    def typed(self, text: str) -> bool:
        return not self.by_model or egress.find_typed(text, self.said) is not None

    def named(self, list_name: str) -> bool:
        return bool(list_name) and names.key(list_name) <= names.key(self.said)

    def is_outside(self, typed: bool) -> bool:
        return not self.actor.person.is_at_least("member") or (self.tainted and not (typed and self.by_model))


@dataclass(frozen=True)
class Outcome:
    text: str  # Markdown
    shown: Sequence[List | Todo] = ()
    buttons: Sequence[tuple[str, str]] = ()

    @property
    def sources(self) -> list[Source]:
        return [row.source for row in self.shown]


# An operation first asks the platform, and perhaps the sender. It returns the rest, for one transaction.
Step = Callable[[Connection], Outcome]
