"""Keeps a scope's commands within its share of the disk. A command is ended only for its own writing."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from agent.sandbox import usage
from agent.sandbox.running import RunningCommand, guard_threads
from agent.sandbox.usage import WriteActivity
from agent.shares import tree
from agent.shares.disk import Share, least_quota
from agent.shares.space import MB, NOTHING, DiskUsage, Space

T = TypeVar("T")
TICK = 0.02  # seconds between two `statvfs` calls, which take microseconds
ROUTINE_TICKS = 25  # a sparse file takes nothing from the volume, so only measuring finds it
SLACK = DiskUsage(MB, 20)
BUSY_TICKS = 2  # of system time between two measurements, from which a command counts as busy
CLOCK_TICK = 0.02  # by which a file's times may lag


class DiskGuard:
    def __init__(self, share: Share, most_processes: int) -> None:
        self._share = share
        self._most_processes = most_processes
        # The limit, or more for a scope that was over it through no act of these commands.
        self._ceiling = NOTHING
        self._commands: dict[RunningCommand, WriteActivity] = {}  # with what each had done when last measured
        self._measured = NOTHING  # what the scope took then
        self._present: set[RunningCommand] = set()  # all that have run since, the finished ones too
        self._overrunning: set[RunningCommand] = set()  # ended, and not yet cleaned up
        self._was_excused = False  # the scope grew too much once, and it was not clear through whom
        self._measuring = asyncio.Lock()
        self._watching: list[asyncio.Task[None]] = []

    @asynccontextmanager
    async def watch(self, command: RunningCommand) -> AsyncIterator[int]:
        """Gives the size of the largest file that the command may write."""
        share = self._share
        if not self._commands and not share.fits(NOTHING, share.look()):
            await _in_thread(share.measure)
        space = share.look()
        limit = share.limit(space)
        if not self._commands:
            self._ceiling, self._measured = limit.at_least(share.used), share.used
            self._present.clear()
            self._watching = [
                asyncio.create_task(watch()) for watch in (self._watch_share, self._watch_reserve)
            ]
        self._commands[command] = WriteActivity()
        self._present.add(command)
        largest_file = _largest_file(share.used, limit, space)
        try:
            yield largest_file
        finally:
            try:
                await self._settle(command, could_write=largest_file > 0)
            finally:
                del self._commands[command]
                self._overrunning.discard(command)
                self._was_excused = False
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
        # Free and written bytes, when each was first seen there.
        first: dict[RunningCommand, tuple[int, int]] = {}
        while True:
            await asyncio.sleep(TICK)
            space = self._share.look()
            if space.free.bytes >= space.reserve.bytes:
                first.clear()
                continue
            for command in list(self._commands):
                written = (await _in_thread(usage.activity, self._pids(command))).to_disks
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
            present, before = self._present, self._measured
            self._present = set(self._commands)
            done = await _in_thread(self._measure, list(self._commands))
            recent = {
                one: now.since(self._commands[one]) for one, now in done.items() if one in self._commands
            }
            self._commands.update({one: done[one] for one in recent})
            self._measured = share.used
            limit = share.limit(share.look())
            if share.used.exceeds(self._ceiling.at_least(limit)):
                # A sparse file of an earlier command's may have been found only now.
                started = min((one.started for one in present), default=math.inf) - CLOCK_TICK
                new = await _in_thread(tree.measure, share.folders, started)
                self._ceiling = self._ceiling.at_least(share.stored - new)
            if not share.used.exceeds(self._ceiling.at_least(limit)):
                # Other scopes may have lowered the limit: allow what is there, but no further growth.
                self._ceiling = limit.at_least(self._ceiling.at_most(share.used + SLACK))
            elif culprit := self._culprit(recent, present | self._present, (share.used - before).bytes):
                self._end(culprit, share.describe(limit))
            elif not self._overrunning:
                self._was_excused = True
                self._ceiling = limit.at_least(share.used + SLACK)

    def _culprit(
        self, recent: dict[RunningCommand, WriteActivity], present: set[RunningCommand], grown: int
    ) -> RunningCommand | None:
        """In a room, commands of several people run at once, and the kernel does not say whose a file is."""
        if len(present) <= 1:
            return next(iter(recent), None)
        enough = max(SLACK.bytes, grown // (2 * len(present)))
        for written in (
            {one: did.to_disks for one, did in recent.items()},
            {one: did.anywhere for one, did in recent.items() if grown >= SLACK.bytes},
        ):
            if max(written.values(), default=0) >= enough:
                return max(written, key=written.__getitem__)
        # A finished command's counters are gone, so it may have been the writer.
        has_finished = any(not one.deadline for one in present) or any(
            min(did) < 0 for did in recent.values()
        )
        if has_finished or self._overrunning or not self._was_excused:
            return None
        share = self._share
        busiest = max(recent, key=lambda one: recent[one].in_kernel)
        limit = share.limit(space := share.look())
        is_urgent = space.low or share.used.exceeds(limit + limit)
        return busiest if is_urgent or recent[busiest].in_kernel >= BUSY_TICKS else None

    def _measure(self, commands: list[RunningCommand]) -> dict[RunningCommand, WriteActivity]:
        self._share.measure()
        trees = {command: self._pids(command) for command in commands}
        scratch = [folder for command in commands for folder in command.footprint.folders]
        everyone = [pid for pids in trees.values() for pid in pids]
        deleted = usage.deleted_files(everyone, [self._share.workspace, *scratch])
        own_pipes = DiskUsage(0, len(scratch))  # the backend keeps one in each
        self._share.held = deleted + (tree.measure(scratch) - own_pipes).at_least(NOTHING)
        return {command: usage.activity(pids) for command, pids in trees.items()}

    def _pids(self, command: RunningCommand) -> list[int]:
        return usage.process_tree(command.footprint.pid, self._most_processes)

    def _end(self, command: RunningCommand, reason: str) -> None:
        if command in self._commands and command not in self._overrunning:
            self._overrunning.add(command)
            command.end(reason)
            if not command.ended_because:  # it has finished by itself
                command.notes.append(f"No more can be written, because {reason}")

    async def _settle(self, command: RunningCommand, could_write: bool) -> None:
        """Check once more at its end, since a short command can finish between two ticks."""
        share = self._share
        if self._may_be_over() or command in self._overrunning or (share.quick and share.unexplained.files):
            await self._check()
        others = [one for one in self._commands if one is not command]
        if command not in self._overrunning and not (self._was_excused and share.look().low):
            return
        async with self._measuring:
            if removed := await _in_thread(self._reclaim, command.started, others, not could_write):
                command.notes.append(f"The disk was full, so the last {removed:,} empty files were removed")
            self._ceiling = share.limit(share.look()).at_least(share.used + SLACK if others else share.used)

    def _reclaim(self, since: float, others: list[RunningCommand], links: bool) -> int:
        """If the database needs the room, frees what holds nothing. Returns how many files went."""
        share = self._share
        removed = 0
        space = share.look()
        if space.low and (share.used - share.limit(space)).exceeds(least_quota(space)):  # it took the reserve
            from agent.shares import reclaim

            reclaim.release_unwritten(share.workspace, since)
            if (excess := (share.used - share.limit(space)).files) > 0:
                in_use = usage.open_inodes([pid for one in others for pid in self._pids(one)])
                removed = reclaim.remove_empty(share.workspace, since, excess, in_use, links)
            share.measure()
        return removed


def _largest_file(used: DiskUsage, limit: DiskUsage, space: Space) -> int:
    if used.files > limit.files and (space.low or used.files > limit.files * 5 // 4):
        return 0  # all that it makes is then empty, and can be taken back
    if used.bytes < limit.bytes:
        return limit.bytes
    # Tidying up may take a small temporary file, but command after command must not add to the excess.
    return 0 if space.low or used.bytes > limit.bytes * 5 // 4 else SLACK.bytes


async def _in_thread(function: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(guard_threads, function, *arguments)
