from functools import partial

from bot.app import App
from bot.features.hub.config import HubConfig
from i18n import tr_noop


def install(app: App) -> None:
    config = app.settings("hub", HubConfig)
    if not (config.secret or config.url):
        return
    from bot.features.hub import commands, server, service, tools  # they load aiohttp, which is slow

    hub = service.Hub(app)
    app.agent.toolbox.add(tools.search_tool(hub))
    app.commands.add(
        "hub", tr_noop("Publish to the hub"), partial(commands.run, hub), usage=commands.USAGE, role="admin"
    )
    if config.secret:
        app.services.append(partial(server.serve, app.store, config))
