import asyncio
import math
from contextlib import suppress

import pytest

from agent.models.types import Message, OverBudget, Request, Spender
from memory.models import usage
from memory.store import Store
from tests.agent.models.rig import SPENDER, ask
from tests.servers.model import Reply
from tests.support import until

A_DOLLAR_A_CALL = {"test-model": {"input": 0, "output": 1000}}


async def paying(rig, store=None, server=None, **budget):
    server = server or await rig.server()
    server.respond = lambda body: Reply("Done.", usage=(5, 1000, 0))
    return server, rig.models(server.settings(prices=A_DOLLAR_A_CALL, max_output=1000), budget, store=store)


async def loop_until_refused(models, spender=SPENDER):
    with suppress(OverBudget):
        while True:
            await ask(models, spender=spender)


@pytest.mark.parametrize(
    ("kind", "name"),
    [("install", "the whole install"), ("person", "Operator"), ("room", "room 5"), ("job", "job 7")],
)
async def test_each_cap_refuses_the_next_call_and_admins_hear_once_what_spent_it(rig, kind, name):
    server, models = await paying(rig, **{"job": 100, kind: 5})
    spender = Spender(purpose="digest", scope=5, person=2, room=5, job=7)
    for _ in range(4):
        await ask(models, spender=spender)
    await models.budget.settle()
    for _ in range(3):
        await loop_until_refused(models, spender)
    await models.budget.settle()
    assert len(server.requests) == 5
    warning, refusal = rig.notices
    assert f"{name} has passed 80% of its daily cap: $4.00 of $5.00" in warning
    assert f"{name} has reached its daily cap" in refusal
    assert all(word in refusal for word in ("job 7", "Operator", "digest"))
    if kind != "install":
        await ask(models, spender=Spender(purpose="chat", scope=9, person=9))


async def test_an_unknown_price_is_capped_in_tokens_until_the_next_day(rig, monkeypatch):
    server = await rig.server()
    server.respond = lambda body: Reply("Done.", usage=(900, 100, 0))
    models = rig.models(server.settings(), {"person_tokens": 3000, "install": math.inf})
    await loop_until_refused(models)
    assert len(server.requests) == 3
    monkeypatch.setattr(usage, "today", lambda: "2099-01-01")
    await ask(models)


async def test_fifty_looping_turns_stop_at_the_cap(rig):
    server, models = await paying(rig, install=200, person=math.inf)
    await asyncio.gather(*(loop_until_refused(models) for _ in range(50)))
    await models.budget.settle()
    assert len(server.requests) == 200
    assert sum("has reached" in notice for notice in rig.notices) == 1


async def test_a_cap_holds_for_all_who_share_the_database(rig, tmp_path):
    server, first = await paying(rig, person=6)
    _, second = await paying(rig, rig.enter_context(Store.open(tmp_path / "mynah.db")), server, person=6)
    for models in (first, second) * 3:
        await ask(models)
        await models.budget.settle()
    for models in (first, second):
        with pytest.raises(OverBudget, match="Your daily spending cap"):
            await ask(models)
    assert len(rig.notices) == 2


async def test_published_prices_count_cached_tokens_at_their_own_rate(rig, store):
    server = await rig.server("anthropic", name="claude-haiku-4-5")
    server.script(Reply("Done.", usage=(100_000, 1000, 90_000)))
    models = rig.models(server.settings(provider="anthropic"))
    await ask(models)
    await models.budget.settle()
    (line,) = await store.read(usage.report, "model", usage.today())
    assert (line.name, line.input, line.cached, line.unpriced) == (
        "anthropic/claude-haiku-4-5",
        100_000,
        90_000,
        0,
    )
    assert line.cost == pytest.approx(0.01 + 0.009 + 0.005)


async def test_a_cancelled_call_is_counted_by_estimate(rig, store):
    server, models = await rig.pair()
    server.script(Reply("word " * 10_000, pace=0.01))
    request_size = 1000
    stream = models.stream(Request(system="", messages=[Message("user", "word" * request_size)]), SPENDER)
    await anext(stream)
    await stream.aclose()
    (line,) = await until(lambda: store.read(usage.report, "purpose", usage.today()))
    assert line.input >= request_size
    assert line.output > 0
