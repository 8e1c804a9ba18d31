"""Bounds the memory of one command, of a scope's commands together, and of everyone's."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from agent.sandbox.config import SandboxConfig
from agent.sandbox.running import RunningCommand, guard_threads
from agent.shares.slots import Slots
from memory.lazy import lazy_imports

with lazy_imports():
    from agent.sandbox import usage

INTERVAL = 0.25
STARTING_SECONDS = 1.0


@dataclass
class _Account:
    scope: Hashable
    queue: Hashable | None  # in which it holds memory; `None` for a background command
    since: float
    held_mb: int
    used_mb: int = 0


class MemoryGuard:
    """A command waits for memory to start, and is ended if it outgrows a limit.

    While it is starting, or where it cannot be measured, it counts at its limit; after that, at what
    it does use. Nothing waits for a background command, which may run for an hour.
    """

    def __init__(self, config: SandboxConfig) -> None:
        self._config = config
        machine_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
        self.total_mb = config.total_memory_mb or min(4 * config.memory_mb, machine_mb * 3 // 4)
        self.scope_mb = min(3 * config.memory_mb, self.total_mb)
        self._starting_mb = max(1, min(config.memory_mb, self.total_mb // 4))
        self._slots = Slots(self.total_mb, per_scope=min(2 * config.memory_mb, max(1, self.total_mb // 2)))
        self._accounts: dict[RunningCommand, _Account] = {}
        self._watching: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def watch(
        self, command: RunningCommand, scope: Hashable, queue: Hashable | None
    ) -> AsyncIterator[None]:
        if queue is not None:
            await self._slots.take(queue, self._starting_mb)
        account = self._accounts[command] = _Account(scope, queue, time.monotonic(), self._starting_mb)
        self._watching = self._watching or asyncio.create_task(self._watch())
        try:
            yield
        finally:
            del self._accounts[command]
            self._hold(account, 0)
            if not self._accounts:
                self._watching.cancel()
                self._watching = None

    async def _watch(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            await asyncio.sleep(INTERVAL)
            readings = await loop.run_in_executor(guard_threads, self._read, list(self._accounts))
            for command, (processes, used_mb) in readings.items():
                if command in self._accounts:
                    self._judge(command, processes, used_mb)
            self._keep_joint_limits()

    def _read(self, commands: list[RunningCommand]) -> dict[RunningCommand, tuple[int, int]]:
        trees = {one: usage.process_tree(one.footprint.pid, self._config.processes) for one in commands}
        return {one: (len(pids), usage.memory(pids) >> 20) for one, pids in trees.items() if pids}

    def _judge(self, command: RunningCommand, processes: int, used_mb: int) -> None:
        account = self._accounts[command]
        account.used_mb = used_mb
        is_starting = time.monotonic() - account.since < STARTING_SECONDS
        self._hold(account, max(used_mb, self._starting_mb if is_starting else 0))
        if processes > self._config.processes:
            command.end(f"it had more than {self._config.processes} processes")
        elif used_mb > self._config.memory_mb:
            command.end(f"it used more than {self._config.memory_mb} MB of memory")

    def _hold(self, account: _Account, megabytes: int) -> None:
        if account.queue is not None:
            self._slots.adjust(account.queue, megabytes - account.held_mb)
        account.held_mb = megabytes

    def _keep_joint_limits(self) -> None:
        """Ends the largest command of the scope that uses most, until the rest fit."""
        scopes: defaultdict[Hashable, dict[RunningCommand, int]] = defaultdict(dict)
        for command, account in self._accounts.items():
            if not command.ended_because:
                scopes[account.scope][command] = account.used_mb
        while scopes:
            heaviest = max(scopes.values(), key=lambda own: sum(own.values()))
            if sum(heaviest.values()) > self.scope_mb:
                whose, limit = "this chat's", self.scope_mb
            elif sum(sum(own.values()) for own in scopes.values()) > self.total_mb:
                whose, limit = "all", self.total_mb
            else:
                return
            largest = max(heaviest, key=heaviest.__getitem__)
            largest.end(f"{whose} commands together used more than {limit} MB of memory")
            del heaviest[largest]
