"""Search for the commands that run without an `App`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agent.models.budget import Budget
from agent.models.config import BudgetConfig, ModelConfig
from agent.models.local.embedder import make_searcher
from agent.models.metering import Meter
from bot.config import ChatConfig, Config
from memory.config import MemoryConfig
from memory.search import Searcher
from memory.store import Store


@asynccontextmanager
async def open_searcher(config: Config, store: Store) -> AsyncIterator[Searcher]:
    budget = Budget(config.section("budget", BudgetConfig), store)
    meter = Meter(budget, config.section("model", ModelConfig).prices)
    locale = config.section("chat", ChatConfig).language
    searcher = make_searcher(config.section("memory", MemoryConfig), store, meter, locale)
    try:
        yield searcher
    finally:
        await searcher.close()
        await budget.close()
