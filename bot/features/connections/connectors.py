"""What a kind of connection is made of. A feature or plugin adds its own to `app.get(Connections)`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from memory.errors import Refusal


class LoginRefused(Refusal):
    """The service does not take the secret, and only its owner can put that right."""


class Unreachable(Refusal):
    """The service is away for now."""


class Login(Struct, frozen=True):
    user: str
    secret: str
    is_token: bool = False  # an OAuth access token, and no password


@dataclass
class Draft:
    """A connection that has yet to be tried."""

    owner: int = 0
    name: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    secret: str = field(default="", repr=False)
    sign_in: str = field(default="", repr=False)  # the state of a sign-in that awaits its pasted-back address


class Connector(ABC):
    kind: str  # stored with each connection, and the word after `/connect`
    aliases: tuple[str, ...] = ()  # other words for it
    cue: str = ""  # a pattern for the messages that may need it. Until it is connected, they get `note`
    note: str = ""
    lendable: bool = True

    def claims(self, word: str) -> bool:
        """Whether `/connect WORD`, with no kind, means this one."""
        return False

    def on_loan(self) -> str:
        """What its owner should know of a loan."""
        return ""

    @abstractmethod
    def usage(self) -> str:
        """A line of help, as Markdown."""

    @abstractmethod
    def parse(self, words: str) -> Draft:
        """What follows the kind. Its errors must not repeat the words, which may hold a secret."""

    @abstractmethod
    async def ask(self, draft: Draft) -> str:
        """For a draft that has no secret: what its owner is to do, as Markdown. It may set `sign_in`."""

    @abstractmethod
    async def verify(self, draft: Draft) -> str:
        """Try it, complete it, and say in Markdown what can be done with it."""
