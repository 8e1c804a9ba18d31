"""Clears away the records of finished work, once an hour."""

import asyncio
import time

from bot.app import App
from memory import housekeeping

EVERY = 3600
BETWEEN_BATCHES = 0.2


def install(app: App) -> None:
    async def keep_house() -> None:
        while True:
            removed = await app.store.write(housekeeping.prune, time.time())
            await asyncio.sleep(BETWEEN_BATCHES if removed else EVERY)

    app.chores.append(keep_house)
