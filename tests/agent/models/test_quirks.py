"""Providers as they really are."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.models import failures
from agent.models.surrogates import SurrogateJoiner
from agent.models.thinking import ThinkingFilter
from agent.models.types import ContentFiltered, Message, ModelError, ModelOutage, TextDelta, ToolSpec
from tests.agent.models.rig import SPENDER, ask, events_of, every_protocol, results_for
from tests.servers import model_quirks as real
from tests.servers.model import Reply, last_text

COUNTRY = {"code": "unsupported_country_region_territory", "message": "Country or region not supported"}


@pytest.mark.parametrize(
    ("reply", "kind", "said"),
    [
        (real.from_openrouter({"message": "Unknown name 'x'"}), failures.BAD_REQUEST, "Unknown name 'x'"),
        (real.from_openrouter("Upstream is on fire", 502), failures.OVERLOAD, "on fire"),
        (real.from_openrouter("No", error_type="context_length_exceeded"), failures.OVERFLOW, "too long"),
        (real.from_openrouter("No", 403, error_type="content_policy_violation"), failures.FILTERED, "filter"),
        (real.from_openrouter(COUNTRY, 403), failures.REGION, "country or region"),
        (real.refusal("User location is not supported for the API use."), failures.REGION, "location"),
        (real.moderated("my budget is exceeded; the prompt is too long"), failures.FILTERED, "harassment"),
        (real.refusal("系统检测到输入可能包含敏感内容"), failures.FILTERED, "敏感"),
        (real.refusal("Your key has no access to this model", 403), failures.AUTH, "API key"),
        (Reply(status=403, error=b"<html>Blocked. token=1</html>"), failures.FORBIDDEN, "HTTP 403"),
        (real.refusal("model requires more system memory", 500), failures.OVERLOAD, "more system memory"),
        (real.refusal("Request too large on tokens per min (TPM)", 429), failures.OVERFLOW, "too long"),
        (real.refusal("half an emoji: \ud83d."), failures.BAD_REQUEST, "half an emoji"),
        (real.gemini_quota("Day", "20s"), failures.DAILY_QUOTA, "quota for the day"),
        (real.groq_bad_call("the budget is exceeded"), failures.BAD_CALL, "tool calls"),
    ],
)
def test_an_error_is_named_by_its_true_cause(reply, kind, said):
    body = reply.error if isinstance(reply.error, bytes) else json.dumps(reply.error).encode()
    failure = failures.classify(reply.status, body)
    assert failure.kind is kind
    assert said in failure.sentence("some-model")


async def test_a_cause_behind_openrouter_is_repaired(rig):
    server, models = await rig.pair(effort="max")
    server.script(real.from_openrouter({"message": "Invalid value for reasoning_effort: 'max'"}))
    await ask(models)
    assert [body["reasoning_effort"] for body in server.requests] == ["max", "high"]


async def test_moderation_does_not_rest_the_model(rig):
    main, spare = await rig.server(), await rig.server(name="spare")
    models = rig.models(main.settings(fallbacks=[spare.settings()]))
    main.script(real.moderated("Hi"), "Main.")
    spare.script(real.moderated("Hi"))
    with pytest.raises(ContentFiltered):
        await ask(models)
    assert (await ask(models)).text == "Main."


@pytest.mark.parametrize(("period", "wait", "said"), [("Minute", 41, "limiting"), ("Day", 0, "for the day")])
async def test_geminis_quotas_are_read_from_the_body(rig, period, wait, said):
    server, models = await rig.pair()
    server.respond = lambda body: real.gemini_quota(period, "41s")
    with pytest.raises(ModelOutage, match=said) as raised:
        await ask(models)
    assert (len(server.requests), raised.value.retry_after) == (1, wait)


@pytest.mark.parametrize(("name", "refusals"), [("gpt-4.1", 0), ("gpt-4o", 0), ("our-deployment", 1)])
async def test_a_model_that_does_not_reason_is_not_asked_for_reasoning(rig, name, refusals):
    server = await rig.server("responses", name=name)
    server.rules.append(real.no_reasoning_to_include)
    for _restart in range(2):
        await ask(rig.models(server.settings(provider="vllm")))
    assert len(server.rejected) == refusals


async def test_an_optional_field_that_a_server_refuses_is_left_out(rig):
    server, models = await rig.pair()
    server.rules.append(real.refusing("stream_options", answer=real.refusal("Extra input: stream_options")))
    assert (await ask(models)).text


@pytest.mark.parametrize("offers_responses", [True, False])
async def test_gpt_behind_a_gateway_gets_its_tools(rig, offers_responses):
    server, models = await rig.pair(effort="high", max_output=5000)
    server.rules.append(real.gpt_on_chat_completions)
    if offers_responses:
        server.routes["/v1/responses"] = "responses"
    server.script(Reply(calls=[("weather", {})], reasoning="hmm"), "Sunny.")
    first = await ask(models)
    refused = len(server.rejected)
    assert (await ask(models, [Message("user", "Hi"), first, *results_for(first)])).text == "Sunny."
    assert len(server.rejected) == refused
    last = server.requests[-1]
    assert last["reasoning"] == {"effort": "high"} if offers_responses else last["reasoning_effort"] == "none"


async def test_bedrocks_other_route_is_tried(rig):
    server = await rig.server()
    server.routes["/openai/v1/chat/completions"] = "chat"
    server.script(real.refusal("model `new.model` isn't supported on this route"))
    models = rig.models(server.settings())
    await ask(models)
    del server.routes["/v1/chat/completions"]
    assert (await ask(models)).text


@pytest.mark.parametrize(("name", "shown"), [("glm:cloud", {}), ("alias", {"remote_host": "https://x"})])
async def test_a_model_in_ollamas_cloud_has_its_own_window(rig, name, shown):
    server = await rig.server(name=name)
    server.pages["/api/ps"] = {"models": []}
    server.pages["/api/show"] = shown | {"model_info": {"glm.context_length": 200_000}}
    models = rig.models(server.settings(provider="ollama"))
    await ask(models, "word " * 9000)
    assert (await models.capabilities()).context == 200_000


@pytest.mark.parametrize(("name", "refusals"), [("claude-opus-5-5", 0), ("alias", 1)])
async def test_a_model_that_must_think_thinks_little_and_keeps_its_thoughts(rig, name, refusals):
    server = await rig.server("anthropic", name=name)
    models = rig.models(server.settings(provider="vllm"))
    server.rules.append(real.always_thinks)
    server.script(Reply("Yes.", reasoning="a kept thought"))
    history = [Message("user", "Hi"), await ask(models), Message("user", "And?")]
    await ask(models, history, effort="none")
    assert len(server.rejected) == refusals
    assert server.requests[-1]["output_config"] == {"effort": "low"}
    assert "a kept thought" in json.dumps(server.requests[-1])
    assert models.nearest_effort("", "none") == "low"


@pytest.mark.parametrize(("name", "refusals"), [("claude-sonnet-5-6", 0), ("alias", 1)])
async def test_thinking_is_sent_back_only_after_the_prefix_that_it_followed(rig, name, refusals):
    server = await rig.server("anthropic", name=name)
    server.rules.append(real.checks_the_prefix)
    server.habits.append(real.signs_the_prefix)
    server.respond = lambda body: Reply("Yes.", reasoning=f"thought {len(body['messages']) // 2}")
    history = []
    for system in ("First", "First", "Second", "Second", "Third", "Third", "Third"):
        restarted = rig.models(server.settings(provider="vllm"))
        history.append(Message("user", "And?"))
        history.append(await ask(restarted, history, system=system))
    assert len(server.rejected) == refusals
    assert [n for n in range(7) if f"thought {n}" in json.dumps(server.requests[-1])] == [4, 5]


async def test_messages_in_a_row_are_joined_for_a_template_that_demands_turns(rig):
    server, models = await rig.pair()
    server.rules.append(real.alternation)
    await ask(models, [Message("user", "One"), Message("user", "Two")])
    assert last_text(server.requests[-1]) == "One\n\nTwo"


@pytest.mark.parametrize(
    ("protocol", "finish", "cause"),
    [
        ("chat", "length", "output limit"),
        ("chat", "MAX_TOKENS", "output limit"),
        ("chat", "content_filter", "content filter"),
        ("chat", "sensitive", "content filter"),
        ("responses", "max_output_tokens", "output limit"),
        ("responses", "content_filter", "content filter"),
        ("anthropic", "model_context_window_exceeded", "output limit"),
        ("anthropic", "refusal", "content filter"),
    ],
)
async def test_a_cut_reply_says_so_below_its_code(rig, protocol, finish, cause):
    server, models = await rig.pair(protocol)
    server.script(Reply("Run:\n```sh\nrm -r /tmp", finish=finish))
    text, mark = (await ask(models)).text.split("\n\n")
    assert text == "Run:\n```sh\nrm -r /tmp\n```"
    assert "cut short" in mark and cause in mark


@pytest.mark.parametrize("finish", ["insufficient_system_resource", "aborted", "network_error"])
async def test_a_reply_that_the_server_gave_up_is_asked_for_again(rig, finish):
    server, models = await rig.pair()
    server.script(Reply("Half a", finish=finish), Reply("Whole.", finish="eos"))
    assert (await ask(models)).text == "Whole."


@every_protocol
async def test_a_limit_that_thinking_used_up_is_not_met_twice(rig, protocol):
    server, models = await rig.pair(protocol, max_output=16_384)
    server.respond = lambda body: Reply(reasoning="on and on", length=True)
    for effort, tries in (("high", 2), ("low", 1)):
        server.requests.clear()
        with pytest.raises(ModelError, match="before it finished thinking"):
            await ask(models, effort=effort)
        assert len(server.requests) == tries
        assert '"low"' in json.dumps(server.requests[-1])


async def test_a_short_answers_bound_makes_room_for_thinking(rig):
    server, models = await rig.pair()
    server.respond = lambda body: "Brief." if body["max_tokens"] > 500 else Reply(reasoning="hm", length=True)
    assert await models.complete("Sum up.", "This.", SPENDER, max_tokens=500) == "Brief."


async def test_the_model_is_told_of_a_call_that_the_provider_could_not_read(rig):
    server, models = await rig.pair()
    server.script(real.groq_bad_call("<function=weather"), Reply(calls=[("weather", {"city": "Oslo"})]))
    assert (await ask(models)).tool_calls
    assert "Failed to call a function" in last_text(server.requests[-1])


async def test_an_object_with_no_declared_keys_is_asked_for_as_text(rig):
    server, models = await rig.pair()
    server.habits.append(real.holds_to_the_schema)
    rows = {"type": "array", "items": {"type": "object"}}
    tool = ToolSpec("add", "", {"type": "object", "properties": {"rows": rows}})
    server.script(Reply(calls=[("add", {"rows": [{"a": 1}]})]))
    [call] = (await ask(models, tools=[tool])).tool_calls
    assert json.loads(call.arguments) == {"rows": ['{"a": 1}']}


async def test_half_a_character_breaks_nothing(rig):
    server, models = await rig.pair()
    call = {"id": "1", "function": {"name": "weather", "arguments": '{"city": "\\ud83d!"}'}}
    deltas = [{"content": "Hi \ud83d"}, {"content": "\ude00 \udc00"}, {"tool_calls": [call]}]
    events = [f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode() for delta in deltas]
    server.script(Reply(events=[*events, b"data: [DONE]\n\n"]))
    answer = await ask(models)
    assert answer.text == "Hi 😀 \ufffd"
    assert json.loads(answer.tool_calls[0].arguments) == {"city": "\ufffd!"}


@given(st.text('a\\u"d8😀é𝄞'), st.integers(1, 4))
def test_text_survives_being_cut_at_any_utf16_unit(text, size):
    units, joiner = text.encode("utf-16-le"), SurrogateJoiner()
    cut = (units[at : at + 2 * size] for at in range(0, len(units), 2 * size))
    documents = (json.dumps(piece.decode("utf-16-le", "surrogatepass")).encode() for piece in cut)
    assert "".join(json.loads(joiner.feed(document)) for document in documents) == text


async def test_reasoning_with_no_opening_tag_is_taken_back_and_then_held_back(rig):
    server, models = await rig.pair()
    server.respond = lambda body: Reply("They want a sum.\n</think>\n\nFour.", pace=0.002)
    assert (await ask(models)).text == "Four."
    assert (await events_of(models))[:-1] == [TextDelta("Four.")]
    server.script(Reply("They want", length=True), "No thought at all.")
    assert (await ask(models)).text == "No thought at all."


@pytest.mark.parametrize("expected", [False, True])
@pytest.mark.parametrize(
    "text", ["It ends with </think> here", "Write `</think>`.", 'The "</think>" tag', "So <think>a</think> b"]
)
def test_a_closing_tag_that_is_talked_about_stays(text, expected):
    thinking = ThinkingFilter(expected)
    assert "".join(map(thinking.feed, text)) + thinking.flush() == text
