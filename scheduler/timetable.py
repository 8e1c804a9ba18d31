"""Wakes when the next job is due. The table is the schedule, so one timer serves any number of jobs."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

from memory.store import Store
from memory.work import jobs
from scheduler.claims import claim_due
from scheduler.clock import rewind
from scheduler.config import JobsConfig

LONGEST_SLEEP = 60  # a timer stands still while the host is suspended, and does not see the clock being set
CLOCK_DRIFT = 5  # seconds


class Timetable:
    def __init__(self, store: Store, config: JobsConfig, clock: Callable[[], float] = time.time) -> None:
        self.store = store
        self.config = config
        self.clock = clock
        self._changed = asyncio.Event()
        self._clock_offset = math.inf  # from the monotonic clock, at the last look

    async def look_again(self) -> None:
        """Call when another process may have added or resumed a job."""
        self._changed.set()

    async def claim(self) -> float | None:
        """Queue all that is due, and return when the next job is."""
        catch_up = self.config.catch_up_minutes * 60
        offset = self.clock() - time.monotonic()
        if offset < self._clock_offset - CLOCK_DRIFT:  # it may also have been set back before this start
            await self.store.write(rewind, self.clock(), catch_up)
        self._clock_offset = offset
        while (due := await self.store.read(jobs.earliest)) is not None and due <= self.clock():
            await self.store.write(claim_due, self.clock(), catch_up)
        return due

    async def run(self) -> None:
        self.store.signals.listen("job", self._changed.set)
        while True:
            self._changed.clear()
            due = await self.claim() or math.inf
            with suppress(TimeoutError):
                async with asyncio.timeout(min(due - self.clock(), LONGEST_SLEEP)):
                    await self._changed.wait()
