"""Reads downloads in child processes: a slow page can be stopped, and the parsers' memory comes back."""

import asyncio
import signal
from asyncio.subprocess import Process
from contextlib import suppress
from pathlib import Path

import msgspec

from agent import processes
from agent.documents.reading import TOO_COMPLEX, TOO_MUCH_MEMORY, Reading
from agent.processes import Hung, watchdog
from agent.shares.slots import Slots
from agent.web.fetch import Download, WebError
from i18n import english

CHILDREN = 2
IDLE_SECONDS = 120


class UnreadableDownload(WebError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"The download cannot be read: {reason}.")
        self.reason = reason


class DocumentReader:
    def __init__(self) -> None:
        self._slots = Slots(CHILDREN, per_scope=1)
        self._idle: dict[Process, asyncio.TimerHandle] = {}

    async def text(self, download: Download, timeout: float, scope: int = 0) -> str:
        return (await self.read(download, timeout, scope)).text

    async def read(self, download: Download, timeout: float, scope: int, most_pictures: int = 0) -> Reading:
        async with self._slots.hold(scope):
            request = msgspec.msgpack.encode((*msgspec.structs.astuple(download), most_pictures))
            try:
                answer = await self._read(request, timeout)
            except (TimeoutError, EOFError, ConnectionError):
                answer = TOO_COMPLEX
        if isinstance(answer, str):
            raise UnreadableDownload(answer)
        return answer

    async def close(self) -> None:
        while self._idle:
            await processes.stop(self._take_idle())

    async def _read(self, request: bytes, timeout: float) -> Reading | str:
        """A child that hung, or died while it was idle, says nothing about this download."""
        while self._idle:
            child = self._take_idle()
            if child.returncode is None:
                with suppress(Hung, EOFError, ConnectionError):
                    return await self._read_in(child, request, timeout)
        for _ in range(2):
            child = await processes.start_python("-Wignore", Path(__file__).with_name("readable.py"))
            with suppress(Hung):
                return await self._read_in(child, request, timeout)
        return english("the program that reads it keeps hanging")

    async def _read_in(self, child: Process, request: bytes, timeout: float) -> Reading | str:
        try:
            async with asyncio.timeout(timeout), watchdog("The document reader", child.pid):
                answer = await _ask(child, request)
        except BaseException as error:
            await processes.stop(child)
            if isinstance(error, EOFError) and child.returncode == -signal.SIGABRT:
                return TOO_MUCH_MEMORY  # how a library in Rust ends when it is refused memory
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


async def _ask(child: Process, request: bytes) -> Reading | str:
    assert child.stdin and child.stdout
    child.stdin.writelines([b"%d\n" % len(request), request])
    await child.stdin.drain()
    size = int(await child.stdout.readuntil())
    return msgspec.msgpack.decode(await child.stdout.readexactly(size), type=Reading | str)
