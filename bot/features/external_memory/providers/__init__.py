"""What an external memory must do. Each module here has one, as `Memory`, named after the provider."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.models.types import Spender
from bot.app import App
from bot.features.external_memory.config import ExternalMemoryConfig
from memory.knowledge.banks import Bank, BankMessage

MAX_RESULTS = 5  # from each bank


class ProviderError(Exception):
    """Its text holds nobody's words, so it may be stored and shown."""


@dataclass
class Provider(ABC):
    config: ExternalMemoryConfig
    app: App

    @abstractmethod
    async def recall(self, bank: Bank, query: str) -> list[str]:
        """The bank's memories that bear on `query`, best first."""

    @abstractmethod
    async def sync(self, bank: Bank, messages: Sequence[BankMessage], spender: Spender) -> None:
        """Add messages of one session. After a crash the same ones can come again."""

    async def end_session(self, bank: Bank) -> None:  # noqa: B027
        """The conversation has ended or paused."""

    @abstractmethod
    async def erase(self, bank: Bank) -> None:
        """Return only once the bank is gone, or if there never was one."""

    async def close(self) -> None:  # noqa: B027
        pass

    def folder(self, bank: Bank) -> Path:
        """For a provider that keeps files here. Export and erasure cover it."""
        return self.app.home / "files" / str(bank.scope) / str(bank.author) / bank.name


def joined(messages: Sequence[BankMessage]) -> str:
    return "\n\n".join(f"The user said: {message.text}" for message in messages)
