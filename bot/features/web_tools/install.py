from agent.web.config import WebConfig
from bot.app import App
from bot.features.web_tools.tools import Web


def install(app: App) -> None:
    web = Web(app.settings("web", WebConfig))
    app.agent.toolbox.add(*web.tools())
    app.events.close.listen(web.reader.close)
