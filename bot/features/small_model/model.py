"""The built-in model, as one turn uses it. Each call counts in the budget."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from agent.context import TurnContext
from agent.models import prices
from agent.models.budget import CostEstimate
from agent.models.local.chat import GRANITE
from agent.models.local.children import ModelServer
from agent.models.tokens import estimate_tokens
from agent.models.types import Usage
from bot.features.small_model import head, reading
from bot.features.small_model.head import Judgement

LONGEST_WRITTEN = 48  # tokens


@dataclass
class Model:
    context: TurnContext

    async def judge(self, text: str) -> Judgement | None:
        """`None` if the text is empty or too long."""
        if not reading.may_fit(text):
            return None
        async with self._call(2 * estimate_tokens(text) + estimate_tokens(reading.CLOSING)) as server:
            found = await reading.read(server, text)
        return head.judge(found) if found else None

    async def write(self, prompt: str, grammar: str) -> str:
        """Go on from `prompt`, as the GBNF grammar allows. Empty if that did not come to an end."""
        async with self._call(estimate_tokens(prompt)) as server:
            answer = await server.post(
                "/completion", prompt=prompt, grammar=grammar, temperature=0, n_predict=LONGEST_WRITTEN
            )
        return "" if answer["stop_type"] == "limit" else str(answer["content"]).strip()

    @asynccontextmanager
    async def _call(self, tokens: int) -> AsyncIterator[ModelServer]:
        models = self.context.models
        server = await models.local_server(self.context.model)
        tariff = prices.choose_tariff(prices.FREE, {}, self_hosted=True)
        estimate = CostEstimate.for_tokens(f"local/{GRANITE}", tariff, tokens, LONGEST_WRITTEN)
        async with models.budget.reserve(self.context.spender, estimate) as reservation:
            yield server
            reservation.charge(tariff.cost(Usage(tokens)), Usage(tokens))
