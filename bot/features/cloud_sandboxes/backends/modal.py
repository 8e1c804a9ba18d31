"""Modal's sandboxes."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import modal

from agent.sandbox.backend import Job, SandboxError
from bot.features.cloud_sandboxes.backends import MAX_BYTES, TOO_LARGE, CloudBackend, feeding

CHUNK_BYTES = 1 << 20  # within the buffer that Modal has for input


class Backend(CloudBackend):
    _client: modal.Client | None = None

    @asynccontextmanager
    async def machine(self, network: bool, seconds: int) -> AsyncIterator["Machine"]:
        credentials = self.secret("MODAL_TOKEN_ID"), self.secret("MODAL_TOKEN_SECRET")
        try:
            self._client = self._client or await modal.Client.from_credentials.aio(*credentials)
            sandbox = await modal.Sandbox.create.aio(
                app=await modal.App.lookup.aio("mynah", client=self._client, create_if_missing=True),
                image=modal.Image.from_registry(self.config.image),
                client=self._client,
                timeout=seconds,
                memory=(min(128, self.config.memory_mb), self.config.memory_mb),
                block_network=not network,
            )
            try:
                yield Machine(sandbox)
            finally:
                await sandbox.terminate.aio()
                await sandbox.detach.aio()  # type: ignore[no-untyped-call]
        except modal.Error as error:
            raise SandboxError(f"Modal failed: {error}") from error


class Machine:
    def __init__(self, sandbox: modal.Sandbox) -> None:
        self._sandbox = sandbox

    async def put(self, path: str, data: bytes) -> None:
        process = await self._sandbox.exec.aio("sh", "-c", 'cat > "$0"', path, text=False)
        for start in range(0, len(data), CHUNK_BYTES):
            process.stdin.write(data[start : start + CHUNK_BYTES])
            await process.stdin.drain.aio()
        process.stdin.write_eof()
        await process.stdin.drain.aio()
        await process.wait.aio()

    async def get(self, path: str) -> bytes:
        process = await self._sandbox.exec.aio("cat", path, text=False)
        data = bytearray()
        async for chunk in process.stdout:
            data += chunk
            if len(data) > MAX_BYTES:
                raise SandboxError(f"The command ran, but {TOO_LARGE}.")
        return bytes(data)

    async def run(self, argv: Sequence[str], job: Job) -> int:
        process = await self._sandbox.exec.aio(*argv, text=False)

        async def write(data: bytes) -> None:
            process.stdin.write(data)
            await process.stdin.drain.aio()

        async def end() -> None:
            process.stdin.write_eof()
            await process.stdin.drain.aio()

        async with feeding(job, write, end):
            async for chunk in process.stdout:
                job.write(chunk)
            return await process.wait.aio()
