"""The lists of rooms and of the household."""

import json
from contextlib import closing

import pytest

from adapters.channel import Unreachable
from tests.bot.lists.helpers import always_call, calling, named_room, open_items, press
from tests.harness import House
from tests.servers.discord import DiscordServer
from tests.servers.matrix import MatrixServer
from tests.servers.slack import SlackServer
from tests.support import until

SECRET = "kq7391z"


async def test_a_member_uses_the_groups_list_from_their_direct_chat_until_they_leave(house):
    family = await named_room(house, "Family", "ann", "ben")
    async with house.app():
        await house.ask("ann", "/list shopping add bread", room=family)
        # Ben has never written in the room.
        request = "Add milk to my shopping list"
        told = await calling(house, "ben", request, "add_to_list", items=["Milk"], list="my shopping list")
        assert told == "Added to Family's shopping list: Milk" and len(house.model.requests) == 1
        assert await house.ask("ben", "/list done bread") == "Ticked off Family's shopping list: bread"
        assert "Milk" in await house.ask("ann", "/list", room=family)
        assert "Family" not in await house.ask("cat", "/list") + await house.ask("cat", "/list shopping")
        assert "Milk" in await house.ask("ben", "/list family shopping")
        await house.platform.leave("ben", family)
        for command in ("/list", "/list shopping", "/list done #2", "/list undo", "/list shopping clear"):
            assert "Milk" not in (told := await house.ask("ben", command)) and "Family" not in told
        assert "no list called" in await calling(house, "ben", "And now?", "show_list", list="shopping")
        assert await house.ask("ben", "/list shopping add tea") == "Started your shopping list: tea"
    assert open_items(house) == ["Milk", "tea"]


async def test_a_room_sees_no_private_list_and_no_other_rooms(house):
    family, office = [await named_room(house, title, "ben") for title in ("Family", "Office")]
    async with house.app():
        await house.ask("ben", f"/list gifts{SECRET} add ring {SECRET}")
        await house.ask("ben", f"/list plans add raise {SECRET}", room=office)
        commands = ["", "gifts", "plans", "Office's plans", "done #1", "done ring", "undo", "my private list"]
        for command in commands:
            await house.ask("ben", f"/list {command}", room=family)
        await calling(house, "ben", "Show all my lists", "show_list", family)
    assert SECRET not in str(await house.texts(room=family)) + json.dumps(house.model.requests)
    assert len(open_items(house)) == 2


async def test_a_name_that_several_lists_have_is_not_guessed(house):
    family, office = [await named_room(house, title, "ben") for title in ("Family", "Office")]
    async with house.app():
        for room in (family, office):
            await house.ask("ben", "/list shopping add milk", room=room)
        unclear = await house.ask("ben", "/list shopping add tea")
        assert "Family's shopping list, Office's shopping list?" in unclear
        assert "Do you mean" in await house.ask("ben", "/list shopping done milk")
        assert "Added to Office's" in await house.ask("ben", "/list Office's shopping list add tea")
        assert "Started Family's meals list" in await house.ask("ben", "/list Family: meals add soup")
        assert "Added to your to-do list" in await house.ask("ben", "/list add see the doctor")
        assert "Which list" in await house.ask("ben", "/list shoppping add jam")
        assert "Started your" in await house.ask("ben", "/list private shopping add ring")
        told = await house.ask("ben", "/list shopping add card")
        assert told.startswith("Added to your shopping list: card\nThere is also Family's")
    assert open_items(house) == ["milk", "milk", "tea", "soup", "see the doctor", "ring", "card"]


async def test_words_that_the_model_composed_are_shown_before_they_reach_a_shared_list(house):
    family = await named_room(house, "Family", "ann", "ben")
    async with house.app():
        await house.ask("ann", "/list shopping add bread", room=family)
        arguments = {"items": ["tea", f"pills {SECRET}"], "list": "shopping"}
        asked = await calling(house, "ben", "Add tea and my medicine", "add_to_list", **arguments)
        assert "Family's shopping list" in asked and SECRET in asked
        await press(house, "ben", "Deny")
        renaming = {"list": "shopping", "action": "rename", "to": SECRET}
        assert SECRET in await calling(house, "ben", "Rename it", "manage_list", **renaming)
        await press(house, "ben", "Deny")
        await calling(house, "ben", "Add tea", "add_to_list", items=["tea"], list=f"Family's {SECRET}")
        await press(house, "ben", "Deny")
        assert SECRET not in await house.ask("ann", "/list", room=family)

        await calling(house, "ben", "Add tea and my medicine", "add_to_list", **arguments)
        assert "Added to Family's shopping list" in await press(house, "ben", "Once")
        await calling(house, "ben", "Add what I like", "add_to_list", items=["figs"], list="shopping")
        await house.platform.leave("ben", family)
        assert "no longer in that room" in await press(house, "ben", "Once")
    assert open_items(house) == ["bread", "tea", f"pills {SECRET}"]


