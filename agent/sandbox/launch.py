"""Starting a backend's program so that nothing it starts can outlive the call, or Mynah.

The program gets a *lifeline*: a socket whose other end only Mynah holds. A time-out, a cancellation and
`kill -9` all close that end, and a watcher outside the sandbox then ends every process.
"""

import asyncio
import os
import shlex
import shutil
import signal
import socket
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from agent.sandbox.backend import Job, SandboxError
from agent.sandbox.config import SandboxConfig

CLEANUP_SECONDS = 15
PROXY_SOCKET = "/.proxy"  # where a sandbox with namespaces finds it
SHELL = '[ -x /bin/bash ] && exec /bin/bash --norc -c "$1"; exec /bin/sh -c "$1"'


class Launcher:
    """The base of the built-in backends, each of which runs a program through `launch`."""

    contained = True

    def __init__(self, config: SandboxConfig) -> None:
        self.config = config


class NamespaceLauncher(Launcher, ABC):
    """For a sandbox with an empty network of its own, which reaches the job's proxy by a Unix socket."""

    async def run(self, job: Job) -> int:
        if not job.proxy:
            return await self.run_with(job, None, ":")
        async with job.proxy.on_socket() as path:
            return await self.run_with(job, path, job.proxy.forwarding(PROXY_SOCKET))

    @abstractmethod
    async def run_with(self, job: Job, proxy: Path | None, setup: str) -> int:
        """Mount `proxy` at `PROXY_SOCKET`, and run the shell line `setup` before the command."""


def program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise SandboxError(f"{name} is not installed")


def passed_on(*prefixes: str) -> dict[str, str]:
    """The part of Mynah's environment that a backend's own program needs."""
    basics = ("PATH", "HOME", "USER", "LOGNAME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
    return {name: value for name, value in os.environ.items() if name in basics or name.startswith(prefixes)}


def shell(job: Job, prelude: str = ":") -> list[str]:
    exports = "".join(f"export {name}={shlex.quote(value)}; " for name, value in job.variables.items())
    return ["/bin/sh", "-c", f"{prelude}; {exports}{SHELL}", "sh", job.command]


def file_limit(job: Job) -> str:
    """A shell line after which a longer write fails with "File too large". It counts blocks of 512 bytes."""
    return f"trap '' XFSZ; ulimit -f {job.file_bytes >> 9} 2>&-"


def kernel_limits(job: Job, config: SandboxConfig) -> str:
    """A shell line for backends that have no control group."""
    return f"{file_limit(job)}; ulimit -d {config.memory_mb << 10} 2>&-"


def watched(argv: Sequence[str], cleanup: str = ":") -> list[str]:
    """`argv` with a watcher that kills it, runs the shell line `cleanup`, and kills its process group."""
    watcher = f"trap '' HUP INT TERM USR1 USR2; read _ <&3; kill -KILL $$; {cleanup}; kill -KILL 0"
    script = f'exec 3<&2 2>&1; {{ {watcher}; }} >/dev/null 2>&1 & exec "$@" 3<&-'
    return ["/bin/sh", "-c", script, "sh", *argv]


async def launch(
    argv: Sequence[str],
    job: Job,
    env: Mapping[str, str],
    *,
    descends: bool = True,
    pass_fds: Sequence[int] = (),
) -> int:
    """Run `argv`, which finds the lifeline in place of its standard error and closes it when all is over.

    `descends` says whether the command's processes descend from it, and not from a daemon.
    """
    loop = asyncio.get_running_loop()
    lifeline, far_end = socket.socketpair()
    lifeline.setblocking(False)
    # A real pipe: uvloop would make a socket, on which `> /dev/stderr` fails.
    readable, writable = os.pipe()
    os.set_blocking(readable, False)
    with lifeline, open(readable, "rb", buffering=0):
        try:
            process = await asyncio.create_subprocess_exec(
                *argv,
                stdin=asyncio.subprocess.PIPE if job.stdin else asyncio.subprocess.DEVNULL,
                stdout=writable,
                stderr=far_end.fileno(),
                env=env,
                cwd="/",
                start_new_session=True,
                pass_fds=pass_fds,
            )
        except OSError as error:
            raise SandboxError(f"The command could not be started: {error.strerror}.") from error
        finally:
            far_end.close()
            os.close(writable)

        exited = asyncio.create_task(process.wait())
        guards = [asyncio.create_task(_copy(readable, job))]
        if descends:
            job.footprint.pid = process.pid
        if job.stdin and process.stdin:
            guards.append(asyncio.create_task(_feed(job.stdin, process.stdin)))
        try:
            waiting: set[asyncio.Task[int] | asyncio.Task[None]] = {exited, *guards}
            while not exited.done():
                done, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
        finally:
            job.footprint.pid = None
            for guard in guards:
                guard.cancel()
            loop.remove_reader(readable)
            if process.stdin:
                process.stdin.close()
            await _end(process, lifeline)
            await exited
        with suppress(BlockingIOError):
            job.write(os.read(readable, 1 << 20))
    code = exited.result()
    return code if code >= 0 else 128 - code


async def _end(process: asyncio.subprocess.Process, lifeline: socket.socket) -> None:
    """A command can suspend or kill the watcher, so their process group is signalled too."""

    def signal_group(number: int) -> None:
        if process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, number)

    signal_group(signal.SIGCONT)
    try:
        with suppress(OSError):  # a time-out included
            lifeline.shutdown(socket.SHUT_WR)
            async with asyncio.timeout(CLEANUP_SECONDS):
                await asyncio.get_running_loop().sock_recv(lifeline, 1)
    finally:
        signal_group(signal.SIGKILL)


async def _copy(readable: int, job: Job) -> None:
    ready = asyncio.Event()
    loop = asyncio.get_running_loop()
    loop.add_reader(readable, ready.set)
    while True:
        await ready.wait()
        ready.clear()
        with suppress(BlockingIOError):
            if not (data := os.read(readable, 1 << 16)):
                loop.remove_reader(readable)
                return
            job.write(data)


async def _feed(source: AsyncIterable[bytes], stdin: asyncio.StreamWriter) -> None:
    with suppress(ConnectionError):  # the command need not read it all
        async for data in source:
            if stdin.is_closing():
                break
            stdin.write(data)
            await stdin.drain()
    stdin.close()
