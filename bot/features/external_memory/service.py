"""The configured provider. Calls to it are tracked, because an erasure must wait for those under way."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from importlib import import_module
from typing import Any

from bot.app import App
from bot.errors import UserError
from bot.features.external_memory.config import ExternalMemoryConfig
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.external_memory import providers
    from bot.features.external_memory.providers import Provider
    from memory.knowledge import banks
    from memory.knowledge.banks import Bank

log = logging.getLogger(__name__)

WRITE_SECONDS = 300
ERASE_SECONDS = 120


class ExternalMemory:
    def __init__(self, app: App, config: ExternalMemoryConfig) -> None:
        self.app = app
        self.config = config
        self.recalls: set[asyncio.Task[Any]] = set()
        self._writes: dict[int, asyncio.Task[str]] = {}  # by bank
        self._provider: Provider | None = None

    async def provider(self) -> Provider:
        if not self._provider:
            name = f"bot.features.external_memory.providers.{self.config.provider}"
            module = await asyncio.to_thread(import_module, name)  # an SDK can take seconds
            self._provider = self._provider or module.Memory(self.config, self.app)
        return self._provider

    async def write(self, bank: Bank, work: "Callable[[Provider], Awaitable[None]]") -> None:
        """Raises `ProviderError`. The work outlives a stopped turn, so that an erasure can wait for it."""

        async def write() -> str:
            try:
                async with asyncio.timeout(WRITE_SECONDS):
                    await work(provider := await self.provider())
                    if not await self.app.store.read(banks.get, bank.id):  # another process erased it
                        await provider.erase(bank)
            except Exception as error:
                return self.failed("sync", error)
            return ""

        self._writes[bank.id] = self.app.tasks.spawn(write())
        if problem := await asyncio.shield(self._writes[bank.id]):
            raise providers.ProviderError(problem)

    async def erase(self, scopes: Sequence[int]) -> None:
        problems = []
        for bank in await self.app.store.read(banks.owned_by, scopes):
            if problem := "" if bank.name in self.config.cleared else await self._erase(bank):
                problems.append(f"{bank.name} at {bank.provider} ({problem})")
            else:
                await self.app.store.write(banks.remove, bank)
        if problems:
            raise UserError(
                f"The erasure is not done, because the external memory still has {', '.join(problems)}. "
                "Try again later, or have the operator delete that there and list it in `cleared` under "
                "`[external_memory]`."
            )

    async def close(self) -> None:
        if self._provider:
            await self._provider.close()

    def failed(self, what: str, error: Exception) -> str:
        """Only the kind of error is logged by default: an SDK's message can quote what was sent."""
        problem = f"{what} failed: {type(error).__name__}"
        details = error if log.isEnabledFor(logging.DEBUG) else None
        log.warning("%s: %s", self.config.provider, problem, exc_info=details)
        return problem

    async def _erase(self, bank: Bank) -> str:
        """Returns why the bank may still exist, or nothing if it is gone."""
        if bank.provider != self.config.provider:
            return "" if bank.is_local else "that provider is switched off"
        try:
            async with asyncio.timeout(ERASE_SECONDS):
                if under_way := [*self.recalls, *filter(None, [self._writes.get(bank.id)])]:
                    await asyncio.wait(under_way)
                await (await self.provider()).erase(bank)
        except providers.ProviderError as error:
            return str(error)
        except Exception as error:
            return self.failed("erasure", error)
        return ""
