"""Hints that something was stored, passed on after the commit. They may be lost; the rows are not."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from sqlalchemy import Connection


def announce(db: Connection, topic: str, *details: str) -> None:
    db.info.setdefault("signals", {})[topic, details] = None


class Listeners:
    def __init__(self) -> None:
        self._by_topic: dict[str, list[tuple[asyncio.AbstractEventLoop, Callable[..., object]]]]
        self._by_topic = defaultdict(list)

    def listen(self, topic: str, callback: Callable[..., object]) -> None:
        """`callback` gets the details, on the event loop that is running now."""
        self._by_topic[topic].append((asyncio.get_running_loop(), callback))

    def relay(self, db: Connection) -> None:
        for topic, details in db.info.pop("signals", ()):
            self.emit(topic, details)

    def emit(self, topic: str, details: Sequence[str]) -> None:
        for loop, callback in self._by_topic.get(topic, ()):
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(callback, *details)
