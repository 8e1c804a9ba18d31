"""Honcho: a bank is a workspace with one peer, since a peer cannot be deleted and a workspace can."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from honcho import Honcho, NotFoundError, Peer, Session

from agent.models.types import Spender
from bot.features.external_memory.providers import MAX_RESULTS, Provider
from memory.knowledge.banks import Bank, BankMessage


@dataclass
class Memory(Provider):
    _clients: dict[str, Honcho] = field(default_factory=dict)

    async def recall(self, bank: Bank, query: str) -> list[str]:
        peer = Peer("user", self._client(bank))
        try:
            known = await peer.aio.representation(search_query=query, max_conclusions=MAX_RESULTS)
        except NotFoundError:
            return []
        return [line for line in known.splitlines() if not line.startswith("#")]

    async def sync(self, bank: Bank, messages: Sequence[BankMessage], spender: Spender) -> None:
        client = self._client(bank)
        peer = await client.aio.peer("user")
        session = await client.aio.session(f"session-{messages[0].session}", peers=peer)
        await session.aio.add_messages([peer.message(message.text) for message in messages])

    async def erase(self, bank: Bank) -> None:
        client = self._client(bank)
        with suppress(NotFoundError):  # it refuses to delete a workspace that has sessions
            for name in [session.id async for session in await client.aio.sessions()]:
                await Session(name, client).aio.delete()
        with suppress(NotFoundError):
            await client.aio.delete_workspace(bank.name)
        # It deletes in the background.
        while bank.name in [name async for name in await client.aio.workspaces({"id": bank.name})]:
            await asyncio.sleep(1)
        del self._clients[bank.name]

    def _client(self, bank: Bank) -> Honcho:
        if bank.name not in self._clients:
            self._clients[bank.name] = Honcho(
                api_key=self.config.api_key or None, base_url=self.config.url or None, workspace_id=bank.name
            )
        return self._clients[bank.name]
