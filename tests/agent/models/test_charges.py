"""What a call is charged, and the bound that it carries."""

import asyncio

import pytest

from agent.models import prices
from agent.models.local.embedder import make_embedder
from agent.models.metering import Meter
from agent.models.types import ModelNotAllowed, OverBudget, Spender
from memory.config import MemoryConfig
from memory.models import usage
from memory.scopes import OPERATOR
from tests.agent.models.rig import ask, every_protocol
from tests.servers.model import Reply
from tests.support import until


async def used(models, store):
    await models.budget.settle()
    (line,) = await store.read(usage.report, "day", usage.today())
    return line


@every_protocol
async def test_a_stream_that_is_stopped_in_silence_is_charged_for_the_time(rig, store, protocol, monkeypatch):
    monkeypatch.setattr("agent.models.exchange.THINKING_RATE", 10**9)
    server, models = await rig.pair(protocol)
    server.script(Reply("Done.", stall=asyncio.Event()))
    asking = asyncio.create_task(ask(models))
    await until(lambda: server.streaming)
    asking.cancel()
    await asyncio.wait([asking])
    assert (await used(models, store)).output == 32_000


@pytest.mark.parametrize(
    ("name", "owner", "cost"),
    [("openai/gpt-4o", "openai", 0.25), ("deepseek-r1", "vllm", 0), ("my-own", "me", 0)],
)
async def test_on_loopback_only_a_gateway_to_a_known_model_costs_dollars(rig, store, name, owner, cost):
    server = await rig.server(name=name)
    server.pages["/v1/models"] = {"data": [{"id": name, "owned_by": owner}]}
    server.script(Reply("Done.", usage=(99_992, 2, 0)))
    await ask(models := rig.models(server.settings()))
    assert (await used(models, store)).cost == pytest.approx(cost)


@pytest.mark.parametrize(("price", "cost"), [({}, prices.CAUTIOUS.input), ({"input": 0, "output": 0}, 0)])
async def test_an_unknown_remote_model_is_dear_until_it_is_priced(rig, store, monkeypatch, price, cost):
    monkeypatch.setattr("agent.models.capabilities.is_local", lambda url: False)
    server, models = await rig.pair(prices={"test-model": price} if price else {})
    server.script(Reply("Done.", usage=(1_000_000, 2, 0)))
    await ask(models)
    assert (await used(models, store)).cost == pytest.approx(cost, abs=0.001)


async def test_a_server_that_refuses_the_bound_teaches_its_own(rig):
    server, models = await rig.pair()
    server.script(
        Reply(status=400, error="'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        Reply(status=400, error="max_completion_tokens is too large: 32000. The most is 4096."),
    )
    await ask(models)
    await ask(models)
    assert [body.get("max_completion_tokens") for body in server.requests] == [None, 32_000, 4096, 4096]


async def test_only_an_admin_reaches_a_model_outside_the_config(rig):
    server, models = await rig.pair()
    with pytest.raises(ModelNotAllowed):
        await ask(models, spender=Spender(purpose="job", scope=9, person=9), model="dearest")
    await ask(models, spender=Spender(purpose="job", scope=OPERATOR, person=OPERATOR), model="dearest")
    assert [body["model"] for body in server.requests] == ["dearest"]


async def test_an_embeddings_endpoint_is_counted_and_stops_at_the_installs_cap(rig, store):
    server = await rig.server()
    server.pages["/v1/embeddings"] = {"data": [{"embedding": [1.0]}], "usage": {"prompt_tokens": 10**6}}
    models = rig.models(server.settings(), {"install": 0.131})
    config = MemoryConfig(embedder="text-embedding-3-large", embedder_url=server.url)
    embedder = make_embedder(config, Meter(models.budget, {}))
    rig.push_async_callback(embedder.close)
    await embedder.embed(["Some words"], "passage")
    with pytest.raises(OverBudget):
        await embedder.embed(["."], "passage")
    assert (await used(models, store)).cost == pytest.approx(0.13)
