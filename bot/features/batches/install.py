from functools import partial

from bot.app import App
from bot.features.batches import service


def install(app: App) -> None:
    app.handlers.add(service.BATCH, partial(service.answer, app))
