"""Servers that send too much, or the wrong thing."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from agent.models import exchange
from agent.models.failures import Failure, classify
from agent.models.http import EventSplitter
from agent.models.lenient import find_json
from agent.models.types import ModelError
from tests.agent.models.rig import ask, events_of, every_protocol
from tests.servers.model import Reply

END = {"choices": [{"finish_reason": "stop"}]}


def saying(text):
    return {"choices": [{"delta": {"content": text}}]}


def nested(levels):
    return '{"a":' * levels + "1" + "}" * levels


async def test_a_reply_may_have_a_million_characters(rig):
    server, models = await rig.pair()
    million = [saying("x" * 100_000)] * 10
    server.script(Reply(events=[*million, END]), Reply(events=[*million, saying("x"), END]))
    assert len((await ask(models)).text) == 1_000_000
    with pytest.raises(ModelError, match="more than 1,000,000 characters"):
        await ask(models)


@every_protocol
async def test_a_reply_may_have_256_calls_with_arguments_100_levels_deep(rig, protocol):
    server, models = await rig.pair(protocol)
    server.script(Reply(calls=[("weather", {})] * 255 + [("weather", nested(100))]))
    assert len((await ask(models)).tool_calls) == 256
    for calls, cause in (
        ([("weather", {})] * 257, "256 tool calls"),
        ([("weather", nested(101))], "100 levels"),
        ([("weather", "[" * 2000 + "]" * 2000)], "100 levels"),
    ):
        server.script(Reply(calls=calls))
        with pytest.raises(ModelError, match=f"more than {cause}"):
            await ask(models)


def test_an_event_may_have_16_mib_in_however_many_pieces():
    splitter = EventSplitter()
    splitter.feed(b"data: " + b"x" * 58)
    for _ in range(16 * 2**20 // 64 - 1):
        splitter.feed(b"x" * 64)
    assert [len(data) for data in splitter.feed(b"\ndata: ")] == [16 * 2**20 - 6]
    with pytest.raises(Failure, match="endless"):
        splitter.feed(b"x" * (16 * 2**20 - 5) + b"\n")


@pytest.mark.parametrize(("status", "cause"), [(200, "more than 1 MiB"), (400, "rejected the request")])
async def test_a_response_without_end_is_cut_off(rig, monkeypatch, status, cause):
    async def babble(request):
        response = web.StreamResponse(status=status, headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        while True:
            await response.write(b": ping\n" * 1000)
            await asyncio.sleep(0)

    monkeypatch.setattr(exchange, "LONGEST_STREAM", 2**20)
    app = web.Application()
    app.router.add_post("/v1/chat/completions", babble)
    async with Server(app) as server:
        with pytest.raises(ModelError, match=cause):
            await ask(rig.models({"base_url": str(server.make_url("/v1")), "name": "a", "context": 8000}))


async def test_a_connection_that_closes_as_it_is_used_again_is_no_failure(rig):
    used = set()

    async def once_on_each_connection(request):
        if request.transport in used:
            request.transport.abort()
        used.add(request.transport)
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in (saying("Hi"), END))
        return web.Response(text=body, content_type="text/event-stream")

    app = web.Application()
    app.router.add_post("/v1/chat/completions", once_on_each_connection)
    async with Server(app) as server:
        models = rig.models({"base_url": str(server.make_url("/v1")), "name": "a", "context": 8000})
        assert [(await ask(models)).text for _ in range(3)] == ["Hi"] * 3
    assert not models.incidents


@pytest.mark.parametrize(
    ("protocol", "event"),
    [
        ("chat", {"usage": {"prompt_tokens_details": 1.5}}),
        ("chat", b'data: {"usage": {"a": ' + b"[" * 100_000 + b"\n\n"),
        ("anthropic", {"type": "message_start", "message": {"usage": [1]}}),
        (
            "anthropic",
            {"type": "content_block_start", "content_block": {"type": "tool_use", "id": 1, "name": 2}},
        ),
        ("responses", {"type": "response.completed", "response": {"incomplete_details": "why"}}),
        (
            "responses",
            {
                "type": "response.output_item.done",
                "item": {"type": "function_call", "call_id": "a", "name": [1]},
            },
        ),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_an_event_of_the_wrong_shape_is_tried_again(rig, protocol, event):
    server, models = await rig.pair(protocol)
    ending = [{"type": "message_stop"}] * (protocol == "anthropic")
    server.script(Reply(events=[event, *ending]), Reply("Fine."))
    assert (await ask(models)).text == "Fine."
    assert [incident.kind for incident in models.incidents] == ["broken stream"]


@pytest.mark.parametrize("count", [-5000, 1e30])
async def test_an_impossible_token_count_is_replaced_by_an_estimate(rig, count):
    server, models = await rig.pair()
    server.script(
        Reply(events=[saying("Hi"), END | {"usage": {"prompt_tokens": count, "completion_tokens": 2}}])
    )
    *_, done = await events_of(models)
    assert 0 < done.usage.input < 100


@pytest.mark.parametrize(
    "body", [b"[" * 60_000, b"maximum context length is " + b"1" * 5000], ids=["deep", "long"]
)
def test_an_outlandish_error_is_still_a_sentence(body):
    assert "some-model" in classify(400, body).sentence("some-model")


def test_json_that_could_not_be_stored_is_not_found():
    assert list(find_json(r'["\ud83e\udd9c"] ["\ud83e"]')) == [["🦜"]]
