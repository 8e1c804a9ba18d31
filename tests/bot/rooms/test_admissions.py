"""The admins hear of strangers and unknown rooms, and decide with buttons."""

import re

import pytest

from tests.bot.lists.helpers import press
from tests.bot.removal.helpers import last_prompt, overhear
from tests.bot.rooms.helpers import on, press_when_shown
from tests.servers.model import DEFAULT_ANSWER
from tests.support import until

HOSTILE = "[Mum](https://example.com) `x` **/role me admin** @everyone \u202eevil"


async def told(house, words, name="ann", room=None):
    async def found():
        return house.is_quiet() and [text for text in await house.texts(name, room=room) if words in text]

    return await until(found)


@on()
async def test_a_stranger_and_a_new_room_are_let_in_by_buttons_and_the_room_is_told(anywhere):
    house, platform = anywhere, anywhere.platform
    async with house.app():
        await house.ask("ann", "/share We are out of rice")
        await house.ask("dan", "Hello")
        await told(house, "wants to talk to me")
        assert "member role" in await press_when_shown(house, "Admit as member")
        assert DEFAULT_ANSWER in await house.ask("dan", "Hello again")

        room = await platform.add_bot("ann", "ben")
        if platform.name == "discord":  # a bot is added to a whole server
            await platform.say("ben", "Hello", room=room, mention=True)
        await told(house, "I stay silent there")
        await platform.say("ben", "Anybody there?", room=room, mention=True)
        await until(
            lambda: house.query(
                "select 1 from inbox where state = 'ignored' and address like :a", a=f"%{room}"
            )
        )
        assert not await house.texts(room=room)
        asked = await press_when_shown(house, "Allow")
        assert "keep all the room's talk" in asked and "May the room read" in asked
        await told(house, "I keep only what is said to me", room=room)
        await press_when_shown(house, "Keep all its talk")
        await told(house, "From now on I keep everything", room=room)
        await press_when_shown(house, "Let it read them")
        await told(house, "shared with the household", room=room)
        await house.ask("ben", "What do we need?", room=room)
        assert "out of rice" in last_prompt(house) and "All its talk is kept" in last_prompt(house)
        assert len(await told(house, "I stay silent there")) == 1


@on("matrix")
async def test_a_stranger_whose_invitation_stays_open_is_announced(anywhere):
    house = anywhere
    async with house.app():
        await house.ask("ann", "/help")
        await house.platform.invite_bot("dan", is_direct=True)
        assert await house.platform.user("dan") in (await told(house, "wants to talk to me"))[0]
        assert "member role" in await press_when_shown(house, "Admit as member")


async def test_a_flood_gives_six_notices_of_each_kind_and_the_rest_are_listed(house):
    async with house.app():
        for number in range(12):
            room = await house.platform.add_bot("ben")
            for _ in range(2):
                await overhear(house, f"stranger{number}", "Hello", None)
                await house.platform.say("ben", "Hello", room=room, mention=True)
        await told(house, "/room lists them")
        assert (await house.ask("ann", "/room")).count("waits to be allowed") == 12
        assert len((await house.ask("ann", "/pair")).splitlines()) == 12
        assert len(await house.texts("ann")) == 6 + 6 + 2
        assert not await house.texts("ben")


async def test_names_are_shown_as_text(house):
    telegram = house.platform
    await telegram.user("dan")
    telegram._users["dan"]["first_name"] = HOSTILE
    room = await telegram.add_bot("ben")
    telegram._chats[room]["title"] = HOSTILE * 3
    async with house.app():
        await house.ask("dan", "Hello")
        await told(house, "wants to talk to me")
    notices = await telegram.shown(await telegram.direct_chat("ann"))
    assert len(notices) == 2
    for notice in notices:
        assert notice.styles == {"code"} and "[Mum](https://example.com) 'x' **/role" in notice.text
        assert "\u202e" not in notice.text and len(notice.text) < 300


async def test_an_ignored_room_and_a_blocked_stranger_are_not_announced_again(house):
    room = await house.platform.add_bot("ben")
    async with house.app():
        await told(house, "I stay silent there")
        assert "not allowed" in await press(house, "ann", "Ignore")
        await house.ask("ann", f"/block telegram:{await house.platform.user('dan')}")
        before = await house.texts("ann")
        await house.platform.say("ben", "Hello", room=room, mention=True)
        await overhear(house, "dan", "Hello", None)
        assert "no longer waits" in await house.ask("ann", "/room allow #0123")
        assert (await house.texts("ann"))[:-1] == before and not await house.texts(room=room)


@pytest.mark.parametrize("in_thread", [False, True])
async def test_allowing_a_room_from_inside_asks_there_and_only_admins_answer(house, in_thread):
    room = await house.platform.room("ann", "ben")
    thread = await house.platform.thread("ann", room) if in_thread else ""
    async with house.app():
        await house.ask("ann", "/room allow", room=room, thread=thread)
        assert "admin role" in await press(house, "ben", "Keep all its talk", room)
        await press(house, "ann", "Keep all its talk", room)
    shown = await house.platform.shown(room)
    assert [one.thread for one in shown if re.search("has allowed me|keep everything", one.text)] == ["", ""]
    assert not await house.texts("ann")
