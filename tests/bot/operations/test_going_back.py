"""The database goes back in time, or is lost, while the home's folders stay as they are."""

import shutil
import sqlite3
import time
from contextlib import closing

import psycopg
import pytest
from msgspec.structs import replace
from sqlalchemy import update

from bot.config import Config
from bot.errors import ConfigError
from bot.recovery.catching_up import DONE_BEFORE
from bot.storage import open_store
from memory import inbox, ledger, people, rooms
from memory.identity import tokens
from memory.ledger import REPEAT_NOTE, Ledger, Receipt
from memory.scopes import OPERATOR
from memory.sqlite import files
from memory.work import jobs
from scheduler.schedules import Once
from tests.bot.operations.helpers import run, run_beside
from tests.harness import House
from tests.servers.model import DEFAULT_ANSWER, last_text
from tests.servers.platforms import SERVERS
from tests.support import until


class Past:
    """A house's database as it was at one moment."""

    def __init__(self, house, request):
        house.close()
        self.house, self.copy = house, house.home.parent / "past.db"
        if house.database:
            self.server = request.getfixturevalue("postgres")
            self.copy = self.server.create(template=house.database.rpartition("/")[2])
        else:
            files.snapshot(house.home / "mynah.db", self.copy)

    def come_back(self):
        house = self.house
        house.close()
        if house.database:
            house.database = house.config["database"]["url"] = self.server.url(self.copy)
            house.write_config()
        else:
            for path in house.home.glob("mynah.db*"):
                path.unlink()
            shutil.copy(self.copy, house.home / "mynah.db")


def meet(home, name):
    """The workspace of this account, or of this room."""
    with open_store(Config(home)) as store, store.writing() as db:
        kind = rooms if name.startswith("-") else people
        known = kind.find(db, "telegram", name) or kind.add(db, "telegram", name, name)
    (folder := home / "workspaces" / str(known.scope)).mkdir(parents=True, exist_ok=True)
    return folder


def lose_database(house, how):
    if house.database:
        with psycopg.connect(house.database, autocommit=True) as db:
            db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return
    for path in house.home.glob("mynah.db*"):
        path.unlink()
    if how == "emptied":
        (house.home / "mynah.db").touch()
    elif how == "without tables":
        with closing(sqlite3.connect(house.home / "mynah.db")) as db:
            db.execute("pragma journal_mode=wal")


async def leave_work_unfinished(house):
    async with house.app() as app:
        await app.delivery.stop(0)
        await house.platform.say("ben", "answered, and not yet sent")
        await until(lambda: house.query("select 1 from outbox"))
        await app.sessions.stop(0)
        await house.platform.say("cat", "not yet answered")
        await until(lambda: house.query("select 1 from inbox where finished is null"))


async def make_due(app):
    soon = int(time.time()) + 1
    await app.store.write(lambda db: db.execute(update(jobs.jobs).values(next_run=soon)))
    once = update(jobs.jobs).where(~jobs.jobs.c.schedule.startswith("every"))
    await app.store.write(lambda db: db.execute(once.values(schedule=str(Once(soon, "UTC")))))


async def test_a_number_stays_its_owners_when_the_database_forgets_them(house, request):
    house.write_config()
    first = meet(house.home, "1")
    past = Past(house, request)
    later = {name: meet(house.home, name) for name in ("2", "-3", "4")}
    past.come_back()
    newcomers = [meet(house.home, name) for name in ("5", "-6", "-2")]
    assert len({first, *later.values(), *newcomers}) == 7
    assert {name: meet(house.home, name) for name in reversed(later)} == later


@pytest.mark.parametrize("how", ["by itself", "by a restore"])
async def test_a_revoked_token_stays_revoked(house, request, tmp_path, how):
    house.write_config()
    with open_store(Config(house.home)) as store, store.writing() as db:
        lost, kept = (tokens.issue(db, OPERATOR, "device") for _ in range(2))
    past = Past(house, request)
    assert (await run_beside(house.home, "backup", tmp_path / "copy.zip")).status == 0
    with open_store(Config(house.home)) as store, store.writing() as db:
        assert tokens.revoke(db, tokens.find(db, lost, "device").id)
    if how == "by itself":
        past.come_back()
    else:
        assert (await run_beside(house.home, "restore", tmp_path / "copy.zip", "--replace")).status == 0
    with open_store(Config(house.home)) as store, store.reading() as db:
        assert tokens.find(db, kept, "device") and not tokens.find(db, lost, "device")


async def test_folders_from_before_there_was_a_ledger_are_given_to_nobody(house, request):
    house.write_config()
    meet(house.home, "1")
    past, orphan = Past(house, request), meet(house.home, "2")
    (house.home / "run").mkdir()
    past.come_back()
    (house.home / "ledger/scopes").unlink()
    assert int(meet(house.home, "3").name) > int(orphan.name)


@pytest.mark.parametrize("how", ["deleted", "emptied", "without tables"])
async def test_an_empty_database_in_a_used_home_stops_the_start_until_it_is_accepted(house, how):
    house.write_config()
    bens = meet(house.home, "1002")
    lose_database(house, how)
    for _ in range(2):
        with pytest.raises(ConfigError, match=r"has been used.*mynah db accept"):
            open_store(Config(house.home))
    assert run(house.home, "db", "accept").status == 0
    assert meet(house.home, "1003") != bens and meet(house.home, "1002") == bens


