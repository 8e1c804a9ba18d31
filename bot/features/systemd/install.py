"""Tells systemd that Mynah is ready, and pings its watchdog."""

import asyncio
import os
import socket

from bot.app import App
from bot.services import Runs, Service


async def feed_watchdog(app: App, address: str, microseconds: int) -> None:
    """A ping shows that the event loop and the database's writer both work."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.setblocking(False)
        systemd.connect("\0" + address[1:] if address.startswith("@") else address)
        systemd.send(b"READY=1")
        while microseconds:
            await app.store.write(lambda db: None)
            systemd.send(b"WATCHDOG=1")
            await asyncio.sleep(microseconds / 4e6)


def install(app: App) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        interval = int(os.environ.get("WATCHDOG_USEC") or 0)
        app.services.append(Service(lambda: feed_watchdog(app, address, interval), Runs.ON_EVERY_NODE))
