"""The embedded chat model: what Mynah talks with until it is given another."""

import json
import logging
import os
from pathlib import Path

import aiohttp
from msgspec import Struct

from agent.models.local import children, files
from agent.models.local.children import OnDemand, Progress
from agent.models.types import ModelError

log = logging.getLogger(__name__)

# Too small to write a tool call: its actions are read from its hidden states (bot/features/small_model).
GRANITE = "ibm-granite/granite-4.0-350m"
# Best first, each with the gigabytes of memory that a machine needs for it.
CHOICES = (
    ("Qwen/Qwen3-1.7B-GGUF", 7),
    ("Qwen/Qwen3-0.6B-GGUF", 3),
    (GRANITE, 0),
)
CONTEXT = 8192
SMALL = 10**9  # parameters
LONGEST_REPLY, LONGEST_SMALL_REPLY = 4096, 512  # tokens; a model that loops would hold the CPU for minutes
STRONGER = "For a stronger one, set OPENAI_API_KEY or OPENROUTER_API_KEY, or fill in [model] in config.toml."


class LocalServer(Struct, frozen=True):
    """An OpenAI-compatible server on loopback."""

    base_url: str
    api_key: str
    name: str
    context: int
    tools: bool
    small: bool = False

    @property
    def longest_reply(self) -> int:
        return LONGEST_SMALL_REPLY if self.small else LONGEST_REPLY


def candidates() -> list[str]:
    """One that is already downloaded comes first, so that a later start needs no network."""
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 10**9
    names = [name for name, needed in CHOICES if gigabytes >= needed]
    return sorted(names, key=lambda name: not files.model_path(name).exists())


class EmbeddedModel(OnDemand[LocalServer]):
    def __init__(self, name: str = "") -> None:
        """`name` is a Hugging Face repository or a .gguf file; without one, the best that can be had."""
        self._name = name

    async def _load(self, progress: Progress) -> LocalServer:
        if self._name:
            return await self._serve(self._name, progress)
        for name in candidates():
            try:
                server = await self._serve(name, progress)
            except ModelError as error:
                log.info("%s", error)
                failure = error
            else:
                self._name = name
                progress(f"Using the small built-in model {name}. {STRONGER}")
                return server
        raise ModelError(f"No model is configured, and the built-in one is not available. {failure}")

    async def _serve(self, name: str, progress: Progress) -> LocalServer:
        self.served = served = await children.load(
            name,
            progress,
            threads=children.cores() if children.cores() <= 4 else max(4, children.cores() // 2),
            n_ctx=CONTEXT,
            enable_reasoning=0,  # too slow on a CPU
            default_template_kwargs={"enable_thinking": "false"},
            flash_attn_type=0,  # on a CPU, it makes a long chat three times slower
            **({"embedding": True, "pooling_type": 0} if name == GRANITE else {}),
        )
        try:
            about = json.loads(await served.get("/props"))
            size = json.loads(await served.get("/v1/models"))["data"][0]["meta"]["n_params"]
        except (aiohttp.ClientError, ValueError) as error:
            await self.stop()
            raise ModelError(f"The local model {name} stopped as it started: {error}.") from error
        return LocalServer(
            base_url=f"{served.url}/v1",
            api_key=served.key,
            name=Path(name).stem if files.is_file_name(name) else name,
            context=about["default_generation_settings"]["n_ctx"],
            tools=about["chat_template_caps"]["supports_tools"] and name != GRANITE,
            small=size < SMALL,
        )
