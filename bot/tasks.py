"""Small tools for work that runs in the background."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import suppress
from typing import Any

from memory.inbox import Superseded

log = logging.getLogger(__name__)


def back_off(first: float, longest: float) -> Iterator[float]:
    while True:
        yield first
        first = min(2 * first, longest)


async def at_most(seconds: float | None, waiting: Awaitable[object]) -> None:
    """Running out of time is no error."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await waiting


async def keep_running(name: str, work: Callable[[], Awaitable[object]]) -> None:
    """Run `work` until it returns, starting it again whenever it fails."""
    for pause in back_off(1, 60):
        try:
            await work()
            return
        except Superseded as error:
            log.warning("%s was cut short: %s", name, error)
            pause = 1
        except Exception:
            log.exception("%s failed; trying again in %g s", name, pause)
        await asyncio.sleep(pause)


class Tasks:
    """Keeps tasks alive, logs their failures, and ends them together."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def wait(self, seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)

    async def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("a background task failed", exc_info=error)


class Workers(Tasks):
    """At most one task for each key. One that is woken while it runs goes round once more."""

    def __init__(self, work: Callable[[str], Awaitable[object]], on_idle: Callable[[], None]) -> None:
        super().__init__()
        self._work = work
        self._on_idle = on_idle
        self._woken: dict[str, bool] = {}
        self.closed = False

    def __contains__(self, key: str) -> bool:
        return key in self._woken

    async def cancel(self) -> None:
        await super().cancel()
        if not self._tasks:
            self._woken.clear()  # a task that had not begun could not take its key out

    def wake(self, key: str) -> None:
        if not self.closed:
            if key not in self._woken:
                self.spawn(self._run(key))
            self._woken[key] = True

    async def _run(self, key: str) -> None:
        try:
            while self._woken[key] and not self.closed:
                self._woken[key] = False
                await keep_running(f"the work for {key}", lambda: self._work(key))
        finally:
            del self._woken[key]
            self._on_idle()


class Activity:
    """A condition variable, which is notified when a turn or a delivery ends or pauses."""

    def __init__(self) -> None:
        self._changed = asyncio.Event()

    def pulse(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._changed.wait()
