"""The embedded chat model: what Mynah talks with until it is given another."""

import asyncio
import logging
import os
from pathlib import Path

from msgspec import Struct

from agent.models.local import children, files
from agent.models.local.children import Progress, Served
from agent.models.types import ModelError

log = logging.getLogger(__name__)

# Best first, each with the gigabytes of memory that a machine needs for it.
CHOICES = (
    ("Qwen/Qwen3-1.7B-GGUF", 7),
    ("Qwen/Qwen3-0.6B-GGUF", 3),
    ("HuggingFaceTB/SmolLM2-360M-Instruct", 0),
)
CONTEXT = 8192
STRONGER = "For a stronger one, set OPENAI_API_KEY or OPENROUTER_API_KEY, or fill in [model] in config.toml."


class LocalServer(Struct, frozen=True):
    """An OpenAI-compatible server on loopback."""

    base_url: str
    api_key: str
    name: str
    context: int
    tools: bool


def candidates() -> list[str]:
    """One that is already downloaded comes first, so that a later start needs no network."""
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 10**9
    names = [name for name, needed in CHOICES if gigabytes >= needed]
    return sorted(names, key=lambda name: not files.model_path(name).exists())


class EmbeddedModel:
    def __init__(self, name: str = "") -> None:
        """`name` is a Hugging Face repository or a .gguf file; without one, the best that can be had."""
        self._name = name
        self._starting: asyncio.Task[LocalServer] | None = None
        self._served: Served | None = None

    async def start(self, progress: Progress) -> LocalServer:
        if not self._starting or (self._starting.done() and not (self._served and self._served.alive)):
            self._starting = asyncio.create_task(self._start(progress))
            self._starting.add_done_callback(lambda task: task.cancelled() or task.exception())
        # A download goes on when the turn that began it is stopped or times out.
        return await asyncio.shield(self._starting)

    async def close(self) -> None:
        if starting := self._starting:
            self._starting = None
            starting.cancel()
            await asyncio.wait([starting])
        await self._stop()

    async def _stop(self) -> None:
        if served := self._served:
            self._served = None
            await served.stop()

    async def _start(self, progress: Progress) -> LocalServer:
        await self._stop()
        if self._name:
            return await self._load(self._name, progress)
        for name in candidates():
            try:
                server = await self._load(name, progress)
            except ModelError as error:
                log.info("%s", error)
                failure = error
            else:
                self._name = name
                progress(f"Using the small built-in model {name}. {STRONGER}")
                return server
        raise ModelError(f"No model is configured, and the built-in one is not available. {failure}")

    async def _load(self, name: str, progress: Progress) -> LocalServer:
        import aiohttp

        self._served = served = await children.load(
            name,
            progress,
            threads=children.cores() if children.cores() <= 4 else max(4, children.cores() // 2),
            n_ctx=CONTEXT,
            enable_reasoning=0,  # too slow on a CPU
            default_template_kwargs={"enable_thinking": "false"},
        )
        try:
            headers = {"Authorization": f"Bearer {served.key}"}
            async with aiohttp.request("GET", f"{served.url}/props", headers=headers) as response:
                about = await response.json()
        except aiohttp.ClientError as error:
            await self._stop()
            raise ModelError(f"The local model {name} stopped as it started: {error}.") from error
        return LocalServer(
            base_url=f"{served.url}/v1",
            api_key=served.key,
            name=Path(name).stem if files.is_file_name(name) else name,
            context=about["default_generation_settings"]["n_ctx"],
            tools=about["chat_template_caps"]["supports_tools"],
        )
