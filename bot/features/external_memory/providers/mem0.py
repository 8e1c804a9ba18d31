"""mem0, in this process, on Mynah's own models and budgets.

Each bank is a store of its own, because mem0 keeps the text of what it deletes in its history.
"""

import asyncio
import os
import tempfile
import zlib
from array import array
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, TypeVar

from agent import telemetry
from agent.models.router import Models
from agent.models.types import Spender
from bot.features.external_memory.providers import MAX_RESULTS, Provider
from memory.knowledge.banks import Bank, BankMessage
from memory.search.embedder import Embedder

# mem0 reads both when it is imported. The folder would hold only its telemetry's id.
telemetry.switch_off()
_scratch = tempfile.TemporaryDirectory(prefix="mynah-")
os.environ["MEM0_DIR"] = _scratch.name

mem0 = import_module("mem0")

T = TypeVar("T")
_spender: ContextVar[Spender] = ContextVar("spender")


class ModelAdapter:
    """Stands in for mem0's model and its embedder, which it calls from a thread."""

    def __init__(self, models: Models, embedder: Embedder) -> None:
        self._models = models
        self._embedder = embedder
        self._loop = asyncio.get_running_loop()
        self.closed = False

    def generate_response(self, messages: list[dict[str, str]], **_: object) -> str:
        system, prompt = (message["content"] for message in messages)
        return self._wait(self._models.complete(system, prompt, _spender.get()))

    def embed(self, text: str, action: str = "add") -> list[float]:
        return self.embed_batch([text], action)[0]

    def embed_batch(self, texts: list[str], action: str = "add") -> list[list[float]]:
        vectors = self._wait(self._embedder.embed(texts, "query" if action == "search" else "passage"))
        return [array("f", vector).tolist() for vector in vectors]

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        if self.closed:  # the thread would wait for good, and keep the process from ending
            work.close()
            raise RuntimeError("the store is closed")
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


@dataclass
class Memory(Provider):
    _stores: dict[str, Any] = field(default_factory=dict)
    _opening: asyncio.Lock = field(default_factory=asyncio.Lock)
    # Waiting for a model must not use up the turns' threads.
    _threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(16))

    async def recall(self, bank: Bank, query: str) -> list[str]:
        store = await self._store(bank)
        found = await self._run(
            lambda: store.search(query, top_k=MAX_RESULTS, filters={"user_id": bank.name})
        )
        return [result["memory"] for result in found["results"]]

    async def sync(self, bank: Bank, messages: Sequence[BankMessage], spender: Spender) -> None:
        if not (await self.app.models.capabilities(auxiliary=True)).tools:
            return  # a model too small for tools would make facts up
        store = await self._store(bank)
        _spender.set(spender)
        chat = [{"role": "user", "content": message.text} for message in messages]
        await self._run(lambda: store.add(chat, user_id=bank.name))

    async def erase(self, bank: Bank) -> None:
        """The folder goes with the person's other files."""
        async with self._opening:
            if store := self._stores.pop(bank.name, None):
                _close(store)

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        while self._stores:
            _close(self._stores.popitem()[1])

    async def _store(self, bank: Bank) -> Any:
        embedder = self.app.searcher.embedder  # never the one that search moves to: mem0 cannot re-index
        assert embedder
        async with self._opening:
            if bank.name not in self._stores:
                await embedder.prepare()
                (vector,) = await embedder.embed(["size"], "query")
                (folder := self.folder(bank)).mkdir(parents=True, exist_ok=True)
                vectors = {
                    "path": str(folder / "vectors"),
                    "on_disk": True,
                    "collection_name": f"e{zlib.crc32(embedder.name.encode())}",
                    "embedding_model_dims": len(array("f", vector)),
                }
                placeholder = {"provider": "openai", "config": {"api_key": "unused"}}  # replaced below
                config = {
                    "vector_store": {"provider": "qdrant", "config": vectors},
                    "history_db_path": str(folder / "history.db"),
                    "llm": placeholder,
                    "embedder": placeholder,
                }
                store = await self._run(lambda: mem0.Memory.from_config(config))
                store.llm = store.embedding_model = ModelAdapter(self.app.models, embedder)
                self._stores[bank.name] = store
        return self._stores[bank.name]

    async def _run(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, copy_context().run, work)


def _close(store: Any) -> None:
    store.llm.closed = True
    store.vector_store.client.close()
    store.close()
