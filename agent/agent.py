"""The parts that every turn is run with. Features and plugins add to them."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Protocol

from msgspec import Struct

from agent.config import AgentConfig
from agent.context import TurnContext
from agent.hooks import Hooks
from agent.models.types import Capabilities, ModelEvent, Request
from agent.tools.base import Tool
from agent.tools.toolbox import Toolbox
from memory.provenance import Source
from memory.sessions import Epoch, Session
from memory.transcripts import Entry


class Stability(IntEnum):
    """A prompt section's sort key. The more widely shared come first, to lengthen the cached prefix."""

    PER_HOME = 15
    PER_CHAT = 20
    CHANGING = 90


class Notes(Struct, frozen=True):
    """What was recalled for one message."""

    text: str
    sources: Sequence[Source] = ()  # the stored things that it was made from
    untrusted: bool = False  # it comes from outside


class Compactable(Protocol):
    """What a compactor needs of a `Conversation`."""

    context: TurnContext
    session: Session
    epoch: Epoch
    tools: list[Tool]
    capabilities: Capabilities

    @property
    def history(self) -> list[Entry]: ...

    @property
    def system(self) -> str: ...

    async def settled(self) -> None: ...


class Compactor(Protocol):
    async def fit(self, conversation: Compactable, overflowed: bool) -> bool:
        """Called before each model call, and again after one that overflowed the window.

        Return true after storing a new summary with `sessions.set_summary`; it is then read back.
        """


@dataclass(kw_only=True)
class Agent:
    config: AgentConfig
    toolbox: Toolbox
    redact: Callable[[str], str]
    hooks: Hooks = field(default_factory=Hooks)
    # Each gives a part of the system prompt, once an epoch. They are sorted by their numbers, then as added.
    prompt_sections: list[tuple[int, Callable[[TurnContext], Awaitable[str]]]] = field(default_factory=list)
    # By heading. These follow, and are made for each turn: only the heading is stored with the epoch.
    unstored_sections: dict[str, Callable[[TurnContext], Awaitable[str]]] = field(default_factory=dict)
    # These end the prompt of each turn for which they are not empty. No file, note or hook comes after them.
    closing_sections: list[Callable[[TurnContext], Awaitable[str]]] = field(default_factory=list)
    # Each is given a new message's text, and may answer with notes that travel with it.
    recallers: list[Callable[[TurnContext, str], Awaitable[Notes | None]]] = field(default_factory=list)
    compactor: Compactor | None = None
    # By a model's name. Each answers people's messages in place of an ordinary call to that model.
    drivers: dict[str, Callable[[TurnContext, Request], AsyncGenerator[ModelEvent]]] = field(
        default_factory=dict
    )
