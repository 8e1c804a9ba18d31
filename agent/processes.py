"""Mynah's own helper programs, and the one watchdog that finds out when any of them hangs."""

import asyncio
import logging
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

from agent.telemetry import OPT_OUTS

log = logging.getLogger(__name__)
STALL_SECONDS = 10.0  # of using no CPU while it has work
SAMPLES = 5  # within that time; counted, so that a suspended machine is not taken for a hung child
LEAST_CPU_SECONDS = 0.03  # a hung server's idle threads still use a little


class Hung(Exception):
    """A child process had work, and did nothing. Its owner ends it, and starts another."""


@asynccontextmanager
async def watchdog(name: str, pid: int | None, stall: float | None = None) -> AsyncIterator[None]:
    """Interrupts the block with `Hung` once the child has used no CPU for `stall` seconds.

    So a slow child is left alone. Without a `pid`, the only sign of life is that the block ends.
    """
    seconds = stall or STALL_SECONDS

    async def watch() -> None:
        used = 0.0
        idle_samples = 0
        while idle_samples < SAMPLES:
            await asyncio.sleep(seconds / SAMPLES)
            idle_samples += 1
            if pid and (now := _cpu_seconds(pid)) >= used + LEAST_CPU_SECONDS:
                used = now
                idle_samples = 0
        alarm.reschedule(0)

    try:
        async with asyncio.timeout(None) as alarm:
            watching = asyncio.create_task(watch())
            try:
                yield
            finally:
                watching.cancel()
    except TimeoutError:
        if not alarm.expired():
            raise
        log.warning("%s hangs, and is replaced", name)
        raise Hung(f"{name} hung") from None


def _cpu_seconds(pid: int) -> float:
    import psutil  # most work ends before the first sample

    try:
        times = psutil.Process(pid).cpu_times()  # type: ignore[no-untyped-call]
    except psutil.NoSuchProcess:
        return 0
    return float(times.user + times.system)


async def start_python(
    *arguments: str | Path, env: Mapping[str, str] | None = None, stderr: IO[bytes] | None = None
) -> Process:
    """`env` is added to this process's own variables."""
    return await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",
        *arguments,
        stdin=PIPE,
        stdout=PIPE,
        stderr=stderr,
        env={**os.environ, **OPT_OUTS, **(env or {})},
        start_new_session=True,  # Ctrl-C in the terminal stops a turn, not its helpers
    )


def kill(process: Process) -> None:
    """Not `process.kill`, which can reap a child that has just died, so that asyncio loses its status."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)


async def stop(process: Process) -> None:
    kill(process)
    await process.communicate()
    assert process.stdin
    process.stdin.close()


async def run_python(
    name: str, *arguments: str | Path, given: bytes = b"", stall: float | None = None
) -> bytes | None:
    """The output of a program that does one job, or `None` if it failed. If it hangs, it is run once more."""
    for _ in range(2):
        process = await start_python(*arguments)
        try:
            with suppress(Hung):
                async with watchdog(name, process.pid, stall):
                    output, _errors = await process.communicate(given)
                return None if process.returncode else output
        finally:
            await stop(process)
    return None
