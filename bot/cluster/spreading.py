"""`/reload`, `/stop` and erasure also concern what each of the other nodes keeps in memory."""

import secrets
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from bot.app import App
from memory import signals


def spread_callbacks(app: App) -> None:
    _spread(app, "reloaded", app.events.reload.listeners)
    _spread(app, "stopped", app.events.stop.listeners)
    _spread(app, "erased", app.events.erase.listeners)


def _spread(app: App, topic: str, callbacks: list[Any]) -> None:
    """Whenever these callbacks are called here, they are then called on every other node."""
    own: list[Callable[..., Awaitable[object]]] = callbacks[:]
    me = secrets.token_hex(4)

    async def tell(*arguments: object) -> int:
        await app.store.write(signals.announce, topic, me, msgspec.json.encode(arguments).decode())
        return 0

    async def follow(sender: str, arguments: str) -> None:
        for callback in own if sender != me else ():
            await callback(*msgspec.json.decode(arguments))

    callbacks.append(tell)
    app.store.signals.listen(topic, lambda *details: app.tasks.spawn(follow(*details)))
