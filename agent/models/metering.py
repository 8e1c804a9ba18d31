"""Counts an embeddings endpoint against the install's cap. The index serves everyone, so no person pays."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from agent.models import prices
from agent.models.budget import Budget, CostEstimate
from agent.models.config import Price
from agent.models.providers import is_local
from agent.models.tokens import estimate_tokens, most_tokens
from agent.models.types import Spender, Usage
from memory.scopes import OPERATOR

SPENDER = Spender(purpose="embedding", scope=OPERATOR)
# Every request reserves at least this, so that at the cap all are refused alike. Otherwise the indexer
# would take a refused text for one that the model cannot embed.
FEWEST_TOKENS = 32_000


@dataclass
class TokenCount:
    tokens: int  # an estimate, until the endpoint says better; zero if it did not serve the request


class Meter:
    def __init__(self, budget: Budget, configured: Mapping[str, Price]) -> None:
        self._budget = budget
        self._configured = configured
        self._tariff: prices.Tariff | None = None
        self._looking_up = asyncio.Lock()

    @asynccontextmanager
    async def request(self, url: str, model: str, texts: Sequence[str]) -> AsyncIterator[TokenCount]:
        tariff = await self._find_tariff(url, model)
        text = " ".join(texts)
        count = TokenCount(estimate_tokens(text))
        if not tariff.tiers:  # a server of one's own; indexing an archive must not use up the caps in tokens
            yield count
            return
        estimate = CostEstimate.for_tokens(model, tariff, max(most_tokens(text), FEWEST_TOKENS), output=0)
        async with self._budget.reserve(SPENDER, estimate) as reservation:
            try:
                yield count
            finally:
                if count.tokens:
                    usage = Usage(input=count.tokens)
                    reservation.charge(tariff.cost(usage), usage)

    async def _find_tariff(self, url: str, model: str) -> prices.Tariff:
        async with self._looking_up:
            if self._tariff is None:
                price = self._configured.get(model)
                local = is_local(url)
                sought = not price and (not local or prices.sounds_hosted(model))
                published = (await prices.look_up("", model)).prices if sought else {}
                guess = prices.CAUTIOUS_EMBEDDING
                tiers = prices.choose_tariff(price, published, self_hosted=local, guess=guess).tiers
                self._tariff = prices.Tariff(tiers, known=True)
        return self._tariff
