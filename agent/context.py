"""What a tool or a hook knows of the turn that it runs in."""

import asyncio
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Protocol, TypeVar

from sqlalchemy import Connection

from agent import trust
from agent.models.types import Spender
from memory import inbox
from memory.chats.questions import Question
from memory.identity.connections import PersonalConnection
from memory.inbox import Turn
from memory.people import Person
from memory.scopes import Audience
from memory.sessions import Epoch, Summary
from memory.store import Store
from memory.transcripts import Entry

if TYPE_CHECKING:
    from agent.models.router import Models

P = ParamSpec("P")
T = TypeVar("T")


class Chat(Protocol):
    """The people at the other end of a turn."""

    async def sender(self) -> Person:
        """Whose turn it is, with the rights that they have now."""

    async def ask(self, question: Question) -> str | None:
        """Wait for the answer, or `None` if none comes in time."""

    async def send(self, text: str = "", *, file: Path | None = None, to: str = "", call: str = "") -> str:
        """Queue a message for this chat or, once the sender agrees, for the person or room named by `to`.

        Returns the others' names. `call` is an idempotency key: a repeated call sends nothing more.
        """

    async def share(self, text: str, *, scope: int, tool: str, call: str, typed: bool) -> None:
        """Return if `text` may be stored in another scope. Unless the sender `typed` it, they are asked.

        Its first line is that question, in plain text.
        """

    async def steering(self) -> list[tuple[Turn, Entry]]:
        """What the sender has written since the turn began, if that is to reach the model now."""

    async def searchable(self) -> Audience:
        """The turn's audience, plus, in a direct chat, the rooms that the person is in now."""


@dataclass(kw_only=True)
class TurnContext:
    store: Store
    models: "Models"
    chat: Chat
    turn: Turn
    person: Person  # the sender, read again before each tool call
    audience: Audience
    spender: Spender
    session: int
    home: Path
    direct: bool = True
    scheduled: bool = False  # a job started this turn, not a person
    delegated: bool = False  # a sub-agent is running
    opened_by_model: bool = False  # a model wrote the opening message, so no person vouches for it
    agent: str = ""  # the resident agent or the worker that is running, if it is not Mynah itself
    callers: tuple[str, ...] = ()  # those who handed this work on, first to last
    skills: tuple[str, ...] = ()  # those that its prompt holds in full
    model: str = ""  # empty for the configured one
    has_tools: bool = True  # a model without them gets a short prompt
    small_model: bool = False  # it gets only the everyday tools
    window: int = 0  # if set, it is shown only so many of the last messages, and no earlier notes
    only_tools: tuple[str, ...] | None = None  # set when the run is limited to these
    call: str = ""  # the running tool call's key, which is the same after a restart
    granted: frozenset[str] = frozenset()  # the approvals that hold for that call, if it needed one
    history: list[Entry] = field(default_factory=list)  # the messages that the model sees
    admin_tools: set[str] = field(default_factory=set)  # those that the turn has called, sub-agents included
    transcript: int = 0  # the session that stores its steps, which background work has of its own
    background: list[Turn] = field(default_factory=list)  # the chat's long work, as this turn began
    connections: Sequence[PersonalConnection] = ()  # those in its reach, as the turn began
    epoch: Epoch | None = None  # set once the prompt is settled
    summary: Summary | None = None  # of the messages that have left `history`

    def step(
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Write on the turn's behalf; raises `Superseded` if this attempt is no longer the current one."""
        return self.store.write(inbox.step, self.turn, function, *args, **kwargs)

    @property
    def pinned(self) -> str | None:
        """What this call gave to `pin` before a restart."""
        return (self.turn.pinned or {}).get(self.call)

    async def pin(self, choice: str) -> None:
        """For a resumable tool, which could choose otherwise once its change outside has been made."""
        self.turn.pinned = (self.turn.pinned or {}) | {self.call: choice}
        await self.store.write(inbox.change, self.turn, pinned=self.turn.pinned)

    def has_connection(self, kind: str) -> bool:
        return any(connection.kind == kind for connection in self.connections)

    @property
    def request(self) -> Entry | None:
        """What the sender last wrote in this turn; `None` where a job or a model wrote the message."""
        if self.scheduled or self.opened_by_model:
            return None
        own = (e for e in reversed(self.history) if e.role == "user" and e.turn == self.turn.id)
        return next(own, None)

    def allows(self, tool: str) -> bool:
        return self.only_tools is None or any(fnmatchcase(tool, pattern) for pattern in self.only_tools)

    def view(self) -> tuple[list[Entry], Summary | None]:
        """The session as the model is shown it in this turn. A direct chat hides nothing from its owner."""
        role = "admin" if self.direct else self.person.role
        entries = trust.visible(self.history, self.turn, self.epoch, role, self.audience.since)
        return entries, self.summary if role not in (None, "guest") else None

    @property
    def tainted(self) -> bool:
        """Whether the prompt holds text from outside, which may be steering it."""
        return trust.is_tainted(*self.view(), self.epoch)

    @property
    def workspace(self) -> Path:
        """The scope's folder; it may not exist yet. A sealed run has one that the scope cannot write to."""
        if self.audience.sealed:
            return self.files / f"workspace-{self._sealed_name}"
        return self.home / "workspaces" / str(self.audience.scope)

    @property
    def files(self) -> Path:
        """For this sender's files in this scope that tools must not change, such as attachments."""
        folder = self.home / "files" / str(self.audience.scope) / str(self.turn.author)
        return folder / self._sealed_name if self.audience.sealed else folder

    @property
    def _sealed_name(self) -> str:
        """The same for all runs of one job."""
        return f"sealed-{zlib.crc32(self.turn.lane.encode()):08x}"
