"""Parsers in child processes: slow input can be stopped, and their memory comes back.

Each request and each answer is a line with a length, then that many bytes.
"""

import asyncio
import signal
from asyncio.subprocess import Process
from contextlib import suppress
from pathlib import Path

from agent import processes
from agent.processes import Hung, watchdog
from agent.shares.slots import Slots

CHILDREN = 2
IDLE_SECONDS = 120


class ParserPool:
    """Of one program, whose `main` calls `agent.parser_loop.serve`."""

    def __init__(self, name: str, program: Path) -> None:
        self._name = name
        self._program = program
        self._slots = Slots(CHILDREN, per_scope=1)
        self._idle: dict[Process, asyncio.TimerHandle] = {}

    async def ask(self, request: bytes, timeout: float, scope: int) -> bytes:
        """Raises `TimeoutError`, `MemoryError`, `Hung`, or `EOFError` or `ConnectionError` for a crash."""
        async with self._slots.hold(scope):
            while self._idle:  # one that hung, or died while it was idle, says nothing about this request
                child = self._take_idle()
                if child.returncode is None:
                    with suppress(Hung, EOFError, ConnectionError):
                        return await self._ask(child, request, timeout)
            with suppress(Hung):
                return await self._ask(await self._start(), request, timeout)
            return await self._ask(await self._start(), request, timeout)

    async def close(self) -> None:
        while self._idle:
            await processes.stop(self._take_idle())

    async def _start(self) -> Process:
        return await processes.start_python("-Wignore", self._program)

    async def _ask(self, child: Process, request: bytes, timeout: float) -> bytes:
        assert child.stdin and child.stdout
        try:
            async with asyncio.timeout(timeout), watchdog(self._name, child.pid):
                child.stdin.writelines([b"%d\n" % len(request), request])
                await child.stdin.drain()
                answer = await child.stdout.readexactly(int(await child.stdout.readuntil()))
        except BaseException as error:
            await processes.stop(child)
            if isinstance(error, EOFError) and child.returncode == -signal.SIGABRT:
                raise MemoryError from None  # how a library in Rust ends when it is refused memory
            raise
        self._idle[child] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire, child)
        return answer

    def _take_idle(self) -> Process:
        child, timer = self._idle.popitem()
        timer.cancel()
        return child

    def _retire(self, child: Process) -> None:
        del self._idle[child]
        processes.kill(child)
