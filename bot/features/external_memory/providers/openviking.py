"""OpenViking in its trusted mode: a bank is an account with one user."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from openviking_sdk import AsyncHTTPClient
from openviking_sdk.errors import AlreadyExistsError

from agent.models.types import Spender
from bot.features.external_memory.providers import MAX_RESULTS, Provider
from memory.knowledge.banks import Bank, BankMessage

SESSION = "chat"


@dataclass
class Memory(Provider):
    _clients: dict[str | None, AsyncHTTPClient] = field(default_factory=dict)

    async def recall(self, bank: Bank, query: str) -> list[str]:
        found = await (await self._client(bank.name)).find(query, limit=MAX_RESULTS)
        return [memory["abstract"] for memory in found.get("memories", ())]

    async def sync(self, bank: Bank, messages: Sequence[BankMessage], spender: Spender) -> None:
        client = await self._client(bank.name)
        await client.batch_add_messages(SESSION, [{"role": "user", "content": m.text} for m in messages])

    async def end_session(self, bank: Bank) -> None:
        await (await self._client(bank.name)).commit_session(SESSION)

    async def erase(self, bank: Bank) -> None:
        root = await self._client(None)
        # It keeps data for accounts that it has not registered, but deletes only registered ones.
        with suppress(AlreadyExistsError):
            await root.admin_create_account(bank.name, "user")
        await root.admin_delete_account(bank.name)
        while await root.admin_list_accounts(name=bank.name):  # listed until its data is gone
            await asyncio.sleep(0.5)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()

    async def _client(self, account: str | None) -> AsyncHTTPClient:
        if account not in self._clients:
            url = self.config.url or "http://127.0.0.1:1933"
            client = AsyncHTTPClient(
                url, self.config.api_key or None, account=account, user=account and "user"
            )
            await client.initialize()
            self._clients[account] = client
        return self._clients[account]
