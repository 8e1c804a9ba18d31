"""RetainDB Local, through its HTTP API: a bank is a project."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote

import httpx

from agent.models.types import Spender
from bot.features.external_memory.providers import MAX_RESULTS, Provider, ProviderError
from memory.knowledge.banks import Bank, BankMessage


class Memory(Provider):
    @cached_property
    def _http(self) -> httpx.AsyncClient:
        headers = {"Authorization": f"Bearer {self.config.api_key}"} if self.config.api_key else {}
        return httpx.AsyncClient(base_url=self.config.url or "http://127.0.0.1:3111", headers=headers)

    async def recall(self, bank: Bank, query: str) -> list[str]:
        found = await self._call("POST", "/search", json=_key(bank) | {"query": query, "top_k": MAX_RESULTS})
        return [result["memory"]["content"] for result in found["results"]]

    async def sync(self, bank: Bank, messages: Sequence[BankMessage], spender: Spender) -> None:
        for message in messages:
            await self._call("POST", "", json=_key(bank) | {"content": message.text})

    async def erase(self, bank: Bank) -> None:
        while found := (await self._call("GET", "/profile/user", params={"project": bank.name}))["memories"]:
            for memory in found:
                await self._call("DELETE", f"/{quote(memory['id'])}")
        raise ProviderError("RetainDB has hidden it, but keeps the text of what it deletes")

    async def close(self) -> None:
        await self._http.aclose()

    async def _call(self, method: str, path: str, **options: Any) -> Any:
        response = await self._http.request(method, f"/v1/memory{path}", timeout=60, **options)
        return response.raise_for_status().json()


def _key(bank: Bank) -> dict[str, Any]:
    return {"project": bank.name, "user_id": "user"}
