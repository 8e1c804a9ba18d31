"""One-purpose tools, whose own confirmations can end a turn."""

import asyncio
import json

import pytest

from agent.confirming import is_covered
from tests.servers.model import Reply
from tests.support import until

REMEMBER = Reply(calls=[("remember_fact", {"fact": "Allergic to peanuts"})])
CONFIRMED = "✅ Remembered: Allergic to peanuts"


def facts(house):
    return [text for (text,) in house.query("select text from facts order by id")]


def results(house):
    return [m["content"] for m in house.model.requests[-1]["messages"] if m["role"] == "tool"]


async def test_a_fact_takes_one_model_call_and_is_said_once(house):
    house.model.script(REMEMBER, Reply("Hello."))
    async with house.app():
        assert await house.ask("ann", "Please remember that I'm allergic to peanuts") == CONFIRMED
        assert len(house.model.requests) == 1 and facts(house) == ["Allergic to peanuts"]
        assert await house.ask("ann", "Hi") == "Hello."
    roles = [message["role"] for message in house.model.requests[-1]["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]


async def test_a_turn_with_more_to_do_goes_on(house):
    house.model.script(REMEMBER, Reply("Try a lentil soup."))
    async with house.app():
        await house.ask("ann", "I'm allergic to peanuts. What should I cook tonight?")
        assert await house.texts("ann") == [CONFIRMED, "Try a lentil soup."]
    assert "has been shown" in results(house)[0]


async def test_a_confirmation_is_not_lost_when_the_rest_of_the_turn_fails(house):
    house.model.script(REMEMBER, *[Reply(status=400, error="no")] * 9)
    async with house.app():
        await house.ask("ann", "I'm allergic to peanuts. What should I cook tonight?")
        assert (await house.texts("ann"))[0] == CONFIRMED


async def test_a_confirmation_is_sent_once_through_a_crash(house):
    house.model.script(REMEMBER, Reply("Never seen.", stall=asyncio.Event()), Reply("Soup."))
    async with house.serve():
        await house.platform.say("ann", "I'm allergic to peanuts. What should I cook tonight?")
        await until(
            lambda: (
                len(house.model.requests) == 2
                and not house.query("select 1 from outbox where finished is null")
            )
        )
        await house.restart()
        await until(house.is_quiet)
        assert await house.texts("ann") == [CONFIRMED, "Soup."]


async def test_a_failed_call_beside_a_confirmed_one_goes_back_to_the_model(house):
    calls = [*REMEMBER.calls, ("forget_fact", {"fact": "cats"})]
    house.model.script(Reply(calls=calls), Reply("I knew nothing of cats."))
    async with house.app():
        await house.ask("ann", "Remember allergic to peanuts, forget cats")
        assert await house.texts("ann") == [CONFIRMED, "I knew nothing of cats."]


async def test_forgetting_takes_one_call_and_leaves_no_word(house):
    house.model.script(REMEMBER, Reply(calls=[("forget_fact", {"fact": "allergic to peanuts"})]))
    async with house.app():
        await house.ask("ann", "Remember that I am allergic to peanuts")
        assert (await house.ask("ann", "Forget that I am allergic to peanuts")).startswith("✅ Forgotten")
        assert len(house.model.requests) == 2
        assert not facts(house) and "peanuts" not in str(house.query("select text, detail from messages"))


async def test_a_fact_replaces_the_one_that_it_outdates(house):
    moved = {"fact": "Lives in Berlin", "replaces": "Porto"}
    house.model.script(Reply(calls=[("remember_fact", moved)]))
    async with house.app():
        await house.ask("ann", "/remember Lives in Porto")
        assert "In place of: Lives in Porto" in await house.ask("ann", "I live in Berlin now")


@pytest.mark.parametrize(
    ("request_", "call", "covered"),
    [
        (
            "Could you please remind me to call mum tomorrow at 5pm?",
            "set_reminder call mum tomorrow 5pm",
            True,
        ),
        ("Hi! Add milk to the shopping list please. Thanks!", "add_to_list milk shopping", True),
        ("Zahnarzt am 15.03. um 14:30 bitte", "Zahnarzt 15.03. 14:30", True),
        ("请明天早上八点提醒我吃药", "吃药 明天早上八点", True),
        ("Add milk to the list and tell me if it will rain", "add_to_list milk", False),
        ("What is the capital of Peru? Also add milk", "add_to_list milk", False),
        ("Yes", "add_to_list milk", False),
        ("Add milk. What's the weather?", "add_to_list milk", False),
        ("记住我对花生过敏，然后给我推荐一道晚饭吃的菜", "我对花生过敏", False),
    ],
)
def test_a_request_is_covered_only_if_no_clause_is_left(request_, call, covered):
    assert is_covered(request_, [call]) is covered


async def test_disabling_a_general_tool_disables_its_shorthands(house):
    house.config["agent"] = {"disabled_tools": ["memory"]}
    house.model.script(REMEMBER, Reply("I cannot."))
    async with house.app():
        await house.ask("ann", "Remember that I am allergic to peanuts")
    assert "remember_fact" not in json.dumps(house.model.requests[0]["tools"])
    assert "There is no tool" in results(house)[0] and not facts(house)


@pytest.mark.parametrize("guarded", ["memory", "remember_fact"])
async def test_a_hook_that_names_either_tool_blocks_the_call(house, guarded):
    seen = []

    def prepare(app):
        app.agent.hooks.add("before_tool_call", lambda _, name, given: "no" if name == guarded else None)
        app.agent.hooks.add(
            "after_tool_call", lambda _, name, given, result: seen.append((name, given["content"]))
        )

    house.model.script(REMEMBER, Reply("I cannot."))
    async with house.app(prepare):
        await house.ask("ann", "Remember that I am allergic to peanuts")
    assert results(house) == ["The call was blocked: no"] and not facts(house)
    assert seen == [("memory", "Allergic to peanuts")]


async def test_the_prompt_says_where_it_is_and_stays_short(house):
    room = await house.room("ann", "ben", "gus")
    house.model.script(*[Reply("Hi.")] * 4)
    async with house.app():
        await house.ask("ben", "Hello", room=room)
        await house.ask("ann", "Hello", room=room)
        await house.ask("ben", "Hello")
        await house.ask("gus", "Hello", room=room)
        assert "Ann" not in str(house.query("select epoch from sessions"))
    _, in_room, direct, to_guest = (body["messages"][0]["content"] for body in house.model.requests)
    assert "The Telegram group" in in_room and '"Ann" (admin), "Ben"' in in_room.replace(
        '"Ben", "Ann" (admin)', '"Ann" (admin), "Ben"'
    )
    assert (
        'A private chat in Telegram with "Ben" (member)' in direct
        and 'Other members: "Ann" (admin)' in direct
    )
    assert "Their groups" in direct and "/digest" in direct
    assert "Ann" not in to_guest and "/digest" not in to_guest
    assert "The sandbox has Python 3" in direct
    first = house.model.requests[2]
    assert len(json.dumps(first, ensure_ascii=False, separators=(",", ":"))) / 4 <= 2000
    assert first["tools"][0]["function"]["name"] != "terminal"


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("text to speech", "Nothing matches"),
        ("search files", '"name":"search_files"'),
        ("calculate", "already: calculate"),
    ],
)
async def test_find_tools_says_what_fits_or_that_nothing_does(house, query, said):
    house.model.script(Reply(calls=[("find_tools", {"query": query})]), Reply("So."))
    async with house.app():
        await house.ask("ann", "Look")
    assert said in results(house)[0]


async def test_find_tools_names_a_server_that_did_not_start(house):
    house.config["mcp"] = {"shop": {"command": "no-such-program"}}
    house.model.script(Reply(calls=[("find_tools", {"query": "shop"})]), Reply("So."))
    async with house.app():
        await house.ask("ann", "Look")
    assert "The MCP server shop did not start" in results(house)[0]
