"""Search for the commands that run without an `App`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agent.models.budget import Budget
from agent.models.config import BudgetConfig, ModelConfig
from agent.models.local.embedder import make_embedder
from agent.models.metering import Meter
from bot.config import Config
from memory.config import MemoryConfig
from memory.search import Searcher
from memory.store import Store


@asynccontextmanager
async def open_searcher(config: Config, store: Store) -> AsyncIterator[Searcher]:
    budget = Budget(config.section("budget", BudgetConfig), store)
    meter = Meter(budget, config.section("model", ModelConfig).prices)
    searcher = Searcher(store, make_embedder(config.section("memory", MemoryConfig), meter))
    try:
        yield searcher
    finally:
        await searcher.close()
        await budget.close()
