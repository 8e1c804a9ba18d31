from bot.app import App
from bot.features.messaging.tools import clarify, send_file, send_message


def install(app: App) -> None:
    app.agent.toolbox.add(clarify, send_message, send_file)
