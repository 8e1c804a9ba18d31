from functools import partial

from bot.app import App
from bot.features.batches.turns import BATCH, answer


def install(app: App) -> None:
    app.handlers.add(BATCH, partial(answer, app))
