"""Finishes a scrub that was cut short or put off: after a start, and once an hour."""

import asyncio

from bot.app import App

EVERY = 3600


def install(app: App) -> None:
    async def resume_scrubs() -> None:
        while True:
            await app.store.resume_scrub()
            await asyncio.sleep(EVERY)

    app.chores.append(resume_scrubs)
