"""A deleted message, `/undo`, `/unlink` and retention."""

import time

import pytest

from bot.features.retention.service import expire
from memory.knowledge import facts
from memory.knowledge.facts import Fact
from memory.provenance import Source
from tests.bot.removal.helpers import CODE, delete, erase, last_prompt, overhear, said, traces, using
from tests.bot.test_people import link
from tests.servers.model import Reply


async def test_a_deleted_message_leaves_no_copy_file_or_fact(house):
    room = await house.room("ben", "cat")
    async with house.app() as app:
        keeping = ("memory", {"action": "add", "content": "Has a secret number"})
        house.model.script(Reply(calls=[keeping]), Reply(f"I have noted {CODE}. Anything else?"))
        await house.ask("ben", f"My pin is {CODE}", room=room, file=("scan.txt", b"Blood type O"))
        await house.ask("cat", "Hello", room=room)
        await using(house, "cat", "Pin?", "session_search", query="pin")
        await delete(house, app, f"My pin is {CODE}")
        assert not await traces(house, CODE, "Blood type")
        assert await house.ask("ben", "Still there?", room=room)
    assert not house.query("select 1 from facts") and "Anything else?" in last_prompt(house)


async def test_a_deleted_line_leaves_the_turns_that_overheard_it_however_long_ago(house):
    room = await house.room("ben", "cat")
    async with house.app() as app:
        line = await overhear(house, "ben", f"Wrong chat: {CODE}", room)
        house.model.script(Reply(f"Pasta. And who is {CODE}?"))
        await house.ask("cat", "Dinner?", room=room, reply_to=line)
        for number in range(32):
            await overhear(house, "cat", f"Line {number}", room)
        assert len(house.query("select 1 from room_lines")) == 31
        await delete(house, app, f"Wrong chat: {CODE}")
        assert not await traces(house)
    assert said(house) == ["Dinner?"] and said(house, "assistant")[0].startswith("Pasta.")


async def test_deleting_a_line_that_no_turn_saw_disturbs_nothing(house):
    room = await house.room("ben", "cat")
    async with house.app() as app:
        await house.ask("cat", "Dinner?", room=room)
        await overhear(house, "ben", CODE, room)
        await delete(house, app, CODE)
        assert not await traces(house) and house.query("select 1 from sessions where epoch is not null")


async def test_a_copy_that_one_removal_took_still_leads_the_next_to_what_repeated_it(house):
    room = await house.room("ann", "ben", "cat")
    async with house.app() as app:
        for name, text in [("cat", "Hello"), ("ann", "My pin is short"), ("ben", f"My pin is {CODE}")]:
            await house.ask(name, text, room=room)
        await using(house, "cat", "Pins?", "session_search", reply=f"One is {CODE}", query="pin")
        await delete(house, app, "My pin is short")
        await erase(house, "ben")
        assert not await traces(house)


async def test_words_are_followed_through_a_reply_that_has_since_been_erased(house):
    room = await house.room("ann", "ben", "cat")
    async with house.app():
        await house.ask("cat", "Hello", room=room)
        await overhear(house, "ben", CODE, room)
        house.model.script(Reply(f"The password is {CODE}"))
        await house.ask("ann", "What did he write?", room=room)
        await using(house, "cat", "Look", "session_search", reply=f"It is {CODE}", query="password")
        assert f"The password is {CODE}" in last_prompt(house)
        await erase(house, "ann")
        await erase(house, "ben")
        assert not await traces(house)


async def test_undo_takes_back_the_copies_and_what_was_picked_up_but_not_what_a_tool_did(house):
    room = await house.room("ben", "cat")
    async with house.app() as app:
        await house.ask("cat", "Hello", room=room)
        await using(house, "ben", f"My pin is {CODE}", "memory", room, action="add", content="Likes figs")
        [(scope, message)] = house.query(
            "select scope, max(id) from messages where role = 'user' group by scope"
        )
        picked_up = Fact(scope=scope, text=f"Pin {CODE}", origin="captured")
        await app.store.write(facts.add, picked_up, (), [Source("messages", message)])
        await using(house, "cat", "Pin?", "session_search", query="pin")
        assert CODE in last_prompt(house)
        await house.ask("ben", "/undo", room=room)
        await house.ask("cat", "And now?")
        assert CODE not in last_prompt(house)
    assert house.query("select text from facts") == [("Likes figs",)]


async def test_a_retried_message_still_loses_its_quote(house):
    room = await house.room("ben", "cat")
    async with house.app():
        line = await overhear(house, "ben", "We are out of it", room)
        await house.ask("cat", "Of what?", room=room, reply_to=line)
        await house.ask("cat", "/retry", room=room)
        assert "<quote>" in last_prompt(house)
        await erase(house, "ben")
        assert not await traces(house, "We are out of it")


