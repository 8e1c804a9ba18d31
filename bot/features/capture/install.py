from functools import partial

from bot.app import App
from bot.features.capture import service
from bot.services import Runs, Service


def install(app: App) -> None:
    app.handlers[service.KIND] = partial(service.review, app)
    if app.memory_config.capture:
        app.services.append(
            Service(partial(service.queue_reviews, app), Runs.ALSO_IN_CHAT, service.POLL_SECONDS)
        )
