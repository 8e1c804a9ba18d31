"""`/reload`, `/stop` and erasure also concern what each of the other nodes keeps in memory."""

import secrets
from typing import Any

import msgspec

from bot.app import App
from bot.events import Event
from memory import signals


def broadcast_events(app: App) -> None:
    _broadcast(app, "reloaded", app.events.reload)
    _broadcast(app, "stopped", app.events.stop)
    _broadcast(app, "erased", app.events.erase)


def _broadcast(app: App, topic: str, event: Event[..., Any]) -> None:
    """Whenever the event is emitted here, its listeners then run on every other node too."""
    local = list(event.listeners)
    this_node = secrets.token_hex(4)

    async def publish(*arguments: object) -> int:
        await app.store.write(signals.announce, topic, this_node, msgspec.json.encode(arguments).decode())
        return 0

    async def receive(sender: str, arguments: str) -> None:
        for listener in local if sender != this_node else ():
            await listener(*msgspec.json.decode(arguments))

    event.listen(publish)
    app.store.signals.listen(topic, lambda *details: app.tasks.spawn(receive(*details)))
