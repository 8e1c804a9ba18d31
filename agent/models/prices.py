"""What a model's tokens cost: the operator's price, the published one, a cautious guess, or nothing."""

import re
from pathlib import Path

import msgspec
from msgspec import Struct

from agent import processes
from agent.models.config import Price
from agent.models.providers import PROVIDERS
from agent.models.types import ModelError, Usage
from memory.models.usage import Amount

Tiers = dict[int, Price]  # by the size of input above which each applies

FREE = Price(input=0, output=0)
CAUTIOUS = Price(input=5, output=25, cached=1.25, cache_written=6.25)
CAUTIOUS_EMBEDDING = Price(input=0.2, output=0)

_PAID = [provider for provider in PROVIDERS.values() if provider.keys]
_HOSTED = re.compile(
    "|".join(
        [
            *(f"^{provider.name}/" for provider in _PAID),
            *(f"(^|[/.])({provider.family})" for provider in _PAID if provider.family),
            r"(^|/)(text-embedding-|voyage-|command-|sonar|chatgpt-|codestral-|qwen[\d.]*-(max|plus|flash))",
        ]
    ),
    re.I,
)


class Listing(Struct):
    """What the catalog says of a model."""

    context: int | None = None
    prices: Tiers = {}


class Tariff(Struct, frozen=True):
    """Without `tiers` a call costs no dollars. If the price is not `known`, its tokens are capped too."""

    tiers: Tiers
    known: bool

    @property
    def is_guess(self) -> bool:
        return bool(self.tiers) and not self.known

    def cost(self, usage: Usage) -> Amount:
        price = self._reached(usage.input)[-1]
        cached = price.input if price.cached is None else price.cached
        written = price.input if price.cache_written is None else price.cache_written
        fresh = max(0, usage.input - usage.cached - usage.cache_written)
        paid = fresh * price.input + usage.cached * cached + usage.cache_written * written
        dollars = (paid + usage.output * price.output) / 1e6
        return Amount(dollars, 0 if self.known else usage.input + usage.output)

    def dearest(self, prompt: int) -> tuple[Amount, Amount]:
        """The most that a prompt of up to this size costs, and each token of its answer."""
        reached = self._reached(prompt)
        read = max(max(price.input, price.cached or 0, price.cache_written or 0) for price in reached)
        written = max(price.output for price in reached)
        counted = int(not self.known)
        return Amount(read * prompt / 1e6, counted * prompt), Amount(written / 1e6, counted)

    def _reached(self, prompt: int) -> list[Price]:
        return [self.tiers[start] for start in sorted(self.tiers) if start < prompt or not start] or [FREE]


def choose_tariff(
    configured: Price | None, published: Tiers, *, self_hosted: bool, guess: Price = CAUTIOUS
) -> Tariff:
    if configured:
        return Tariff({0: configured}, known=True)
    if published:
        return Tariff(published, known=True)
    return Tariff({} if self_hosted else {0: guess}, known=False)


def sounds_hosted(name: str) -> bool:
    """Whether a local server that offers this model may be a gateway to a paid one."""
    return bool(_HOSTED.search(name))


async def look_up(provider: str, name: str) -> Listing:
    program = Path(__file__).with_name("catalog.py")
    output = await processes.run_python("The price table", program, provider, name)
    if output is None:
        raise ModelError("The price table could not be read.")
    return msgspec.json.decode(output, type=Listing)
