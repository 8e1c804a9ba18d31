"""Starts the child processes that fetch and serve models."""

import asyncio
import json
import logging
import os
import re
import secrets
import tempfile
from abc import ABC, abstractmethod
from asyncio.subprocess import Process
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from agent import processes
from agent.models.local import files
from agent.models.types import ModelError, ModelOutage
from agent.processes import Hung, watchdog

log = logging.getLogger(__name__)
T = TypeVar("T")
Progress = Callable[[str], None]
HERE = Path(__file__).parent
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?")
PING_SECONDS = 5.0
LONGEST_PING = 600  # seconds; a child that computes for so long without a pause is in an endless loop
DOWNLOAD_STALL = 600  # seconds; it waits for the network, or for another home's download


class ModelServer:
    """A running model. If it hangs it is killed, and its owner starts another when one is next needed."""

    def __init__(self, name: str, process: Process, url: str, key: str) -> None:
        self.process = process
        self.url = url
        self.key = key
        self._watching = asyncio.create_task(self._watch(name))

    @property
    def alive(self) -> bool:
        return self.process.returncode is None and not self._watching.done()

    async def stop(self) -> None:
        self._watching.cancel()
        await processes.stop(self.process)
        await asyncio.wait([self._watching])

    def release_weights(self) -> None:
        """The next request maps them again, in a few milliseconds."""
        if self.alive and (stdin := self.process.stdin) and not stdin.is_closing():
            stdin.write(b"\n")

    async def get(self, path: str) -> bytes:
        import aiohttp  # slow, and shell commands import this module

        headers = {"Authorization": f"Bearer {self.key}"}
        timeout = aiohttp.ClientTimeout(LONGEST_PING)
        async with aiohttp.request("GET", self.url + path, headers=headers, timeout=timeout) as response:
            return await response.read()

    async def post(self, path: str, **fields: Any) -> Any:
        import aiohttp

        headers = {"Authorization": f"Bearer {self.key}"}
        timeout = aiohttp.ClientTimeout(LONGEST_PING)
        try:
            async with aiohttp.request(
                "POST", self.url + path, json=fields, headers=headers, timeout=timeout, raise_for_status=True
            ) as response:
                return msgspec.json.decode(await response.read())
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ModelOutage("The local model did not answer.", 0) from error

    async def _watch(self, name: str) -> None:
        import aiohttp

        with suppress(Hung, TimeoutError):
            while self.process.returncode is None:
                await asyncio.sleep(PING_SECONDS)
                with suppress(aiohttp.ClientError):
                    async with watchdog(name, self.process.pid):
                        await self.get("/slots")  # unlike /health, answered by the thread that runs the model
        processes.kill(self.process)


class OnDemand(ABC, Generic[T]):
    """Starts a model when it is first needed, and again once it has died."""

    served: ModelServer | None = None
    _starting: asyncio.Task[T] | None = None

    @abstractmethod
    async def _load(self, progress: Progress) -> T:
        """Start the child, and set `served`."""

    async def start(self, progress: Progress) -> T:
        if not self._starting or (self._starting.done() and not (self.served and self.served.alive)):
            self._starting = asyncio.create_task(self._restart(progress))
            self._starting.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._starting)  # a download goes on when its caller stops waiting

    async def stop(self) -> None:
        if served := self.served:
            self.served = None
            await served.stop()

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        await self.stop()

    async def _restart(self, progress: Progress) -> T:
        await self.stop()
        return await self._load(progress)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


async def load(name: str, progress: Progress, *, nice: int = 0, **settings: Any) -> ModelServer:
    """Serve a model, after fetching it if it is missing or damaged."""
    path = await fetch(name, progress, nice)
    if files.is_file_name(name) or not await asyncio.to_thread(files.has_changed, path):
        try:
            return await serve(path, nice=nice, **settings)
        except ModelError:
            if files.is_file_name(name) or files.checksum_path(path).exists():
                raise  # a new download would be no better
    log.info("%s is damaged, and is fetched again", path)
    try:
        await _download(name, progress, nice, replacing=path.stat().st_ino)
    except ModelError as error:
        raise ModelError(f"The model file {path} is damaged. {error}") from None
    return await serve(path, nice=nice, **settings)


async def fetch(name: str, progress: Progress, nice: int = 0) -> Path:
    path = files.model_path(name)
    if path.is_file():
        return path
    if files.is_file_name(name):
        raise ModelError(f"The model file {path} does not exist.")
    if not HUB_NAME.fullmatch(name):
        raise ModelError(f'"{name}" is neither a Hugging Face name, such as "owner/model", nor a .gguf file.')
    await _download(name, progress, nice)
    return path


async def serve(path: Path, *, threads: int, nice: int = 0, **params: Any) -> ModelServer:
    """`params` are fields of llama.cpp's `common_params`."""
    key = secrets.token_urlsafe(24)
    settings = {"path": str(path), "threads": threads, "nice": nice, "params": params | {"api_keys": [key]}}
    program = ["-m", "agent.models.local.xlm_runner"] if files.is_xlm(path) else [str(HERE / "runner.py")]
    process, url = await launch(program, settings, f"load {path}", lambda _: None)
    return ModelServer(f"The model {path.name}", process, url, key)


async def _download(name: str, progress: Progress, nice: int, replacing: int | None = None) -> None:
    """`replacing` is the inode of a damaged file."""
    settings = {"name": name, "path": str(files.model_path(name)), "nice": nice, "replacing": replacing}
    program = ["-m", "agent.models.local.hub"]
    process, _ = await launch(program, settings, f"download {name}", progress, DOWNLOAD_STALL)
    await processes.stop(process)


async def launch(
    arguments: list[str], settings: dict[str, Any], aim: str, progress: Progress, stall: float | None = None
) -> tuple[Process, str]:
    """Start a child and wait for its result."""
    search_path = os.pathsep.join(filter(None, [str(HERE.parents[2]), os.environ.get("PYTHONPATH")]))
    env = {"MALLOC_ARENA_MAX": "1", "PYTHONPATH": search_path}
    with tempfile.TemporaryFile() as errors:
        process = await processes.start_python(*arguments, env=env, stderr=errors)
        try:
            async with watchdog(f"The process that should {aim}", process.pid, stall):
                result = await _result(process, settings, aim, progress)
                if result is not None:
                    return process, result
                status = await process.wait()
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().splitlines()
            # llama.cpp names the cause first; a Python traceback names it last.
            causes = [line.partition(" E ")[2] for line in said if " E " in line] or said[-1:]
            raise ModelError(f"Could not {aim}: {causes[0] if causes else f'exit status {status}'}.")
        except BaseException as error:
            await processes.stop(process)
            if isinstance(error, Hung):
                raise ModelError(f"Could not {aim}: the process hung.") from None
            raise


async def _result(process: Process, settings: dict[str, Any], aim: str, progress: Progress) -> str | None:
    """`None` if the child ended without one."""
    assert process.stdin and process.stdout
    process.stdin.write(json.dumps(settings).encode() + b"\n")
    async for line in process.stdout:
        match json.loads(line) if line.startswith(b"{") else None:
            case {"progress": text}:
                progress(text)
            case {"result": result}:
                return str(result)
            case {"error": cause}:
                raise ModelError(f"Could not {aim}: {cause}.")
    return None
