import json
import time
from types import SimpleNamespace

import pytest

from agent.models import router
from agent.models.exchange import UNSEEN_IMAGE
from agent.models.types import ContextOverflow, Message, ModelError
from tests.agent.models.rig import SPENDER, ask, every_protocol, results_for
from tests.servers.model import Reply
from tests.servers.model_streams import SIGNATURE

TROUBLES = [
    (Reply(status=429), 2, "limiting requests"),
    (Reply(status=429, headers={"Retry-After": "3600"}), 1, "limiting requests"),
    (Reply(status=429, error={"error": {"code": "insufficient_quota", "message": "No."}}), 1, "quota"),
    (Reply(status=503), 2, "overloaded or down"),
    (Reply(status=402), 1, "quota"),
    (Reply(status=403, error="Key budget exceeded"), 1, "quota"),
    (Reply(status=400, error="Your credit balance is too low"), 1, "quota"),
    (Reply(status=400, error=[{"error": {"message": "API key not valid."}}]), 1, "API key"),
]


@pytest.mark.parametrize(("trouble", "tries", "cause"), TROUBLES)
async def test_the_fallback_answers_and_the_failing_model_is_rested(rig, trouble, tries, cause):
    main, spare = await rig.server(), await rig.server("anthropic", name="spare")
    models = rig.models(main.settings(fallbacks=[spare.settings()]))
    main.respond, spare.respond = lambda body: trouble, lambda body: "From the spare."
    assert [(await ask(models)).text for _ in range(2)] == ["From the spare."] * 2
    assert len(main.requests) == tries

    spare.context = 10
    with pytest.raises(ModelError, match=cause) as raised:
        await ask(models)
    assert not isinstance(raised.value, ContextOverflow)
    main.script(Reply("Back."))
    assert (await ask(models)).text == "Back."


async def test_a_server_that_is_down_or_silent_is_named(rig):
    server = await rig.server()
    server.respond = lambda body: Reply("a b c", pace=60)
    with pytest.raises(ModelError, match="took too long"):
        await ask(rig.models(server.settings(timeout=0.05)))
    await server.__aexit__()
    with pytest.raises(ModelError, match=r"cannot be reached \(no connection\)"):
        await ask(rig.models(server.settings()))


async def test_auxiliary_work_has_its_own_chain_and_a_bare_name_stays_on_the_server(rig):
    main, cheap = await rig.server(), await rig.server(name="cheap")
    models = rig.models(main.settings(auxiliary=[cheap.settings(), "small"]))
    cheap.script(Reply("First."), Reply(status=402))
    assert await models.complete("Sum up.", "This.", SPENDER) == "First."
    await models.complete("Sum up.", "This.", SPENDER)
    await ask(models, model="large")
    assert [body["model"] for body in main.requests] == ["small", "large"]
    assert {headers["Authorization"] for headers in main.headers} == {"Bearer test-model-key"}


@pytest.mark.parametrize("protocol", ["anthropic", "responses"])
async def test_rejected_signatures_are_dropped_for_good_and_the_text_is_kept(rig, protocol):
    server, models = await rig.pair(protocol)
    server.script(Reply("Looking.", [("weather", {})], reasoning="hmm"))
    first = await ask(models)
    refusal = Reply(status=400, error="Invalid `signature` in `thinking` block")
    server.respond = lambda body: refusal if SIGNATURE in json.dumps(body) else "Sunny."
    for _ in range(2):
        assert (await ask(models, [Message("user", "Hi"), first, *results_for(first)])).text == "Sunny."
    assert len(server.requests) == 4
    assert "Looking." in json.dumps(server.requests[-1])


