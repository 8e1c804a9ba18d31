"""Which connection to each server a turn gets: the sender's own, one lent to the room, or the shared one."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence

from agent.context import TurnContext
from agent.tools.base import Tool
from bot.app import App
from bot.features.connections.service import Connections
from bot.features.mcp.config import McpConfig
from bot.features.mcp.personal import PersonalServer, kind_of
from bot.features.mcp.server import Server
from bot.gateway.chat import actor_of

IDLE_SECONDS = 900  # after which a person's own connection, and its process, is ended
NOT_CONNECTED = (
    "The MCP server {name} needs the user's own account. Tell them to send `/connect {name}` in their direct "
    "chat. A group can use it only if it is lent to it, with /connections."
)


class Servers:
    def __init__(self, app: App, sections: Mapping[str, McpConfig]) -> None:
        self._app = app
        self._sections = sections
        self._shared = {
            name: Server(name, one, app.home) for name, one in sections.items() if not one.personal
        }
        self._personal: dict[tuple[int, float], PersonalServer] = {}  # a renewal makes a new one

    async def tools(self, context: TurnContext) -> list[Tool]:
        servers = [await self._server(context, name) for name in self._granted(context)]
        listed = await asyncio.gather(*(server.tools() for server in servers if server))
        return [tool for tools in listed for tool in tools]

    def faults(self, context: TurnContext) -> list[str]:
        """As `tools` has just found them."""
        faults = []
        for name in self._granted(context):
            own = (one for one in context.connections if one.kind == kind_of(name))
            started = filter(None, (self._personal.get((one.id, one.created)) for one in own))
            server = next(started, None) or self._shared.get(name)
            faults.append(server.fault if server else NOT_CONNECTED.format(name=name))
        return list(filter(None, faults))

    async def close(self) -> None:
        await self._close_personal(lambda _: True)
        for server in self._shared.values():
            await server.close()

    async def close_idle(self) -> None:
        await self._close_personal(lambda server: server.last_used < time.monotonic() - IDLE_SECONDS)

    async def forget(self, scopes: Sequence[int]) -> None:
        await self._close_personal(lambda server: server.account.scope in scopes)

    def _granted(self, context: TurnContext) -> list[str]:
        return [name for name, one in self._sections.items() if context.person.is_at_least(one.least_role)]

    async def _server(self, context: TurnContext, name: str) -> Server | None:
        if not context.has_connection(kind_of(name)):
            return self._shared.get(name)
        usable = await self._app.get(Connections).usable(await actor_of(context), kind_of(name))
        if not (account := max(usable, key=lambda one: one.scope in context.person.scopes, default=None)):
            return self._shared.get(name)
        new = PersonalServer(name, self._sections[name], self._app, account)
        server = self._personal.setdefault((account.id, account.created), new)
        server.account, server.last_used = account, max(server.last_used, new.last_used)
        return server

    async def _close_personal(self, goes: Callable[[PersonalServer], bool]) -> None:
        for server in [self._personal.pop(key) for key, one in list(self._personal.items()) if goes(one)]:
            await server.close()
