"""The tools of the configured MCP servers, found on demand."""

from bot.app import App
from bot.features.connections.service import Connections
from bot.features.mcp.config import McpConfig
from bot.services import Runs, Service

AFTER = ("connections",)


def install(app: App) -> None:
    if not (sections := app.settings("mcp", dict[str, McpConfig])):
        return
    from bot.features.mcp.personal import McpConnector
    from bot.features.mcp.servers import Servers

    servers = Servers(app, sections)
    for name, config in sections.items():
        if config.url or config.personal:
            app.get(Connections).add(McpConnector(app, name, config))
    app.agent.toolbox.add_source(servers.tools, [f"mcp_{name}_*" for name in sections], servers.faults)
    app.services.append(Service(servers.close_idle, Runs.ON_EVERY_NODE, every=60))
    app.events.erase.listen(servers.forget)
    app.events.close.listen(servers.close)