@every_protocol
@pytest.mark.parametrize(
    ("error", "blind"),
    [("This model does not support image input", True), ("Could not process image", False)],
)
async def test_a_rejected_image_becomes_a_note_and_is_not_sent_again(rig, tmp_path, protocol, error, blind):
    server, models = await rig.pair(protocol)
    (photo := tmp_path / "photo.png").write_bytes(b"pixels")
    server.respond = lambda body: (
        Reply(status=400, error=error) if "cGl4ZWxz" in json.dumps(body) else "Pity."
    )
    for _ in range(2):
        assert (await ask(models, [Message("user", "Look", [photo])])).text == "Pity."
    assert len(server.requests) == 3
    assert UNSEEN_IMAGE in json.dumps(server.requests[-1])
    assert "photo.png" not in json.dumps(server.requests)
    assert (await models.capabilities()).vision != blind


@every_protocol
async def test_a_lost_image_is_noted(rig, tmp_path, protocol):
    server, models = await rig.pair(protocol)
    await ask(models, [Message("user", "Look", [tmp_path / "gone.png"])])
    assert UNSEEN_IMAGE in json.dumps(server.requests)


async def test_an_effort_or_tools_that_the_model_lacks_are_left_out(rig):
    server, models = await rig.pair(effort="high")
    server.script(
        Reply(status=400, error="Unsupported parameter: 'reasoning_effort'"),
        Reply(status=400, error="gemma does not support tools"),
    )
    await ask(models)
    await ask(models)
    sent = [(body.get("reasoning_effort"), "tools" in body) for body in server.requests]
    assert sent == [("high", True), (None, True), (None, False), (None, False)]


async def test_the_proxy_variables_are_obeyed(rig):
    proxy = await rig.server()  # a proxy for plain HTTP is sent the request itself
    env = {"HTTP_PROXY": proxy.url.removesuffix("/v1")}
    await ask(rig.models({"base_url": "http://model.invalid/v1", "name": "test-model"}, env=env))
    assert proxy.headers[0]["Host"] == "model.invalid"

    settings = {"base_url": "http://model.invalid/v1", "name": "test-model", "context": 9000}
    await proxy.__aexit__()
    with pytest.raises(ModelError, match="the proxy failed"):
        await ask(rig.models(settings, env={"all_proxy": env["HTTP_PROXY"].replace("http", "socks5h")}))


async def test_a_thinking_budget_is_not_taken_for_the_accounts(rig):
    server, models = await rig.pair(effort="none")
    server.script(Reply(status=400, error="Budget 0 is invalid. This model only works in thinking mode."))
    await ask(models)
    assert [body.get("reasoning_effort") for body in server.requests] == ["none", "low"]


@pytest.mark.parametrize(
    "error",
    [Reply(status=413, error="Too large"), Reply(status=400, error="Provisioned use is not supported")],
)
async def test_an_error_that_is_not_about_the_model_teaches_nothing_of_it(rig, tmp_path, error):
    server, models = await rig.pair(context=100_000)
    (photo := tmp_path / "photo.png").write_bytes(b"pixels")
    server.script(error)
    with pytest.raises(ModelError):
        await ask(models, [Message("user", "Look", [photo])])
    capabilities = await models.capabilities()
    assert (capabilities.context, capabilities.vision) == (100_000, True)


@pytest.mark.parametrize(("status", "seconds"), [(429, 30), (503, 30), (404, 60), (402, 600), (401, 600)])
async def test_a_rested_model_comes_first_again_when_its_time_is_up(rig, monkeypatch, status, seconds):
    monkeypatch.setattr(router, "time", clock := SimpleNamespace(time=time.time, monotonic=lambda: 0))
    main, spare = await rig.server(), await rig.server(name="spare")
    models = rig.models(main.settings(fallbacks=[spare.settings()]))
    main.respond, spare.respond = lambda body: Reply(status=status), lambda body: "Spare."
    await ask(models)
    main.respond = lambda body: "Main."
    clock.monotonic = lambda: seconds - 1
    assert (await ask(models)).text == "Spare."
    clock.monotonic = lambda: seconds
    assert (await ask(models)).text == "Main."
