"""Runs each command on a new cloud machine. The workspace is copied there and back."""

import asyncio
import io
import math
import tarfile
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import Protocol

from agent import workspace
from agent.sandbox.backend import Job, SandboxError
from agent.sandbox.config import SandboxConfig
from agent.sandbox.launch import shell
from agent.workspace import MOUNT

MAX_BYTES = 100 << 20
TOO_LARGE = f"the workspace is larger than the {MAX_BYTES >> 20} MB that can be copied"
ARCHIVE = "/tmp/.workspace.tar"
GRACE_SECONDS = 60  # should Mynah die, the service ends the machine this long after the time limit
Contents = dict[str, tuple[int, bytes] | None]  # a file's mode and data, or `None` for a folder


class Machine(Protocol):
    async def put(self, path: str, data: bytes) -> None: ...

    async def get(self, path: str) -> bytes:
        """A file larger than `MAX_BYTES` is an error."""

    async def run(self, argv: Sequence[str], job: Job) -> int:
        """With the job's input and output."""


class CloudBackend(ABC):
    contained = True

    def __init__(self, config: SandboxConfig, env: Mapping[str, str]) -> None:
        self.config = config
        self.env = env

    @abstractmethod
    def machine(self, network: bool, seconds: int) -> AbstractAsyncContextManager[Machine]:
        """Raises `SandboxError` for all that goes wrong with the service."""

    def secret(self, name: str) -> str:
        if name not in self.env:
            raise SandboxError(f"{name} is not set in the environment or in .env")
        return self.env[name]

    async def run(self, job: Job) -> int:
        archive = await asyncio.to_thread(_pack, job.workspace)
        # Packing is a second call, so that it also follows a command that kills its own shell.
        unpack = f"mkdir -p {MOUNT} && cd {MOUNT} && tar xf {ARCHIVE} && rm {ARCHIVE} || exit"
        pack = f"tar cf {ARCHIVE} --hard-dereference -C {MOUNT} . 2>&1"
        async with self.machine(job.network, math.ceil(job.timeout) + GRACE_SECONDS) as machine:
            await machine.put(ARCHIVE, archive)
            code = await machine.run(shell(job, f"exec 2>&1; {unpack}; export HOME={MOUNT}"), job)
            packing = Job(command=pack, workspace=job.workspace, write=job.write, timeout=job.timeout)
            if await machine.run(shell(packing), packing) > 1:  # 1: a file changed as it was read
                raise SandboxError("The command ran, but its files could not be fetched.")
            changed = await machine.get(ARCHIVE)
        await asyncio.to_thread(lambda: _apply(job.workspace, _contents(archive), _contents(changed)))
        return code


@asynccontextmanager
async def feeding(
    job: Job, write: Callable[[bytes], Awaitable[object]], end: Callable[[], Awaitable[object]]
) -> AsyncIterator[None]:
    """Give the job its input while the block runs."""

    async def feed() -> None:
        if job.stdin:
            async for data in job.stdin:
                await write(data)
        await end()

    task = asyncio.create_task(feed())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)  # the command need not read it all


def _pack(folder: Path) -> bytes:
    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if packed.tell() + member.size > MAX_BYTES:
            raise SandboxError(f"The command was not run: {TOO_LARGE}.")
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member if member.isfile() or member.isdir() else None

    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.add(folder, ".", filter=plain)
    return packed.getvalue()


def _contents(packed: bytes) -> Contents:
    """A command can write this archive as it likes, so only plain files and folders are taken from it."""
    found: Contents = {}
    bytes_left = MAX_BYTES
    try:
        with tarfile.open(fileobj=io.BytesIO(packed), mode="r:") as archive:
            for member in archive:
                if (bytes_left := bytes_left - member.size) < 0:
                    raise SandboxError(f"The command ran, but {TOO_LARGE}.")
                if member.isdir():
                    found[member.name] = None
                elif member.isfile() and (file := archive.extractfile(member)):
                    found[member.name] = (member.mode & 0o755 | 0o600, file.read())
    except tarfile.TarError:
        raise SandboxError("The command ran, but its files came back damaged.") from None
    return found


def _apply(folder: Path, before: Contents, after: Contents) -> None:
    """Only what the command changed, so that what other tools wrote meanwhile stays."""
    for name in sorted(before, reverse=True):
        if name not in after or (before[name] is None) != (after[name] is None):
            with suppress(OSError):  # such as a folder that has new files
                (Path.rmdir if before[name] is None else Path.unlink)(folder / name)
    for name, file in after.items():
        path = folder / name
        if before.get(name, ()) == file or not path.resolve().is_relative_to(folder):
            continue
        if file is None:
            path.mkdir(parents=True, exist_ok=True)
        else:
            workspace.write_bytes(folder, name, file[1])
            path.chmod(file[0])
