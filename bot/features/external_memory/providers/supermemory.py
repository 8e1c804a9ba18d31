"""Supermemory: a bank is a namespace."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import httpx
from supermemory import AsyncSupermemory
from supermemory.errors import NotFoundError

from agent.models.types import Spender
from bot.features.external_memory.providers import RECALLED, NotErased, Provider, joined
from memory.knowledge.banks import Bank, Said


class Memory(Provider):
    @cached_property
    def _http(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(timeout=60)

    @cached_property
    def _client(self) -> AsyncSupermemory:
        url, key = self.config.url or None, self.config.api_key or "none"
        return AsyncSupermemory(base_url=url, api_key=key, httpx_client=self._http)

    async def recall(self, bank: Bank, query: str) -> list[str]:
        try:
            found = await self._client.search(bank.name, query=query, limit=RECALLED)
        except NotFoundError:
            return []
        return [result.memory or result.chunk or "" for result in found.results]

    async def sync(self, bank: Bank, said: Sequence[Said], spender: Spender) -> None:
        await self._client.add(bank.name, content=joined(said), id=f"{bank.name}-{said[0].id}")

    async def erase(self, bank: Bank) -> None:
        with suppress(NotFoundError):
            if (await self._client.namespaces.delete(bank.name)).status != "deleted":
                raise NotErased("it has only queued the deletion")

    async def close(self) -> None:
        await self._http.aclose()
