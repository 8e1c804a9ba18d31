"""Supermemory: a bank is a namespace."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import httpx
from supermemory import AsyncSupermemory
from supermemory.errors import NotFoundError

from agent.models.types import Spender
from bot.features.external_memory.providers import MAX_RESULTS, Provider, ProviderError, joined
from memory.knowledge.banks import Bank, BankMessage


class Memory(Provider):
    @cached_property
    def _http(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(timeout=60)

    @cached_property
    def _client(self) -> AsyncSupermemory:
        key = self.config.api_key or "none"
        return AsyncSupermemory(base_url=self.config.url or None, api_key=key, httpx_client=self._http)

    async def recall(self, bank: Bank, query: str) -> list[str]:
        try:
            found = await self._client.search(bank.name, query=query, limit=MAX_RESULTS)
        except NotFoundError:
            return []
        return [result.memory or result.chunk or "" for result in found.results]

    async def sync(self, bank: Bank, messages: Sequence[BankMessage], spender: Spender) -> None:
        await self._client.add(bank.name, content=joined(messages), id=f"{bank.name}-{messages[0].id}")

    async def erase(self, bank: Bank) -> None:
        with suppress(NotFoundError):
            if (await self._client.namespaces.delete(bank.name)).status != "deleted":
                raise ProviderError("it has only queued the deletion")

    async def close(self) -> None:
        await self._http.aclose()
