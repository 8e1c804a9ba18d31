from functools import partial

from agent.context import TurnContext
from bot.app import App
from bot.features.canvas.tools import CanvasTools
from bot.web import intake, listening
from bot.web.config import DashboardConfig


def _address(app: App, config: DashboardConfig, context: TurnContext) -> str:
    """Without `url`, a link would lead a phone to itself. Only the app's own chat can then open one."""
    if not (config.url or context.turn.address.startswith(f"{intake.WEB}:")):
        return ""
    if context.direct and not intake.may_use_app(context.person):
        return ""
    server = listening.url_of(app.config)
    return server and f"{server}/app/canvas"


def install(app: App) -> None:
    config = app.settings("dashboard", DashboardConfig)
    app.agent.toolbox.add(*CanvasTools(partial(_address, app, config), app.delivery.output).all())
