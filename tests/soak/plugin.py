"""Installed in the soak's home. It adds a tool with a side effect, and shows what only the process knows.

Both write names and no bytes, so that they go on while the disk is full.
"""

import asyncio
import sys

from adapters.slack import history
from agent.tools.base import tool


def install(app):
    outside = app.home.parent

    @tool("write")
    async def record(context, token: str):
        """Has a side effect."""
        (outside / "effects" / f"{token}-{context.turn.attempt}-{context.call}").touch()
        return "recorded"

    async def show_counts():
        folder = outside / "counts"
        while True:
            next(folder.iterdir()).rename(folder / f"{len(asyncio.all_tasks())}-{sys.getallocatedblocks()}")
            await asyncio.sleep(0.5)

    history.SECONDS_PER_CHAT = 0
    app.agent.toolbox.add(record)
    app.services.append(show_counts)
