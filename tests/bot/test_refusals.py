"""No error leaves a chat broken for good."""

import json

import pytest

from agent.tools.base import tool
from tests.servers import model_quirks as real
from tests.servers.model import DEFAULT_ANSWER, Reply, last_text

UNKNOWN = real.refusal("Ungültige Eingabe", 422)
REFUSALS = [real.INSPECTION, real.moderated("quince"), UNKNOWN, Reply(status=403, error=b"<html>No</html>")]


def last_prompt(house):
    """Of a turn: a request without tools is work in the background."""
    return json.dumps([request for request in house.model.requests if "tools" in request][-1])


def with_reader(text):
    @tool("read")
    async def read_page(context) -> str:
        """Read."""
        return text

    return lambda app: app.agent.toolbox.add(read_page)


async def is_healed(house):
    """The next message takes one call, and gets its answer alone."""
    before = len(house.model.requests)
    return await house.ask("ann", "And now?") == DEFAULT_ANSWER and len(house.model.requests) == before + 1


@pytest.mark.parametrize("refusal", REFUSALS)
async def test_a_refused_message_is_left_out_and_its_sender_is_told(house, refusal):
    house.model.rules.append(real.refusing("quince", answer=refusal))
    async with house.app():
        await house.ask("ann", "I like pears")
        assert "left your message out" in await house.ask("ann", "Tell me about quince")
    async with house.app():
        assert await is_healed(house)
        assert "I like pears" in last_prompt(house)


async def test_a_reply_that_is_always_withheld_counts_as_a_refusal_and_can_be_retried(house):
    house.model.respond = lambda body: Reply(finish="content_filter") if "quince" in str(body) else "Fine."
    async with house.app():
        assert "content filter" in await house.ask("ann", "Tell me about quince")
        house.model.respond = lambda body: last_text(body)
        assert "quince" in await house.ask("ann", "/retry")


async def test_a_refused_result_is_left_out_and_the_turn_goes_on(house):
    house.model.rules.append(real.refusing("quince"))
    house.model.script(Reply(calls=[("read_page", {})]))
    async with house.app(with_reader("All about quince")):
        said = await house.ask("ann", "Read the page")
        assert "content filter blocks a tool's call or result" in said and said.endswith(DEFAULT_ANSWER)
        assert await is_healed(house)


@pytest.mark.parametrize("refusal", [real.INSPECTION, UNKNOWN])
async def test_only_the_refused_messages_deep_in_the_history_are_left_out(house, refusal):
    async with house.app():
        for number in range(8):
            await house.ask("ann", f"Fruit {number}: {'quince' if number in (1, 5) else 'pear'}")
        house.model.rules.append(real.refusing("quince", answer=refusal))
        said = await house.ask("ann", "What shall we cook?")
        assert "2 earlier messages" in said and said.endswith(DEFAULT_ANSWER)
        assert await is_healed(house)
        assert [n for n in range(8) if f"Fruit {n}" not in last_prompt(house)] == [1, 5]

        house.model.rules.clear()
        await house.ask("ann", "/model another")
        await house.ask("ann", "And you?")
        assert "Fruit 5: quince" in last_prompt(house)


async def test_of_two_messages_that_are_refused_only_together_the_older_goes(house):
    house.model.rules.append(real.refusing("quince", "medlar"))
    async with house.app():
        await house.ask("ann", "I have quince")
        assert (await house.ask("ann", "I have medlar")).endswith(DEFAULT_ANSWER)
        assert "medlar" in last_prompt(house)


async def test_a_refused_fact_is_left_out_of_the_prompt_and_the_notes(house):
    async with house.app():
        for fact in ("I grow quince", "I grow pears"):
            await house.ask("ann", f"/remember {fact}")
        await house.ask("ann", "The quince harvest is in October")
        await house.ask("ann", "/new")
        house.model.rules.append(real.refusing("quince"))
        said = await house.ask("ann", "When is the harvest?")
        assert "something that I remember" in said and said.endswith(DEFAULT_ANSWER)
        assert await is_healed(house)
        assert "I grow pears" in last_prompt(house)


