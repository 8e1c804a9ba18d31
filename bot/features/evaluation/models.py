"""The model under test. It outlives the scratch homes, and spends from the real home's budget."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager

from msgspec import Struct
from msgspec.structs import replace

from agent.models.budget import Budget, CostEstimate, Reservation
from agent.models.config import BudgetConfig, ModelConfig
from agent.models.router import Models
from agent.models.types import ModelError, ModelEvent, ModelOutage, OverBudget, Request, Spender
from bot.config import Config
from memory.scopes import OPERATOR
from memory.store import Store

SPENDER = Spender(purpose="eval", scope=OPERATOR, person=OPERATOR)


class Spent(Struct):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0  # US dollars; `None` if the model has no price


class OperatorsBudget(Budget):
    """Charges the operator for every call: a scratch home's numbers are other people's in the real one."""

    def __init__(self, config: BudgetConfig, store: Store) -> None:
        super().__init__(config, store)
        self.spent = Spent()

    @asynccontextmanager
    async def reserve(self, spender: Spender, estimate: CostEstimate) -> AsyncIterator[Reservation]:
        async with super().reserve(SPENDER, estimate) as reservation:
            try:
                yield reservation
            finally:
                if reservation.charged:
                    amount, usage = reservation.charged
                    spent = self.spent
                    spent.calls += 1
                    spent.input_tokens += usage.input
                    spent.output_tokens += usage.output
                    spent.cost = (spent.cost or 0) + amount.dollars if estimate.priced else None

    async def check(self, spender: Spender, estimate: CostEstimate) -> None:
        await super().check(SPENDER, estimate)


class Candidate(Models):
    """One model alone, with no fallback to answer for it."""

    budget: OperatorsBudget

    def __init__(self, config: Config, store: Store, name: str) -> None:
        settings, budget = config.section("model", ModelConfig), config.section("budget", BudgetConfig)
        super().__init__(settings, budget, store, config.env, None)
        self.main = self.endpoint(name)
        self.offered = {self.main.label: self.main}
        self.config = replace(settings, fallbacks=[], auxiliary=[], choices=[])
        self.budget = OperatorsBudget(budget, store)
        self.stopped = ""  # why no further task can be tried

    async def stream(self, request: Request, spender: Spender) -> AsyncGenerator[ModelEvent]:
        try:
            async with aclosing(super().stream(request, spender)) as events:
                async for event in events:
                    yield event
        except ModelError as error:
            if isinstance(error, ModelOutage | OverBudget) or not self.last_success:
                self.stopped = str(error)
            raise ModelError(str(error)) from None  # or the turn would wait for an outage to end
