"""A command while it runs, as the guards of memory and of the disk see it."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from agent.sandbox.backend import Footprint

# A separate pool, so that tools that fill the default one cannot delay the guards.
guard_threads = ThreadPoolExecutor(thread_name_prefix="guard")


@dataclass(eq=False)
class RunningCommand:
    footprint: Footprint = field(default_factory=Footprint)
    started: float = field(default_factory=time.time)
    deadline: asyncio.Timeout | None = None  # while its backend runs it
    ended_because: str = ""
    notes: list[str] = field(default_factory=list)  # for the end of its output

    def end(self, reason: str) -> None:
        if self.deadline and not self.deadline.expired() and not self.ended_because:
            self.ended_because = reason
            self.deadline.reschedule(0)