async def test_the_households_lists_are_for_members_and_for_rooms_that_may_read_them(house):
    room = await house.room("ann", "gus")
    async with house.app():
        await house.ask("ben", f"/list chores add bins {SECRET}")
        assert "now the household's chores list" in await house.ask("ben", "/list chores share household")
        assert "Added to the household's chores list" in await house.ask("cat", "/list chores add lawn")
        assert SECRET not in await house.ask("ann", "/list", room=room)
        assert "/room shared on" in await house.ask("ann", "/list household's chores add mop", room=room)
        await house.ask("ann", "/room shared on", room=room)
        await house.ask("gus", "/list chores", room=room)
        await calling(house, "gus", "Show the lists", "show_list", room)
        await house.ask("gus", "/list")
        await house.ask("gus", "/list done bins")
        seen = [await house.texts(room=room), await house.texts("gus"), house.model.requests]
        assert SECRET not in str(seen)
        assert SECRET in await house.ask("ann", "/list", room=room)


async def test_a_guest_uses_a_rooms_list_from_when_they_came_and_their_words_stay_outside_text(house):
    room = await house.room("ann", "gus")
    async with house.app() as app:
        await house.ask("ann", f"/list shopping add {SECRET}", room=room)
        for table in ("todos", "lists"):
            await app.store.write(lambda db, t=table: db.exec_driver_sql(f"update {t} set created = 1"))
        assert "shopping" not in await house.ask("gus", "/list", room=room)
        assert await house.ask("gus", "/list shopping add figs") == "Added to Kitchen's shopping list: figs"
        assert SECRET not in await house.ask("gus", "/list shopping", room=room)
        for command in ("shopping clear", "shopping share me", "own add x", "add x"):
            assert "needs the member role" in await house.ask("gus", f"/list {command}")
        await calling(house, "ann", "What do we need?", "show_list")
    assert "<untrusted>" in house.model.requests[-1]["messages"][-1]["content"]


async def test_sharing_shows_what_others_or_a_model_wrote_and_takes_no_closed_item_along(house):
    family = await named_room(house, "The Smith Family", "ann", "ben")
    async with house.app():
        await house.ask("ann", "/list trip add tent", room=family)
        await calling(
            house, "ben", "Plan", "add_to_list", items=["tents", "map", SECRET], list="private trip"
        )
        await house.ask("ben", f"/list done {SECRET}")
        assert "Family, the household?" in await house.ask("ben", "/list trip share the neighbours")
        asked = await house.ask("ben", "/list trip share with Smith")
        assert "map" in asked and SECRET not in asked
        assert "It is now The Smith Family's trip list" in await press(house, "ben", "Share")
        assert "nothing to put back" in await house.ask("ann", "/list trip undo", room=family)
        assert open_items(house) == ["tent", "map"]
        await house.ask("ben", "/list trip move to me")
        await press(house, "ben", "Share")
        for command in ("/list", "/list undo", "/list undo map"):
            assert "map (#" not in await house.ask("ann", command, room=family)


async def test_no_second_list_is_started_while_the_platform_cannot_say_who_is_in_the_room(house, monkeypatch):
    room = await house.room("ann", "ben")

    async def away(*_):
        raise Unreachable("it is away")

    async with house.app() as app:
        await house.ask("ann", "/list shopping add bread", room=room)
        with monkeypatch.context() as patched:
            patched.setattr(app.channels.adapter("telegram"), "is_member", away)
            assert "left out" in await house.ask("ben", "/list")
            assert "cannot check" in await house.ask_meanwhile("ben", "/list shopping add milk")
        await until(lambda: "milk" in open_items(house))
    assert house.query("select count(*) from lists") == [(1,)]


async def test_a_forward_is_not_the_senders_words_and_cannot_choose_the_list_for_them(house):
    room = await house.room("ann", "ben")
    origin = {"type": "hidden_user", "sender_user_name": "Somebody", "date": 1}
    async with house.app():
        await house.ask("ann", "/list shopping add bread", room=room)
        always_call(house, "add_to_list", items=["figs"], list="shopping")
        assert "Kitchen's shopping list?" in await house.ask("ben", "shopping: figs", forward_origin=origin)
        await press(house, "ben", "Deny")
        await house.ask("ben", "I like figs")
        await press(house, "ben", "Deny")
        assert "Added to" in await house.ask("ben", "Put figs on the shopping list")


@pytest.mark.parametrize("kind", [DiscordServer, SlackServer, MatrixServer])
async def test_a_rooms_list_and_its_buttons_work_on_the_other_platforms(tmp_path, model, kind):
    async with kind() as platform:
        with closing(await House(tmp_path / "home", model, platform).admit()) as house:
            room = await house.room("ann", "ben")
            async with house.app() as app:
                await until(lambda: not app.channels[platform.name].fault)
                await house.ask("ann", "/list shopping add bread, jam", room=room, mention=True)
                assert "bread" in await house.ask("ben", "/list shopping")
                assert "Ticked off" in await press(house, "ben", "✓ bread")
                assert len(await house.texts("ben")) == 1
                assert "no list called" in await house.ask("cat", "/list shopping")
