"""Keeps a scope's commands within its share of the disk. Only a scope's own growth can end them."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from agent.sandbox import usage
from agent.sandbox.running import Running, guard_threads
from agent.shares import tree
from agent.shares.disk import Share, least_quota
from agent.shares.space import MB, NOTHING, Space, Usage

T = TypeVar("T")
TICK = 0.02  # between two looks at the volume, which take microseconds
ROUTINE_TICKS = 25  # a sparse file takes nothing from the volume, so only measuring finds it
SLACK = Usage(MB, 20)


class DiskGuard:
    def __init__(self, share: Share, most_processes: int) -> None:
        self._share = share
        self._most_processes = most_processes
        self._ceiling = (
            NOTHING  # the limit, or more for a scope that was over it through no act of these commands
        )
        self._commands: dict[Running, int] = {}  # with the bytes that each had written when last measured
        self._overrunning: set[Running] = (
            set()
        )  # those that were ended, until they have been cleared up after
        self._measuring = asyncio.Lock()
        self._watching: list[asyncio.Task[None]] = []

    @asynccontextmanager
    async def watch(self, command: Running) -> AsyncIterator[int]:
        """Gives the size of the largest file that the command may write."""
        share = self._share
        if not self._commands and not share.fits(NOTHING, share.look()):
            await _in_thread(share.measure)
        space = share.look()
        limit = share.limit(space)
        if not self._commands:
            self._ceiling = limit.at_least(share.used)
            self._watching = [
                asyncio.create_task(watch()) for watch in (self._watch_share, self._watch_reserve)
            ]
        self._commands[command] = 0
        try:
            yield _largest_file(share.used, limit, space)
        finally:
            try:
                await self._settle(command)
            finally:
                del self._commands[command]
                self._overrunning.discard(command)
                if not self._commands:
                    share.held = NOTHING
                    for task in self._watching:
                        task.cancel()

    async def _watch_share(self) -> None:
        while True:
            for _ in range(ROUTINE_TICKS):
                await asyncio.sleep(TICK)
                if self._may_be_over():
                    break
            if self._may_be_over() or self._share.stale:
                await self._check()

    async def _watch_reserve(self) -> None:
        """For what measuring is too slow to find, or cannot see: ends those who write into the reserve."""
        first: dict[Running, tuple[int, int]] = {}  # free and written bytes, when each was first seen there
        while True:
            await asyncio.sleep(TICK)
            space = self._share.look()
            if space.free.bytes >= space.reserve.bytes:
                first.clear()
                continue
            for command in list(self._commands):
                _, written = await _in_thread(usage.written, self._pids(command))
                was_free, had_written = first.setdefault(command, (space.free.bytes, written))
                if min(was_free - space.free.bytes, written - had_written) > least_quota(space).bytes:
                    self._end(command, "it kept writing to a disk that is nearly full")

    def _may_be_over(self) -> bool:
        share = self._share
        share.look()
        return share.unexplained.exceeds((self._ceiling - share.used).at_least(SLACK))

    async def _check(self) -> None:
        share = self._share
        async with self._measuring:
            written = await _in_thread(self._measure, list(self._commands))
            recent = {one: now - self._commands[one] for one, now in written.items() if one in self._commands}
            self._commands.update({one: written[one] for one in recent})
            limit = share.limit(share.look())
            if not share.used.exceeds(self._ceiling.at_least(limit)):
                # Others may have taken room since. What is written stays, and the next growth is too much.
                self._ceiling = limit.at_least(self._ceiling.at_most(share.used + SLACK))
                return
            writers = [one for one, size in recent.items() if size >= SLACK.bytes]
            newest = [] if self._overrunning else list(recent)[-1:]
            for command in writers or newest:
                self._end(command, share.describe(limit))

    def _measure(self, commands: list[Running]) -> dict[Running, int]:
        """Returns the bytes that each has written."""
        self._share.measure()
        families = {command: self._pids(command) for command in commands}
        scratch = [folder for command in commands for folder in command.footprint.folders]
        everyone = [pid for pids in families.values() for pid in pids]
        deleted = usage.deleted_files(everyone, [self._share.workspace, *scratch])
        self._share.held = deleted + tree.measure(scratch)
        return {command: usage.written(pids)[0] for command, pids in families.items()}

    def _pids(self, command: Running) -> list[int]:
        return usage.family(command.footprint.pid, self._most_processes)

    def _end(self, command: Running, reason: str) -> None:
        if command in self._commands and command not in self._overrunning:
            self._overrunning.add(command)
            command.end(reason)
            if not command.ended_because:  # it has finished by itself
                command.notes.append(f"No more can be written, because {reason}")

    async def _settle(self, command: Running) -> None:
        """A command can be over before the first look."""
        share = self._share
        if self._may_be_over() or command in self._overrunning or (share.quick and share.unexplained.files):
            await self._check()
        if command not in self._overrunning:
            return
        async with self._measuring:
            if removed := await _in_thread(self._reclaim, command.started):
                command.notes.append(f"The disk was full, so the last {removed:,} files it made were removed")
            self._ceiling = self._share.limit(self._share.look()).at_least(self._share.used)

    def _reclaim(self, since: float) -> int:
        """What was written stays, unless the database needs the room."""
        share, removed = self._share, 0
        if self._has_taken_the_reserve(share.look()):
            from agent.shares import reclaim

            reclaim.release_unwritten(share.workspace, since)
            removed = reclaim.remove_newest(share.workspace, since, share.used - self._ceiling)
            share.measure()
        return removed

    def _has_taken_the_reserve(self, space: Space) -> bool:
        return space.low and (self._share.used - self._ceiling).exceeds(least_quota(space))


def _largest_file(used: Usage, limit: Usage, space: Space) -> int:
    if used.bytes < limit.bytes:
        return limit.bytes
    # Tidying up may take a small temporary file, but command after command must not add to the excess.
    return 0 if space.low or used.bytes > limit.bytes * 5 // 4 else SLACK.bytes


async def _in_thread(function: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(guard_threads, function, *arguments)
