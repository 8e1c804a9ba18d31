"""One person's lists, in words and by `/list`."""

from tests.bot.lists.helpers import calling, open_items, press
from tests.bot.scheduled.test_reminders import be_small
from tests.bot.test_people import link
from tests.support import until


async def test_a_change_takes_one_model_call(house):
    async with house.app():
        request = "Put milk, eggs and bread on my shopping list"
        told = await calling(
            house, "ben", request, "add_to_list", items="milk, eggs and bread", list="Shopping"
        )
        assert told == "Started your Shopping list: milk, eggs, bread"
        told = await calling(
            house, "ben", "Add egg, tea", "add_to_list", items=["egg", "tea"], list="shopping"
        )
        assert told == "Added to your Shopping list: tea\nAlready on your Shopping list: eggs"
        told = await calling(house, "ben", "I got the eggs", "remove_from_list", items=["the egg", 3])
        assert told == "Ticked off your Shopping list: eggs, bread"
        assert len(house.model.requests) == 3
        told = await calling(house, "ben", "What is left?", "show_list", list="the shopping-list")
        assert told.startswith("Model:") and "milk (#1)" in told and "eggs" not in told


async def test_the_command_calls_no_model_and_ticks_nothing_on_a_guess(house):
    async with house.app():
        await house.ask("ben", "/list Rome packing add oat milk, soy milk, *hat*")
        await house.ask("ben", "/list Oslo packing add gloves")
        assert "oat milk (#1) on your Rome packing list; soy milk (#2)" in await house.ask(
            "ben", "/list done milk"
        )
        assert "Do you mean: *hat* (#3)" in await house.ask("ben", "/list rome packing done sun hat")
        assert "is not on your Oslo packing list" in await house.ask("ben", "/list oslo packing done 1")
        unclear = await house.ask("ben", "/list packing add socks")
        assert "your Rome packing list, your Oslo packing list?" in unclear
        assert "no list called “garden”" in await house.ask("ben", "/list garden")
        assert await house.ask("ben", "/list Rome done oat") == "Ticked off your Rome packing list: oat milk"
        assert "Already ticked off" in await house.ask("ben", "/list done oat milk")
        everything = await house.ask("ben", "/list")
        assert all(word in everything for word in ("soy milk", "*hat*", "gloves")) and "oat" not in everything
        assert "gloves" not in await house.ask("cat", "/list")
    assert open_items(house) == ["soy milk", "*hat*", "gloves"] and not house.model.requests


async def test_the_todo_tool_keeps_to_the_to_do_list(house):
    async with house.app():
        await house.ask("ben", "/list shopping add milk")
        await house.ask("ben", "/list add paint the fence")
        assert "milk" not in await calling(house, "ben", "Note it", "todo", add=["call Gran"])
        assert house.model.requests[-1]["messages"][-1]["content"] == "2. paint the fence\n3. call Gran"
        assert "call Gran" in await house.ask("ben", "/list to-do")


async def test_buttons_tick_an_item_and_put_it_back(house):
    async with house.app():
        await house.ask("ben", "/list shopping add\n- milk\n- fish and chips")
        await house.ask("ben", "/list shopping")
        await house.ask("ben", "/list packing add tent")
        *_, listing, _ = await house.platform.shown(chat := await house.platform.direct_chat("ben"))
        assert (await press(house, "ben", "✓ milk")).endswith("Ticked off your shopping list: milk")
        *_, ticked, _ = await house.platform.shown(chat)
        assert (ticked.id, ticked.buttons) == (listing.id, ["✓ fish and chips", "Put back"])
        await house.platform.press("ben", chat, listing.id, "✓ milk")  # on a screen that lags behind
        await until(
            lambda: house.query("select 1 from outbox where edits is not null")[1:] and house.is_quiet()
        )
        assert "Already ticked off" in (await house.texts("ben"))[-2]
        await house.ask("ben", "/list")
        assert "milk" not in await press(house, "ben", "✓ tent")
        told = await press(house, "ben", "Put back")
        assert "fish and chips" in told and told.endswith("Back on your packing list: tent")
        await house.ask("ben", "/list shopping done chips")
        told = await calling(house, "ben", "Untick chips", "change_list_item", item="chips", put_back=True)
        assert told == "Back on your shopping list: fish and chips"


