"""Daytona's sandboxes."""

import base64
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from daytona import AsyncDaytona, DaytonaConfig
from daytona.v2 import AsyncSandbox, DaytonaError, Resources

from agent.sandbox.backend import Job, SandboxError
from bot.features.cloud_sandboxes.backends import MAX_BYTES, CloudBackend, feeding


class Backend(CloudBackend):
    _image = ""

    @asynccontextmanager
    async def machine(self, network: bool, seconds: int) -> AsyncIterator["Machine"]:
        config = DaytonaConfig(api_key=self.secret("DAYTONA_API_KEY"), otel_enabled=False)
        try:
            async with AsyncDaytona(config) as client:
                self._image = self._image or (await client.v2.images.pull(self.config.image)).id
                sandbox = await client.v2.create(
                    self._image,
                    user="root",
                    persistent=False,
                    resources=Resources(memory_max_mib=self.config.memory_mb),
                    network_policy={"block_all": not network},
                    lifecycle_policy={"timeout_seconds": seconds, "on_timeout": "delete"},
                )
                try:
                    if sandbox.state != "started":
                        await sandbox.wait()
                    yield Machine(sandbox)
                finally:
                    await sandbox.delete()
        except DaytonaError as error:
            raise SandboxError(f"Daytona failed: {error}") from error


class Machine:
    def __init__(self, sandbox: AsyncSandbox) -> None:
        self._sandbox = sandbox

    async def put(self, path: str, data: bytes) -> None:
        await self._sandbox.fs.write_bytes(path, data)

    async def get(self, path: str) -> bytes:
        return await self._sandbox.fs.read_bytes(path, max_response_bytes=MAX_BYTES)

    async def run(self, argv: Sequence[str], job: Job) -> int:
        process = await self._sandbox.process.start(argv=argv, stdin="open")
        async with feeding(job, process.write_stdin, process.close_stdin):
            async for event in process.stream_logs(encoding="base64"):
                if event.type == "log":
                    job.write(base64.b64decode(event.frame.data))
            code = (await process.wait()).exit_code
            return 137 if code is None else code