async def test_a_refused_line_of_the_summary_goes_and_the_summariser_skips_what_it_may_not_read(house):
    summary = "## Goal\nKeep pears\n## Progress\nPicked quince"
    house.model.respond = lambda body: DEFAULT_ANSWER if "tools" in body else summary
    async with house.app():
        for number in range(6):
            await house.ask("ann", f"{'Medlar' if number == 1 else 'Part'} {number}: " + "the garden. " * 60)
        house.model.rules.append(real.refusing("Medlar"))
        assert "could not" not in await house.ask("ann", "/compact")
        house.model.rules.append(real.refusing("quince"))
        assert "summary" in await house.ask("ann", "What shall we cook?")
        assert await is_healed(house)
        assert "Keep pears" in last_prompt(house) and "are missing" in last_prompt(house)


async def test_a_call_that_the_provider_will_not_take_back_is_left_out(house):
    house.model.rules.append(real.refusing("<|channel|>", answer=real.refusal("Invalid 'name'")))
    house.model.script(Reply(calls=[("todo<|channel|>", {})]))
    async with house.app():
        assert (await house.ask("ann", "Go on")).endswith(DEFAULT_ANSWER)
        assert await is_healed(house)


async def test_a_failed_turn_breaks_no_template_that_demands_turns(house):
    house.model.rules.append(lambda body: real.alternation(body) and UNKNOWN)
    house.model.script(Reply(status=401))
    async with house.app():
        await house.ask("ann", "One")
        assert (await house.ask("ann", "Two")).endswith(DEFAULT_ANSWER)
        assert await is_healed(house)


async def test_a_history_that_gets_only_empty_replies_is_mended_at_the_next_message(house, monkeypatch):
    monkeypatch.setattr("agent.models.router.FIRST_PAUSE", 0.001)
    house.model.respond = lambda body: Reply() if "quince" in str(body) else DEFAULT_ANSWER
    async with house.app():
        assert "empty reply" in await house.ask("ann", "Tell me about quince")
        assert (await house.ask("ann", "Pears, then?")).endswith(DEFAULT_ANSWER)


async def test_an_internal_error_that_a_message_causes_is_not_waited_out(house, monkeypatch):
    monkeypatch.setattr("agent.models.router.FIRST_PAUSE", 0.001)
    monkeypatch.setattr("bot.gateway.waiting.FIRST_PAUSE", 0.001)
    house.model.rules.append(real.refusing("quince", answer=real.refusal("Template error", 500)))
    async with house.app():
        assert "left your message out" in await house.ask("ann", "Tell me about quince")
        assert await is_healed(house)


async def test_an_overflow_in_unknown_words_leads_to_a_summary(house, monkeypatch):
    monkeypatch.setattr("agent.models.router.FIRST_PAUSE", 0.001)
    house.model.rules.append(real.hidden_window(30_000, real.refusal("입력이 너무 깁니다")))
    async with house.app() as app:
        for number in range(10):
            assert await house.ask("ann", f"Part {number}: " + "the garden. " * 300) == DEFAULT_ANSWER
        assert house.model.rejected and "<summary>" in last_prompt(house)
        assert (await app.models.capabilities()).context <= 8000


@pytest.mark.parametrize("by_tool", [False, True])
async def test_one_text_that_is_too_long_in_unknown_words_is_clipped(house, by_tool):
    house.model.rules.append(real.hidden_window(25_000, UNKNOWN))
    long = "园" * 4000
    house.model.script(*[Reply(calls=[("read_page", {})])] * by_tool)
    async with house.app(with_reader("园" * 5000)):
        assert await house.ask("ann", "Read it" if by_tool else long) == DEFAULT_ANSWER
        assert "clipped to fit" in last_prompt(house)


@pytest.mark.parametrize("lasting", [True, False])
async def test_an_error_that_is_not_the_historys_fault_costs_none_of_it(house, lasting):
    async with house.app() as app:
        await house.ask("ann", "园" * 3000)
        house.model.script(*[UNKNOWN] * (1 + lasting))
        assert ("Ungültige Eingabe" if lasting else DEFAULT_ANSWER) in await house.ask("ann", "Pears?")
        assert await is_healed(house)
        assert "Left out" not in last_prompt(house)
        assert (await app.models.capabilities()).context == house.model.context