async def test_a_list_is_renamed_cleared_and_deleted_and_none_of_it_is_final(house):
    async with house.app():
        await house.ask("ben", "/list house move add boxes, tape")
        await house.ask("ben", "/list add milk to the shopping list")
        assert "boxes" in await house.ask("ben", "/list house move")
        assert "There already is" in await house.ask("ben", "/list house move rename Shopping")
        assert "Which list" in await house.ask("ben", "/list house clear")
        assert "Which list" in await house.ask("ben", "/list delete")
        await house.ask("ben", "/list house move rename to things to get done")
        assert "Added to your things to get done" in await house.ask(
            "ben", "/list things to get done add van"
        )
        assert "which had 3 open items" in await house.ask("ben", "/list things to get done clear")
        assert (await press(house, "ben", "Put back")).endswith("boxes, tape, van")
        told = await calling(house, "ben", "Delete shopping", "manage_list", list="shopping", action="delete")
        assert told == "Deleted your shopping list, which had 1 open item."
        assert "shopping" not in await house.ask("ben", "/list")
        assert await house.ask("ben", "/list shopping undo") == "Back on your shopping list: milk"
        assert "assign ITEM" in await house.ask("ben", "/list help")


async def test_an_item_has_an_assignee_and_a_date(house):
    async with house.app():
        await house.ask("cat", "/list")
        assert "bins (#1), for Cat, due Tue 4 Mar 2053" in await house.ask(
            "ben", "/list chores add bins @cat due 2053-03-04"
        )
        await house.ask("ben", "/list chores add ask when the rent is due again")
        assert "for Ben" in await house.ask("ben", "/list chores assign rent to me")
        assert ", due " in await house.ask("ben", "/list chores due rent on today")
        assert "nobody called “Zed”" in await house.ask("ben", "/list chores assign bins to Zed")
        assert "is no date" in await house.ask("ben", "/list chores due bins on every monday")
        assert "is no date" in await house.ask("ben", "/list chores due bins on 2053-03-04 to 2053-03-09")
        told = await calling(house, "ben", "No date for bins", "change_list_item", item="bin", due="none")
        assert told == "On your chores list: bins (#1), for Cat"
    assert open_items(house) == ["bins", "ask when the rent is due again"]


async def test_too_much_is_refused_whole(house):
    async with house.app():
        assert "80 characters" in await house.ask("ben", f"/list {'x' * 81} add milk")
        assert "500 characters" in await house.ask("ben", f"/list a add milk\n{'x' * 501}")
        await house.ask("ben", "/list big add " + "\n".join(map(str, range(199))))
        assert "200 open items" in await house.ask("ben", "/list big add one, two")
        assert "at least one item" in await house.ask("ben", "/list big add")
    assert len(open_items(house)) == 199 and house.query("select text from lists") == [("big",)]


async def test_linked_accounts_have_one_list_and_each_keeps_its_own_items(house):
    async with house.app():
        await link(house, "ben", "cat")
        await house.ask("ben", "/list shopping add milk")
        assert "Already on your shopping list: milk" in await house.ask("cat", "/list shopping add tea, milk")
        assert (await house.ask("ben", "/list")).count("shopping") == 1
        await house.ask("cat", "/unlink")
        assert "tea" not in await house.ask("ben", "/list") and "tea" in await house.ask("cat", "/list")


async def test_a_name_that_a_small_model_drops_or_makes_up_is_read_from_the_senders_words(house):
    async with house.app(be_small):
        await house.ask("ben", "/list 购物 add 牛奶")
        for request, item, name, title in [
            ("把鸡蛋加到购物清单", "鸡蛋", "", "购物"),
            ("Setz Brot auf die Einkaufsliste", "Brot", "groceries", "购物"),
            ("Put taxes on my to-do list", "taxes", "shopping", "to-do"),
            ("Add keys to my list", "keys", "keys", "to-do"),
        ]:
            told = await calling(house, "ben", request, "add_to_list", items=[item], list=name)
            assert told == f"Added to your {title} list: {item}"
        told = await calling(house, "ben", "Taxes are done", "remove_from_list", items="taxes", list="work")
        assert told == "Ticked off your to-do list: taxes"
        assert (await calling(house, "ben", "购物清单上有什么", "show_list")).startswith("Your 购物 list")
    assert len(house.model.requests) == 6
