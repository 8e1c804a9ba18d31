"""Wakes when the next job is due. The table is the schedule, so one timer serves any number of jobs."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Connection

from memory import inbox
from memory.lazy import lazy_imports
from memory.store import Store
from memory.work import jobs
from scheduler.claims import claim_due
from scheduler.config import JobsConfig
from scheduler.zones import ScheduleError

with lazy_imports():
    from scheduler import schedules

LONGEST_SLEEP = 60  # a timer stands still while the host is suspended, and does not see the clock being set
CLOCK_DRIFT = 5  # seconds
SMALL_CORRECTION = 3 * 3600  # as in cron, a job that ran this little too early does not run again


class Timetable:
    def __init__(
        self, store: Store, config: JobsConfig, clock: Callable[[], float] = time.time, home_locale: str = ""
    ) -> None:
        self.home_locale = home_locale
        self.store = store
        self.config = config
        self.clock = clock
        self._changed = asyncio.Event()
        self._clock_offset = math.inf  # from the monotonic clock, at the last look

    async def look_again(self) -> None:
        """Call when another process may have added or resumed a job."""
        self._changed.set()

    async def claim(self, address: str = "") -> float | None:
        """Queue all that is due, and return when the next job is."""
        catch_up = self.config.catch_up_minutes * 60
        offset = self.clock() - time.monotonic()
        if offset < self._clock_offset - CLOCK_DRIFT:  # it may also have been set back before this start
            await self.store.write(rewind, self.clock(), catch_up)
        self._clock_offset = offset
        while (due := await self.store.read(jobs.earliest, address)) is not None and due <= self.clock():
            await self.store.write(claim_due, self.clock(), catch_up, self.home_locale, address)
        return due

    async def run(self, address: str = "") -> None:
        """With an address, only the jobs that report to that chat."""
        self.store.signals.listen("job", self._changed.set)
        while True:
            self._changed.clear()
            due = await self.claim(address) or math.inf
            with suppress(TimeoutError):
                async with asyncio.timeout(min(due - self.clock(), LONGEST_SLEEP)):
                    await self._changed.wait()


def rewind(db: Connection, now: float, catch_up: float) -> None:
    """After the clock has been set back, bring each job's next run back to its first one after `now`."""
    early = jobs.missed_after(db, now)
    for run in jobs.runs_after(db, now + SMALL_CORRECTION):
        inbox.free_source_id(db, run.turn)  # or its occurrence would count as done when it really comes
        if run.received - run.due > catch_up:  # the clock leapt over it
            early.add(run.job)
    for job in jobs.listed(db, None, finished=True):
        if job.state == "active" or (job.state == "done" and job.id in early):
            with suppress(ScheduleError):  # its owner is told when it falls due
                first = schedules.stored(job.schedule, job.zone).after(now)
                if first is not None and (job.next_run is None or first < job.next_run):
                    jobs.change(db, job, state="early" if job.state == "done" else job.state, next_run=first)
