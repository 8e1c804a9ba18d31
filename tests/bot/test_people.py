import asyncio
import json
import re

import pytest

from tests.servers.model import DEFAULT_ANSWER, Reply, last_text
from tests.support import until


async def press(house, name, label):
    chat = await house.platform.direct_chat(name)
    before = len(await house.texts(name))
    message = [shown for shown in await house.platform.shown(chat) if label in shown.buttons][-1]
    await house.platform.press(name, chat, message.id, label)

    async def answered():
        return (await house.texts(name))[before:] and house.is_quiet()

    await until(answered)
    return (await house.texts(name))[before]


async def link(house, first, second):
    code = re.search(r"/link (\w{8})", await house.ask(first, "/link"))[1]
    await house.ask(second, f"/link {code}")
    await press(house, first, "Link")
    return await press(house, second, "Link")


def search_for(house, query):
    house.model.script(Reply(calls=[("session_search", {"query": query})]), Reply("Searched."))


async def test_a_stranger_gets_one_code_and_reaches_the_model_only_once_paired(house, caplog):
    async with house.app():
        code = re.search(r"/pair (\w{8})", await house.ask("dan", "hello"))[1]
        await house.platform.say("dan", "hello?")
        assert code in await house.ask("ann", "/pair")
        assert (len(await house.texts("dan")), house.model.requests) == (1, [])
        assert "member" in await house.ask("ann", f"/pair {code.lower()}")
        assert "unknown or has expired" in await house.ask("ann", f"/pair {code}")
        assert await house.ask("dan", "hello") == DEFAULT_ANSWER
        assert "pair person" in await house.ask("ann", "/audit")
    assert f"user {await house.platform.user('dan')}" in caplog.text


async def test_an_empty_allow_list_admits_nobody(house):
    house.config["channels"]["telegram"] |= {"allow": [], "admins": []}
    async with house.app():
        assert "don't know you" in await house.ask("ben", "hello")
    assert house.model.requests == []


async def test_a_room_is_overheard_but_only_a_mention_calls_the_model(house):
    room = await house.room("ben", "dan")
    async with house.app():
        await house.platform.say("ben", "Shall we meet?", room=room)
        await house.platform.say("dan", "Friday suits me", room=room)
        await house.ask("dan", "Who suggested Friday?", room=room)
        assert "Friday" not in await house.ask("ben", "/search suits", room=room)
        assert "don't know you" in await house.ask("dan", "hello")
    (request,) = house.model.requests
    assert re.search(r"\d\] Ben: Shall we meet\?\n\[.*\d\] Dan: Friday suits me", last_text(request))


async def test_a_guest_may_talk_in_a_room_but_not_use_a_members_tools(house):
    room = await house.room("dan")
    house.model.script(Reply(calls=[("todo", {"add": ["x"]})]), Reply("I cannot."))
    async with house.app():
        await house.ask("dan", "add x", room=room)
    assert "needs the member role" in last_text(house.model.requests[1])


async def test_an_admin_allows_a_room_from_inside_it_and_private_answers_stay_out(house):
    room = await house.platform.room("ann", "ben")
    async with house.app():
        await house.platform.say("ben", "hello", room=room, mention=True)
        await house.platform.say("ben", "/room allow", room=room)
        assert "allowed" in await house.ask("ann", "/room allow", room=room)
        assert await house.ask("ben", "hello", room=room) == DEFAULT_ANSWER
        assert "direct chat" in await house.ask("ann", "/people", room=room)
        await house.ask("ann", "/room mention off", room=room)
        assert await house.ask("ben", "no mention", room=room, mention=False) == DEFAULT_ANSWER
    assert len(house.model.requests) == 2
    assert "member" in (await house.texts("ann"))[-1]


async def test_a_group_that_becomes_a_supergroup_keeps_its_session(house):
    room = await house.room("ben")
    async with house.app():
        await house.ask("ben", "the code is 7741", room=room)
        moved = await house.platform.migrate("ben", room)
        await house.ask("ben", "again?", room=moved)
    assert len(house.model.requests[1]["messages"]) == 4


