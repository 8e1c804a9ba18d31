"""Work that runs beside the turns, for as long as the process does or at intervals."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from bot.tasks import keep_running

Work = Callable[[], Awaitable[object]]
START_DELAY = 1.5  # seconds; messages that waited for the start are answered first


class Runs(Enum):
    ON_THE_SERVER = auto()  # under `mynah serve`; in a cluster, on one node
    ALSO_IN_CHAT = auto()  # likewise, and under `mynah chat`
    ON_EVERY_NODE = auto()  # under each `mynah serve` and `mynah worker`


@dataclass(frozen=True)
class Service:
    """For `app.services`, where a plain function stands for `Service(function)`."""

    work: Work
    runs: Runs = Runs.ON_THE_SERVER
    every: float | None = None  # seconds from the end of one run to the next; by default it runs once
    delay: float | None = None  # in place of `START_DELAY`

    async def __call__(self) -> None:
        await self.work()
        while self.every is not None:
            await asyncio.sleep(self.every)
            await self.work()


def running(services: Iterable[Work], *places: Runs) -> list[Work]:
    return [service for service in services if getattr(service, "runs", Runs.ON_THE_SERVER) in places]


async def supervise(service: Work) -> None:
    """A service that fails is started again."""
    delay = getattr(service, "delay", None)
    await asyncio.sleep(START_DELAY if delay is None else delay)
    work = getattr(service, "work", service)
    await keep_running(getattr(getattr(work, "func", work), "__qualname__", "a service"), service)