async def test_unlinking_leaves_each_account_what_was_said_through_it_and_nothing_else(house):
    async with house.app():
        await link(house, "ben", "cat")
        await house.ask("ben", f"My pin is {CODE}")
        await house.ask("ben", "/remember I was born in Szombathely")
        await using(
            house, "cat", "What is my pin?", "session_search", reply=f"It is {CODE}. Tea?", query="pin"
        )
        await using(house, "cat", "Note it", "todo", add=["Visit Szombathely in June"])
        await using(
            house, "cat", "I moved", "memory", action="replace", old_text="born", content="Is from Wales"
        )
        await house.ask("cat", "/unlink")
        await house.ask("cat", "Hello again")
        assert CODE not in last_prompt(house) and "Szombathely" not in last_prompt(house)
        assert "Tea?" in last_prompt(house) and "Wales" in last_prompt(house)
        assert "Szombathely" in await house.ask("ben", "/memory")
        assert CODE in await house.ask("ben", "/search pin")
        await erase(house, "ben")
        assert not await traces(house, CODE, "Szombathely")


async def test_unlinking_takes_what_was_found_in_a_room_of_the_other_account(house):
    room = await house.room("ann", "ben")
    async with house.app():
        await house.ask("ben", "Hello", room=room)
        await house.ask("ann", f"The vault number is {CODE}", room=room)
        await link(house, "ben", "cat")
        await using(house, "cat", "Vault?", "session_search", reply=CODE, query="vault number")
        assert CODE in last_prompt(house)
        await house.ask("ben", "/unlink")
        await house.ask("cat", "Hello again")
    assert CODE not in last_prompt(house) and f"The vault number is {CODE}" in said(house)


async def test_unlinking_takes_a_list_of_a_room_in_which_the_other_account_has_never_written(house):
    room = await house.room("ann", "cat")
    async with house.app():
        await house.ask("ann", f"/list vault add number {CODE}", room=room)
        await link(house, "ben", "cat")
        await using(house, "ben", "Lists?", "show_list", reply=CODE)
        assert CODE in last_prompt(house)
        await house.ask("ben", "/unlink")
        await house.ask("ben", "Hello again")
    assert CODE not in last_prompt(house)


@pytest.mark.parametrize("has_left", [False, True])
async def test_unlinking_takes_what_was_found_in_a_room_of_both_from_the_one_who_left_it(house, has_left):
    room = await house.room("ann", "ben", "cat")
    async with house.app():
        for name in ("ben", "cat"):
            await overhear(house, name, "Hello", room)
        await link(house, "ben", "cat")
        if has_left:
            await house.platform.leave("cat", room)
        await house.ask("ann", f"The vault number is {CODE}", room=room)
        await using(house, "cat", "Vault?", "session_search", reply=CODE, query="vault number")
        assert CODE in last_prompt(house)
        await house.ask("ben", "/unlink")
        await house.ask("cat", "Hello again")
    assert (CODE not in last_prompt(house)) == has_left


async def test_retention_takes_the_copies_and_erasure_still_finds_what_was_kept(house):
    room = await house.room("ben", "cat")
    async with house.app() as app:
        await house.ask("ben", f"My pin is {CODE}", room=room, file=("scan.txt", b"Blood type O"))
        await house.ask("cat", "Hello", room=room)
        [(scope, bens, _), (_, cats, cat)] = house.query(
            "select scope, id, author from messages where role = 'user' order by id"
        )
        sources = [Source("messages", bens), Source("messages", cats)]
        await app.store.write(
            facts.add, Fact(scope=scope, text="Somebody has a pin", author=cat), (), sources
        )
        cut = time.time()
        await using(house, "cat", "Pin?", "session_search", query="pin")
        await expire(app, cut)
        assert not await traces(house, CODE, "Blood type")
        assert house.query("select 1 from facts") and "Done." in said(house, "assistant")
        await erase(house, "ben")
    assert not house.query("select 1 from facts")


async def test_what_was_kept_of_words_that_another_person_said_too_stays(house):
    room = await house.room("ben", "cat")
    async with house.app() as app:
        await house.ask("ben", f"The gate code is {CODE}", room=room)
        await using(house, "cat", f"Note that I must try {CODE}", "todo", room, add=[f"Try {CODE}"])
        await delete(house, app, f"The gate code is {CODE}")
    assert house.query("select text from todos") == [(f"Try {CODE}",)]


async def test_unlinking_takes_words_that_came_by_way_of_a_reply_to_the_other_account(house):
    async with house.app():
        await link(house, "ben", "cat")
        await house.ask("ben", "I was born in Szombathely")
        for _ in range(2):
            await house.ask("ben", "Go on")
        house.model.script(Reply("Paprika suits a man from Szombathely"))
        await house.ask("ben", "And now?")
        await using(house, "cat", "Which spice?", "session_search", reply="For Szombathely.", query="paprika")
        await house.ask("cat", "/unlink")
        await house.ask("cat", "Hello again")
    assert "Szombathely" not in last_prompt(house)


async def test_unlinking_takes_words_that_came_from_a_fact_which_is_gone(house):
    async with house.app() as app:
        await house.ask("ben", "I was born in Szombathely")
        [(scope, message)] = house.query("select scope, id from messages where role = 'user'")
        fact = Fact(scope=scope, text="Was born in Szombathely", author=scope, origin="captured")
        await app.store.write(facts.add, fact, (), [Source("messages", message)])
        await link(house, "ben", "cat")
        house.model.script(Reply("Greetings to Szombathely."))
        await house.ask("cat", "Hello")
        await house.ask("ben", "/undo")
        await house.ask("cat", "/unlink")
        await house.ask("cat", "Hello again")
    assert "Szombathely" not in last_prompt(house)