async def test_a_direct_chat_searches_a_room_only_while_one_is_in_it(house):
    room = await house.room("ben", "cat")
    async with house.app():
        await house.ask("cat", "hello", room=room)
        await house.ask("ben", "the gate code is 7741", room=room)
        await house.ask("cat", "my diary code is 9932")
        search_for(house, "gate code")
        await house.ask("cat", "look it up")
        inside = last_text(house.model.requests[-1])
        search_for(house, "diary code")
        await house.ask("cat", "look it up", room=room)
        from_the_room = str(house.model.requests[-1])
        await house.platform.leave("cat", room)
        await house.ask("cat", "/new")
        search_for(house, "gate code")
        await house.ask("cat", "look it up")
    assert "7741" in inside
    assert "9932" not in from_the_room
    assert "7741" not in str(house.model.requests[-1])


async def test_a_deleted_message_is_dropped_wherever_it_is(house):
    house.model.script(Reply("Never finished.", stall=asyncio.Event()))
    async with house.app() as app:
        await house.platform.say("ben", "my password is hunter2")
        await until(lambda: house.model.streaming)
        await app.channels["telegram"].deleted(house.query("select source_id from inbox")[0][0])
        assert await house.ask("ben", "hello") == DEFAULT_ANSWER
    assert "hunter2" not in str(house.model.requests[-1])


async def test_linking_needs_both_chats_and_unlinking_undoes_it(house):
    house.model.script(
        Reply(calls=[("memory", {"action": "add", "target": "user", "content": "Keeps bees"})])
    )
    async with house.app():
        await house.ask("ben", "I keep bees")
        code = re.search(r"/link (\w{8})", await house.ask("ben", "/link"))[1]
        assert "you?" in await house.ask("dan", f"/link {code}")
        assert "unknown, used or expired" in await house.ask("cat", f"/link confirm {code}")
        assert "other chat too" in await press(house, "dan", "Link")
        assert "no role" in await house.ask("dan", "/whoami")
        assert "linked" in await press(house, "ben", "Link")
        await house.ask("dan", "hello")
        assert "Keeps bees" in str(house.model.requests[-1])
        await house.ask("dan", "/unlink")
        assert "don't know you" in await house.ask("dan", "hello")


async def test_blocking_stops_a_running_turn_and_all_later_ones(house):
    house.model.script(Reply("Never finished.", stall=asyncio.Event()))
    async with house.app():
        await house.platform.say("ben", "a private matter")
        await until(lambda: house.model.streaming)
        listing = await house.ask_meanwhile("ann", "/runs")
        assert "running" in listing and "private" not in listing
        assert "is blocked" in await house.ask("ann", "/block ben")
        await house.platform.say("ben", "hello?")
        assert "yourself" in await house.ask("ann", "/role ann guest")
        await house.ask("ann", "/unblock ben")
        assert await house.ask("ben", "hello") == DEFAULT_ANSWER
    assert len(house.model.requests) == 2


async def test_the_time_zone_travels_with_the_message(house):
    async with house.app():
        assert "Did you mean Europe/Berlin?" in await house.ask("ben", "/timezone Berlinn")
        await house.ask("ben", "/timezone tokyo")
        await house.ask("ben", "hello")
    assert "Asia/Tokyo" in last_text(house.model.requests[0])


@pytest.mark.slow
async def test_people_can_be_managed_from_the_shell_while_serving(house, tmp_path):
    async with house.app():
        code = re.search(r"/pair (\w{8})", await house.ask("dan", "hello"))[1]
        assert (await house.cli("people", "pair", code, "--role", "admin")).status == 0
        await until(lambda: house.query("select 1 from outbox where state = 'sent' limit 1 offset 1"))
        listed = json.loads((await house.cli("people", "--json")).stdout)
        assert (await house.cli("people", "export", "dan", tmp_path / "dan.zip")).status == 0
        missing = await house.cli("people", "block", "nobody")
    assert [(person["name"].lower(), person["role"]) for person in listed] == [
        ("operator", "admin"),
        ("dan", "admin"),
    ]
    assert (missing.status, missing.stderr.count("\n")) == (1, 1)