@pytest.mark.sqlite_only
async def test_another_homes_database_gets_no_folder_of_this_one(house, tmp_path):
    house.write_config()
    (meet(house.home, "1002") / "diary").write_text("Ben's")
    (other := tmp_path / "other").mkdir()
    meet(other, "1003")
    shutil.copy(other / "mynah.db", house.home)
    with pytest.raises(ConfigError, match="another home"):
        open_store(Config(house.home))
    assert run(house.home, "db", "accept").status == 0
    assert not any(meet(house.home, "1003").iterdir())
    assert [path.read_text() for path in house.home.glob("backups/*/workspaces/*/diary")] == ["Ben's"]


@pytest.mark.parametrize("schedule", ["in 1h", "every 1h"])
async def test_a_delivered_reminder_is_not_sent_again(house, request, schedule):
    async with house.app() as app:
        await house.ask("ben", f"/remind {schedule} water the fern")
        await make_due(app)
    past = Past(house, request)
    async with house.app(services=True):
        await until(lambda: house.query("select 1 from job_runs where outcome = 'ok'"))
        await house.ask("ben", "thanks")
    past.come_back()
    async with house.app():
        [(due,)] = house.query("select next_run from jobs")
        assert due is None if schedule == "in 1h" else due > time.time() + 3000
        assert house.query("select outcome from job_runs") == [("ok",)]
    assert sum(text.startswith("⏰ water") for text in await house.texts("ben")) == 1


async def test_work_that_was_under_way_is_done_once_and_only_if_it_was_not_delivered(house, request):
    await leave_work_unfinished(house)
    past = Past(house, request)
    async with house.app():
        await until(house.is_quiet)
    past.come_back()
    async with house.app():
        await until(house.is_quiet)
    assert [await house.texts(name) for name in ("ann", "ben", "cat")] == [[], *[[DEFAULT_ANSWER]] * 2]


async def test_a_message_that_the_platform_hands_over_again_is_not_answered_again(house, request):
    def record(app):
        accept = app.intake.accept
        app.intake.accept = lambda db, name, new, *rest: (heard.extend(new), accept(db, name, new, *rest))

    heard = []
    async with house.app():
        await house.ask("ben", "before")
    past = Past(house, request)
    async with house.app(record):
        await house.ask("ben", "since")
    past.come_back()
    async with house.app() as app:
        await app.channels["telegram"].accept(heard)
        await until(house.is_quiet)
    assert await house.texts("ben") == [DEFAULT_ANSWER] * 2
    [notice] = await house.texts("ann")
    assert "went back" in notice and "1 message" in notice


@pytest.mark.sqlite_only
async def test_a_restore_that_has_no_later_receipts_says_what_may_be_a_repeat(house, tmp_path):
    await leave_work_unfinished(house)
    house.close()
    assert (await run_beside(house.home, "backup", tmp_path / "copy.zip")).status == 0
    shutil.rmtree(house.home)
    assert (await run_beside(house.home, "restore", tmp_path / "copy.zip")).status == 0
    async with house.app():
        await until(house.is_quiet)
        for name in ("ben", "cat"):
            assert await house.texts(name) == [f"{DEFAULT_ANSWER}\n\n{REPEAT_NOTE}"]
        assert await house.ask("ben", "a new one") == DEFAULT_ANSWER


def test_receipts_are_bounded_and_a_torn_line_spoils_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "SEGMENT_BYTES", 200)
    (book := Ledger(tmp_path)).folder.mkdir()
    places = [book.add_receipt(Receipt(f"key{number}")) for number in range(300)]
    assert len(book.segments()) <= ledger.SEGMENTS_KEPT and book.end_of_receipts() == places[-1].stop
    with book.segments()[-1][1].open("ab") as file:
        file.write(b'\n["to\xff\0\0')
    book.add_receipt(Receipt("key300"))
    assert [r.message for r in book.receipts_from(places[280].start)] == [f"key{n}" for n in range(280, 301)]


@pytest.mark.parametrize("kind", ["discord", "slack", "matrix"])
async def test_catching_up_with_a_platform_answers_only_what_was_not_answered(tmp_path, model, kind):
    async with SERVERS[kind]() as platform:
        with closing(await House(tmp_path / "home", model, platform).admit()) as house:
            async with house.app() as app:
                await until(lambda: not app.channels[kind].fault)
                await house.ask("ben", "before")
            past = Past(house, None)
            async with house.app():
                await house.ask("ben", "since")
            past.come_back()
            await platform.say("ben", "while it was down")
            async with house.app():
                await until(lambda: "while it was down" in last_text(model.requests[-1]))
                await until(house.is_quiet)
            assert await house.texts("ben") == [DEFAULT_ANSWER] * 3
            assert "since" not in last_text(model.requests[-1])


@pytest.mark.sqlite_only
@pytest.mark.parametrize("was_answered", [False, True])
async def test_a_message_that_joined_a_turn_is_done_only_if_that_turn_was_answered(house, was_answered):
    """The database lacks the joining, by a crash before its commit or by a restore."""
    await leave_work_unfinished(house)
    house.close()
    with open_store(Config(house.home)) as store:
        with store.writing() as db:
            first = inbox.unfinished(db)[0]
            inbox.add(db, second := replace(first, source_id="second", attempt=0, id=0))
        with pytest.raises(InterruptedError), store.writing() as db:
            inbox.join(db, second, first)
            if was_answered:
                inbox.finish(db, first, "done")
                ledger.note_done(db, first.id, "reply")
            raise InterruptedError
    async with house.app():
        await until(house.is_quiet)
    [(reason,)] = house.query("select reason from inbox where source_id = 'second'")
    assert (reason == DONE_BEFORE) == was_answered
