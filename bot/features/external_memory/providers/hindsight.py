"""Hindsight: a bank is one of its banks."""

from collections.abc import Sequence
from functools import cached_property

from hindsight_client import Hindsight
from hindsight_client_api.exceptions import NotFoundException

from agent.models.types import Spender
from bot.features.external_memory.providers import MAX_RESULTS, Provider, joined
from memory.knowledge.banks import Bank, BankMessage


class Memory(Provider):
    @cached_property
    def _client(self) -> Hindsight:
        return Hindsight(self.config.url or "http://127.0.0.1:8888", self.config.api_key or None)

    async def recall(self, bank: Bank, query: str) -> list[str]:
        try:
            found = await self._client.arecall(bank.name, query, budget="low", max_tokens=1000)
        except NotFoundException:
            return []
        return [result.text for result in found.results[:MAX_RESULTS]]

    async def sync(self, bank: Bank, messages: Sequence[BankMessage], spender: Spender) -> None:
        await self._client.aretain(bank.name, joined(messages), document_id=f"message-{messages[0].id}")

    async def erase(self, bank: Bank) -> None:
        await self._client.adelete_bank(bank.name)

    async def close(self) -> None:
        await self._client.aclose()  # type: ignore[no-untyped-call]
