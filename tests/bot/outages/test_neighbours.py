"""One bad turn, or one busy person, holds nobody else up."""

import asyncio
import sqlite3

import pytest
from sqlalchemy import update

from bot.app import App
from bot.config import Config
from bot.gateway.turns import Reply
from memory import inbox
from memory.inbox import Turn
from tests.servers.model import DEFAULT_ANSWER, last_text
from tests.servers.model import Reply as ModelReply
from tests.support import until


def faulty_statement(db):
    db.exec_driver_sql("select * from no_such_table")


@pytest.mark.parametrize("fault", ["last write", "statement", "cancellation"])
async def test_a_fault_in_a_turn_fails_that_turn_at_once(house, fault):
    calls = []

    async def bad(call):
        calls.append(call)
        if fault == "cancellation":
            raise asyncio.CancelledError
        return Reply("Done", store=faulty_statement if fault == "statement" else lambda db: 1 / 0)

    async with house.app(lambda app: app.commands.add("bad", "Fails", bad)):
        assert "Something went wrong" in await house.ask("ben", "/bad")
        assert await house.ask("ben", "Hello") == DEFAULT_ANSWER
    assert len(calls) == 1


async def test_a_fault_after_the_reply_costs_nothing(house):
    async def fail():
        raise KeyError

    async def bad(call):
        return Reply("Done", afterwards=fail)

    async with house.app(lambda app: app.commands.add("bad", "Fails", bad)):
        assert await house.ask("ben", "/bad") == "Done"
        assert await house.ask("ben", "Hello") == DEFAULT_ANSWER


async def test_a_full_disk_is_not_taken_for_a_crash(house):
    failures = iter(range(6))

    def store(db):
        if next(failures, None) is not None:
            raise sqlite3.OperationalError("database or disk is full")

    async def big(call):
        return Reply("Done", store=store)

    async with house.app(lambda app: app.commands.add("big", "Writes much", big)):
        assert await house.ask("ben", "/big") == "Done"


async def test_suspects_of_a_crash_run_apart_from_each_other_but_beside_new_turns(house):
    release = asyncio.Event()

    async def respond(body):
        if "slow" in last_text(body):
            await release.wait()
        return DEFAULT_ANSWER

    house.model.respond = respond
    async with house.app():
        for name in ("ann", "ben"):
            await house.platform.say(name, "Be slow")
        await until(lambda: len(house.model.requests) == 2)
    async with App.open(Config(house.home)) as app:
        await app.store.write(lambda db: db.execute(update(inbox.inbox).values(deaths=2)))
    house.model.requests.clear()
    async with house.app():
        await until(lambda: house.model.requests)
        assert await house.ask_meanwhile("cat", "Hello") == DEFAULT_ANSWER
        assert len(house.model.requests) == 2
        release.set()
        await until(house.is_quiet)
    assert await house.texts("ann") == await house.texts("ben") == [DEFAULT_ANSWER]


async def test_one_persons_background_work_leaves_slots_for_anothers(house):
    release, started = asyncio.Event(), []

    async def work(run):
        started.append(run.turn.author)
        await release.wait()
        return Reply()

    def queue(db, author, count):
        for number in range(count):
            name = f"work:{author}:{number}"
            inbox.add(
                db, Turn(source="test", source_id=name, kind="work", lane=name, scope=author, author=author)
            )

    async with house.app(lambda app: app.handlers.update(work=work)) as app:
        await app.store.write(queue, 3, 40)
        await until(lambda: len(started) == app.chat_config.max_background_turns // 2)
        await app.store.write(queue, 4, 1)
        await until(lambda: 4 in started)
        assert len(started) == app.chat_config.max_background_turns // 2 + 1
        release.set()
        await until(lambda: len(started) == 41)


async def test_an_unanswered_question_holds_a_room_up_only_briefly(house, monkeypatch):
    monkeypatch.setattr("bot.gateway.asking.HOLD_UP_SECONDS", 0.2)
    room = await house.room("ben", "cat")
    house.model.script(
        ModelReply(calls=[("clarify", {"question": "Which day?"})]), "Friday, then.", "Hi Cat."
    )
    async with house.app():
        await house.ask("ben", "Book it", room=room)
        await asyncio.sleep(0.3)
        assert len(house.model.requests) == 1
        await house.ask("cat", "Hello", room=room)
    assert (await house.texts(room=room))[-2:] == ["Friday, then.", "Hi Cat."]
