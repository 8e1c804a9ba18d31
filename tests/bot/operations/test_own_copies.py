"""Removals reach the copies that Mynah makes of its database, and the terminal's input history."""

import sqlite3
import time
from contextlib import closing

import pytest
from prompt_toolkit.history import FileHistory

from agent import input_history
from bot.features.retention.service import expire
from memory.sqlite import files
from tests.bot.operations.helpers import run_beside
from tests.bot.operations.test_lasting_erasure import released, say_in_first_format  # noqa: F401
from tests.bot.removal.helpers import CODE, delete, traces

SECRET = f"My locker code is {CODE}"
FROM_TELEGRAM = """
    UPDATE messages SET source_id = '1002:7' WHERE id = 3;
    INSERT INTO inbox (source, source_id, kind, lane, address, scope, author, state, reason, attempt, deaths,
        received, finished)
    VALUES ('telegram', '1002:7', 'message', 'telegram:1002', 'telegram:1002', 3, 3, 'done', '', 1, 0, 1, 1);
"""


@pytest.fixture
def upgraded(house, released):  # noqa: F811
    say_in_first_format(released / "mynah.db", 3, 3, SECRET)
    with closing(sqlite3.connect(released / "mynah.db")) as db:
        db.executescript(f"{FROM_TELEGRAM}; UPDATE messages SET time = {time.time() - 60} WHERE id < 3")
    (released / "mynah.db").rename(house.home / "mynah.db")


async def take_back(house, app, how, before):
    if how == "forget":
        await house.ask("ben", f"/remember {SECRET}")
        assert "Forgotten" in await house.ask("ben", "/forget locker")
    elif how == "delete":
        await delete(house, app, SECRET)
    else:
        await expire(app, before)


@pytest.mark.parametrize("how", ["forget", "delete", "expire"])
async def test_the_copy_of_an_upgrade_loses_the_words_and_remains_the_way_back(house, upgraded, how):
    async with house.app() as app:
        await take_back(house, app, how, before=2)
        assert not await traces(house, CODE)
    [copy] = (house.home / "backups").iterdir()
    assert files.format_of(copy) == "0001" and not files.damage(copy)
    with files.read_only(copy) as db:
        assert db.execute("select text from messages where id < 3").fetchall() == [
            ("xylograph",),
            ("marzipan",),
        ]


async def test_what_is_newer_than_the_copy_costs_it_no_rewrite(house, upgraded):
    async with house.app() as app:
        [copy] = (house.home / "backups").iterdir()
        before = copy.stat().st_mtime_ns
        await house.ask("ben", "/remember I keep bees")
        await house.ask("ben", "/forget bees")
        await house.ask("ben", "Oops")
        await delete(house, app, "Oops")
        await expire(app, 0)
    assert copy.stat().st_mtime_ns == before


@pytest.mark.parametrize("how", ["forget", "delete", "expire"])
async def test_a_replaced_home_and_a_moved_database_lose_them_too(house, tmp_path, how):
    async with house.app():
        await house.ask("ben", SECRET)
        if how == "forget":
            await house.ask("ben", f"/remember {SECRET}")
        before = time.time()
        await house.ask("cat", "/remember I like marzipan")
    house.close()
    assert (await run_beside(house.home, "backup", tmp_path / "copy.zip")).status == 0
    assert (await run_beside(house.home, "restore", tmp_path / "copy.zip", "--replace")).status == 0
    files.snapshot(house.home / "mynah.db", house.home / files.MOVED)
    async with house.app() as app:
        await take_back(house, app, how, before)
        assert not await traces(house, CODE)
    for copy in (*house.home.glob("backups/replaced-*/mynah.db"), house.home / files.MOVED):
        with files.read_only(copy) as db:
            assert db.execute("select 1 from facts where text = 'I like marzipan'").fetchall()


async def test_the_reply_says_so_if_a_copy_cannot_be_changed(house):
    (former := house.home / "backups/replaced-1").mkdir(parents=True)
    (former / "mynah.db").write_text("damaged " * 100)
    async with house.app():
        await house.ask("ben", f"/remember {SECRET}")
        assert "could not change an earlier copy" in await house.ask("ben", "/forget locker")
    assert (former / "mynah.db").exists()


async def test_the_terminals_history_loses_what_is_forgotten_or_past_its_time(house):
    def typed():
        return list(history.load_history_strings())

    assert (await house.cli("chat", stdin=f"/remember {SECRET}\n")).status == 0
    history = FileHistory(house.home / input_history.NAME)
    for line in (f"/remember {SECRET}", "Good\n# morning", f"And then\n{CODE}?"):
        history.store_string(line)
    assert (await house.cli("memory", "forget", "1")).status == 0
    assert typed() == ["Good\n# morning"] and not await traces(house, CODE)
    before = time.time()
    history.store_string("Later")
    async with house.app() as app:
        await expire(app, before)
    assert typed() == ["Later"]
