"""The tools of the configured MCP servers, found on demand."""

import asyncio

from agent.context import TurnContext
from agent.tools.base import Tool
from bot.app import App
from bot.features.mcp.config import McpConfig


def install(app: App) -> None:
    if not (sections := app.settings("mcp", dict[str, McpConfig])):
        return
    from bot.features.mcp.server import Server

    servers = [Server(name, config, app.home) for name, config in sections.items()]

    def granted(context: TurnContext) -> list[Server]:
        return [server for server in servers if context.person.is_at_least(server.config.role)]

    async def granted_tools(context: TurnContext) -> list[Tool]:
        listed = await asyncio.gather(*(server.tools() for server in granted(context)))
        return [tool for tools in listed for tool in tools]

    def faults(context: TurnContext) -> list[str]:
        return [server.fault for server in granted(context) if server.fault]

    app.agent.toolbox.add_source(granted_tools, [f"mcp_{name}_*" for name in sections], faults)
    for server in servers:
        app.events.close.listen(server.close)
