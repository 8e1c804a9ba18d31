"""Nothing that Mynah copies or restores brings an erased person back."""

import asyncio
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from sqlalchemy import create_engine

from memory.migrations import revisions
from memory.sqlite import files
from tests.bot.operations.helpers import query, run, run_beside
from tests.bot.operations.test_going_back import Past, meet
from tests.harness import House
from tests.support import until

FIRST_FORMAT = """
    INSERT INTO scopes (kind) VALUES ('shared'), ('person'), ('person'), ('person');
    INSERT INTO accounts (scope, person, channel, user_id, name, in_workspace, blocked, timezone, direct_chat)
    VALUES (2, 2, 'terminal', 'operator', 'Operator', 0, 0, '', ''),
        (3, 3, 'telegram', '1002', 'Benedikt', 0, 0, '', ''), (4, 4, 'telegram', '1003', 'Cat', 0, 0, '', '');
"""
MESSAGE = """
    INSERT INTO messages (id, scope, session, author, role, sender, text, time, hidden, searchable)
    VALUES ({0}, {1}, {1}, {1}, 'user', '', '{2}', 1, 0, 1);
    INSERT INTO search_documents (key, kind, item, scope, author, terms)
    VALUES ((2 << 60) + ({1} << 32) + {0}, 'message', {0}, {1}, {1}, '{2}');
    INSERT INTO message_words (rowid, terms) VALUES ((2 << 60) + ({1} << 32) + {0}, '{1}_{2}');
"""


def holding(home, word):
    """By another process, as closing a database's file here would drop SQLite's locks."""
    return subprocess.run(["grep", "-rla", word, home], capture_output=True, check=False).stdout.split()


def say_in_first_format(path, *message):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(MESSAGE.format(*message))


@pytest.fixture
def released(tmp_path):
    """A home of format 0001, in which Ben and Cat have each said a word."""
    (home := tmp_path / "released").mkdir()
    engine = create_engine(f"sqlite:///{home}/mynah.db")
    with engine.begin() as db:
        revisions.upgrade(db, "0001")
        db.connection.driver_connection.executescript(FIRST_FORMAT)
    engine.dispose()
    say_in_first_format(home / "mynah.db", 1, 3, "xylograph")
    say_in_first_format(home / "mynah.db", 2, 4, "marzipan")
    return home


def test_the_copy_of_an_upgrade_loses_the_person_and_remains_the_way_back(released):
    assert run(released, "people", "erase", "telegram:1002", "--yes").status == 0
    assert not holding(released, "ylograph") and not holding(released, "Benedikt")
    [copy] = (released / "backups").iterdir()
    assert files.format_of(copy) == "0001" and not files.damage(copy)

    copy.rename(released / "mynah.db")
    assert len(query(released, "select rowid from message_words where message_words match '4_marzipan'")) == 1
    say_in_first_format(released / "mynah.db", 3, 3, "afterwards")  # to the older Mynah
    assert run(released, "people").status == 0
    assert query(released, "select text from messages") == [("marzipan",), ("afterwards",)]


@pytest.mark.slow
async def test_two_erasures_at_once_both_reach_the_copy(released, model):
    house = House(released, model)
    assert (await house.cli("people")).status == 0
    erasing = [house.cli("people", "erase", f"telegram:{n}", "--yes", keep_config=True) for n in (1002, 1003)]
    assert [done.status for done in await asyncio.gather(*erasing)] == [0, 0]
    assert not holding(released, "ylograph\\|arzipan") and any((released / "backups").iterdir())


@pytest.mark.slow
def test_a_backup_of_the_older_format_brings_nobody_back(released, tmp_path):
    (released / "workspaces/3").mkdir(parents=True)
    (released / "workspaces/3/diary").write_text("xylograph")
    assert run(released, "backup", tmp_path / "copy.zip").status == 0
    assert run(released, "people", "erase", "telegram:1002", "--yes").status == 0
    assert run(released, "restore", tmp_path / "copy.zip", "--replace").status == 0
    assert run(released, "people").status == 0
    assert query(released, "select text from messages") == [("marzipan",)] and not holding(
        released, "ylograph"
    )


def test_erasure_reaches_the_home_that_a_restore_replaced(released, tmp_path):
    (released / "workspaces/3").mkdir(parents=True)
    (released / "workspaces/3/diary").write_text("xylograph")
    assert run(released, "people").status == 0
    assert run(released, "backup", tmp_path / "copy.zip").status == 0
    assert run(released, "restore", tmp_path / "copy.zip", "--replace").status == 0
    assert run(released, "people", "erase", "telegram:1002", "--yes").status == 0
    assert not holding(released, "ylograph") and len(holding(released, "marzipan")) == 3


def test_an_erasure_goes_with_a_backup_to_another_machine(released, tmp_path):
    shutil.copy(released / "mynah.db", earlier := tmp_path / "earlier.db")
    assert run(released, "people", "erase", "telegram:1002", "--yes").status == 0
    assert run(released, "backup", tmp_path / "copy.zip").status == 0
    new = tmp_path / "new"
    assert run(new, "restore", tmp_path / "copy.zip").status == 0
    earlier.rename(new / "mynah.db")
    assert run(new, "people").status == 0 and not holding(new, "ylograph")


async def test_going_back_restores_neither_their_words_nor_what_the_platform_still_has(house, request):
    def record(app):
        accept = app.intake.accept
        app.intake.accept = lambda db, name, new, *rest: (heard.extend(new), accept(db, name, new, *rest))

    heard, room = [], await house.room("ann", "ben")
    async with house.app():
        await house.ask("ben", "xylograph")
        await house.ask("cat", "marzipan")
    past = Past(house, request)
    async with house.app(record):
        await house.platform.say("ben", "xylograph, overheard", room=room)
        await until(lambda: house.query("select 1 from room_lines"))
    assert (await run_beside(house.home, "people", "erase", "telegram:1002", "--yes")).status == 0
    past.come_back()
    async with house.app() as app:
        await app.channels["telegram"].accept(heard)
        said = "select text from messages where role = 'user' union all select text from room_lines"
        assert house.query(said) == [("marzipan",)]
    assert not holding(house.home, "ylograph")


async def test_someone_whom_the_database_has_forgotten_can_still_be_erased(house, request):
    house.write_config()
    meet(house.home, "1001")
    past = Past(house, request)
    (meet(house.home, "1002") / "diary").write_text("xylograph")
    past.come_back()
    assert (await run_beside(house.home, "people", "erase", "telegram:1002", "--yes")).status == 0
    assert not holding(house.home, "ylograph")
