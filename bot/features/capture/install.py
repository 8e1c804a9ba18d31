from functools import partial

from bot.app import App
from bot.features.capture import POLL_SECONDS, queue_before_compaction, queue_reviews
from bot.features.capture.service import CAPTURE, review
from bot.services import Runs, Service


def install(app: App) -> None:
    app.handlers.add(CAPTURE, partial(review, app))
    if app.memory_config.capture:
        app.services.append(Service(partial(queue_reviews, app), Runs.ALSO_IN_CHAT, POLL_SECONDS))
        app.agent.hooks.add("before_compaction", partial(queue_before_compaction, app))
