"""How an adapter declares its step in `mynah setup`."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from msgspec import Struct


class Dialogue(Protocol):
    """The operator, and the keys of the channel's section. A key named like a secret goes to `.env`."""

    @property
    def interactive(self) -> bool: ...

    def say(self, text: str) -> None: ...

    def has(self, key: str) -> bool:
        """Whether the section or the environment gives it."""

    def ask(self, key: str, question: str = "", default: str | None = None) -> str:
        """Set the key, and return it. The operator is asked if it is unknown, or the connection test failed.

        Where nobody can be asked, `default` is taken. An empty answer leaves the key out.
        """


class Setup(Struct, frozen=True, kw_only=True):
    guide: str = ""  # where to get the credentials
    manifest: Path | None = None  # a file to print before the guide
    # Asks its own questions, or raises `Misconfigured`. Other required keys are asked for by name.
    ask: Callable[[Dialogue], None] | None = None
    admin_example: str = ""  # a user id, where a stranger cannot send /claim and the admin must be named
    claim_hint: str = ""  # shown below the admin's code, which stands in it as {code}
