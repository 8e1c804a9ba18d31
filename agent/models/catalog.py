"""Looks up one model in the genai-prices package.

It runs as a short-lived program of its own, because that package would take 25 MB of the bot's for good.
"""

import json
import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached": "cache_read_mtok",
    "cache_written": "cache_write_mtok",
}


def look_up(provider: str, name: str) -> dict[str, Any]:
    """The model's window, and its prices by the size of input above which they apply.

    A gateway puts its own prefixes before a name. If the maker is not plain from the rest, the price is the
    highest that anyone asks for a model of that name.
    """
    from genai_prices.data_snapshot import get_snapshot

    catalog = get_snapshot()
    bare = name.lower().rpartition("/")[2]
    for seller, spelling in ((provider, name), ("", name), ("openrouter", name), ("", bare)):
        with suppress(LookupError):
            _, model = catalog.find_provider_model(spelling, None, seller or None, None)
            if (listing := _listing(model))["prices"]:
                return listing
    offers = [
        _listing(model)
        for seller in catalog.providers
        for model in seller.models
        if model.id.lower().rpartition("/")[2] == bare or model.is_match(bare)
    ]
    priced = [offer["prices"] for offer in offers if offer["prices"]]
    return {"prices": max(priced, key=lambda tiers: tiers[0]["input"] + tiers[0]["output"], default={})}


def _listing(model: Any) -> dict[str, Any]:
    price = model.get_prices(datetime.now(UTC))
    rates = {
        ours: rate for ours, theirs in RATES.items() if (rate := getattr(price, theirs, None)) is not None
    }
    if model.id.endswith(":free"):
        rates = {"input": 0, "output": 0}
    elif "embed" in model.id or model.id.startswith("voyage"):
        rates.setdefault("output", 0)
    starts = {0, *(tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ()))}
    prices = {start: {key: _at(rate, start) for key, rate in rates.items()} for start in starts}
    return {"context": model.context_window, "prices": prices if {"input", "output"} <= rates.keys() else {}}


def _at(rate: Any, size: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= size]
    return float(reached[-1] if reached else getattr(rate, "base", rate))


if __name__ == "__main__":
    print(json.dumps(look_up(*sys.argv[1:])))
