"""Asks the provider before a turn, which never waits longer than `recall_seconds`."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from sqlalchemy import Connection

from agent import trust
from agent.agent import Notes
from agent.context import TurnContext
from agent.prompt import fenced
from bot.app import App
from bot.features.external_memory.config import ExternalMemoryConfig
from bot.features.external_memory.service import ExternalMemory
from memory import provenance
from memory.knowledge import banks
from memory.knowledge.banks import Bank
from memory.search.query import Query

log = logging.getLogger(__name__)

MAX_BANKS = 8  # asked for one message: in a room, those of the people who spoke last
QUERY_CHARS = 400
TIMEOUT_SECONDS = 60  # a call goes on after its turn has stopped waiting, to learn if it is quick again


@dataclass
class Recall:
    app: App
    service: ExternalMemory
    config: ExternalMemoryConfig
    lagging: bool = False  # the provider missed its last deadline, so no turn waits for it

    async def notes_for(self, context: TurnContext, text: str) -> Notes | None:
        text = trust.own_words(text)  # it is the query, and a provider may log that
        if not context.person.is_at_least("member") or not text or Query(text).is_empty_talk:
            return None
        readable = await context.store.read(banks.readable, self.config.provider, context.audience)
        if not readable or (self.lagging and self.service.recalls):
            return None
        query = self.app.redact(text)[:QUERY_CHARS]
        asking = self.app.tasks.spawn(self._ask(readable[:MAX_BANKS], query))
        self.service.recalls.add(asking)
        asking.add_done_callback(self.service.recalls.discard)
        if self.lagging:
            return None
        await asyncio.wait([asking], timeout=self.config.recall_seconds)
        if not asking.done():
            self.lagging = True
            return None
        return await self._notes(context, asking.result())

    async def _ask(self, readable: Sequence[Bank], query: str, retry: bool = True) -> list[tuple[Bank, str]]:
        started = time.monotonic()
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                provider = await self.service.provider()
                found = await asyncio.gather(*(provider.recall(bank, query) for bank in readable))
        except Exception as error:
            self.service.failed("recall", error)
            return []
        finally:
            self.lagging = time.monotonic() - started > self.config.recall_seconds
        if self.lagging and retry:  # it may only have been starting up
            return await self._ask(readable, query, retry=False)
        if self.lagging:
            log.warning("%s took longer than recall_seconds, so it was left out", self.config.provider)
        ranks = zip_longest(*found, fillvalue="")
        return [(bank, text) for rank in ranks for bank, text in zip(readable, rank, strict=True) if text]

    async def _notes(self, context: TurnContext, found: Sequence[tuple[Bank, str]]) -> Notes | None:
        def names(db: Connection) -> dict[int, str]:
            return {bank.author: self.app.access.person(db, bank.author).name for bank, _ in found}

        named = await context.store.read(names) if found and not context.direct else {}
        lines = dict.fromkeys(
            f"- {f'From {named[bank.author]}: ' if named else ''}{' '.join(text.split())}"
            for bank, text in found
            if text.strip()
        )
        text = fenced("untrusted", "\n".join(lines)[: self.config.recall_chars])
        sources = provenance.rows(banks.banks.name, (bank for bank, _ in found))
        return Notes(f"From {self.config.provider}:\n{text}", sources, untrusted=True) if lines else None
