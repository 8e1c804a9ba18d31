from bot.app import App
from bot.features.media.attachments import Attachments
from bot.features.media.config import MediaConfig
from bot.features.media.tools import vision_analyze


def install(app: App) -> None:
    app.events.message.listen(Attachments(app, app.settings("media", MediaConfig)).read)
    app.agent.toolbox.add(vision_analyze)
