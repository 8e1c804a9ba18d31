from bot.app import App
from bot.features.delegation.service import delegation_tool


def install(app: App) -> None:
    app.agent.toolbox.add(delegation_tool(app.agent))
