"""One person's lists, in words and by `/list`."""

from tests.bot.lists.helpers import calling, open_items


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
