"""Erasure, forgetting, export and the nightly check."""

import io
import time
import zipfile

from memory.scopes import Audience
from memory.work import todos
from tests.bot.lists.helpers import calling, open_items, press
from tests.bot.removal.helpers import CODE, erase, traces

NAME, OLD_NAME, DELETED = "zx5512q", "vv8821k", "pm4410r"


async def test_an_erased_persons_items_and_names_go_and_other_peoples_items_stay(house):
    room = await house.room("ben", "cat")
    async with house.app():
        await house.ask("ben", "/list shopping add bread", room=room)
        await house.ask("ben", f"/list shopping add {CODE}")
        await house.ask("cat", "/list shopping add figs @ben")
        await house.ask("ben", f"/list Kitchen's party {OLD_NAME} add {DELETED}")
        await calling(house, "cat", "What is on the lists?", "show_list")
        await house.ask("ben", f"/list party {OLD_NAME} clear")
        await house.ask("ben", f"/list party {OLD_NAME} rename party {NAME}")
        await calling(house, "cat", "Add cake there", "add_to_list", room, items=["cake"], list="party")
        await house.ask("ben", f"/list alone {NAME} add hats", room=room)
        await house.ask("ben", f"/list private {NAME} add socks")
        await erase(house, "ben")
        left = await house.ask("cat", "/list")
    assert open_items(house) == ["figs", "cake"]
    assert "Kitchen's shopping list" in left and "Kitchen's list 2" in left and "for " not in left
    assert house.query("select text from lists order by id") == [("shopping",), ("list 2",)]
    assert not await traces(house, CODE, NAME, OLD_NAME, DELETED)


async def test_forgetting_offers_ones_own_words_on_a_shared_list(house):
    room = await house.room("ben", "cat")
    async with house.app():
        await house.ask("cat", "/list shopping add figs", room=room)
        await house.ask("ben", f"/remember My prescription is {CODE}")
        await house.ask("ben", f"/list shopping add collect {CODE} today")
        await house.ask("ben", f"/list {CODE} add ask about doses")
        await calling(house, "cat", "What do we need?", "show_list")
        offer = await house.ask("ben", f"/forget {CODE}")
        assert "to-do #2" in offer and "list #2" in offer
        await press(house, "ben", "Remove all")
        assert "ask about doses" in await house.ask("ben", "/list")
    assert not await traces(house)


async def test_an_export_has_ones_own_names_and_items(house):
    room = await house.room("ben", "cat")
    async with house.app():
        await house.ask("ben", f"/list {NAME} add {CODE}", room=room)
        await house.ask("cat", f"/list {NAME} add figs")
        await house.ask("ben", "/export")
    [sent] = [m.files for m in await house.platform.shown(await house.platform.direct_chat("ben")) if m.files]
    archive = zipfile.ZipFile(io.BytesIO(*sent.values()))
    named, listed = (archive.read(f"{table}.jsonl").decode() for table in ("lists", "todos"))
    assert NAME in named and CODE in listed and "figs" not in listed


async def test_the_nightly_check_looks_only_at_the_to_do_list(house):
    house.model.respond = lambda body: "Good."
    async with house.app() as app:
        await house.ask("ben", "/list shopping add milk")
        await house.ask("cat", "/list shopping add milk")
        await house.ask("cat", "/list add paint the fence")
        await app.store.write(lambda db: db.exec_driver_sql("update todos set created = 1"))
        for who in ("ben", "cat"):
            await house.ask(who, "I bought milk and painted the fence")
        [awaiting] = await app.store.read(todos.awaiting_check, time.time() + 5)
        checked = await app.store.read(todos.to_do, Audience(awaiting.scope))
    assert [item.text for item in checked] == [awaiting.text] == ["paint the fence"]
