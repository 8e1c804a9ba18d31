"""A model that is away delays turns and jobs; it drops none."""

import time

import pytest
from sqlalchemy import update

from bot.gateway import waiting
from memory import inbox
from memory.work import jobs
from scheduler import jobs as manage
from scheduler.config import JobsConfig
from tests.bot.scheduled.helpers import fall_due, history
from tests.bot.scheduled.test_jobs import adding
from tests.servers.model import DEFAULT_ANSWER, Reply, last_text, messages_of
from tests.support import until

OUTAGES = {
    "down": Reply(status=503),
    "rate limit": Reply(status=429),
    "quota": Reply(status=429, error="insufficient_quota"),
    "no credit": Reply(status=402),
}


def go_down(house, outage=OUTAGES["down"]):
    house.model.respond = lambda body: outage


def come_back(house):
    house.model.respond = lambda body: DEFAULT_ANSWER


def has_tried(house, times):
    return lambda: house.query("select 1 from inbox where finished is null and attempt >= :n", n=times)


@pytest.mark.parametrize("outage", OUTAGES)
async def test_the_sender_is_told_once_and_answered_when_the_model_is_back(house, outage):
    go_down(house, OUTAGES[outage])
    async with house.app():
        await house.platform.say("ben", "Hello")
        await until(has_tried(house, 4))
    async with house.app():
        await until(has_tried(house, 6))
        come_back(house)
        await until(house.is_quiet)
    notice, answer = await house.texts("ben")
    assert "test-model" in notice and "/stop" in notice and answer == DEFAULT_ANSWER
    assert [message["role"] for message in messages_of(house.model.requests[-1])][1:] == ["user"]


async def test_a_turn_waits_on_every_platform(any_house):
    house = any_house
    async with house.app():
        await house.ask("ben", "Before")
        go_down(house)
        await house.platform.say("ben", "Hello")
        await until(has_tried(house, 3))
        come_back(house)
        await until(house.is_quiet)
    assert (await house.texts("ben"))[2:] == [DEFAULT_ANSWER]


async def test_a_waiting_turn_holds_no_slot_lets_commands_pass_and_can_be_stopped(house, monkeypatch):
    monkeypatch.setattr(waiting, "FIRST_PAUSE", 600)
    monkeypatch.setattr(waiting, "LONGEST_PAUSE", 600)
    house.config["chat"]["max_turns"] = 1
    house.model.respond = lambda body: OUTAGES["down"] if "doomed" in last_text(body) else DEFAULT_ANSWER
    async with house.app():
        assert "I will answer" in await house.ask_meanwhile("ben", "A doomed question")
        assert await house.ask_meanwhile("cat", "Hello") == DEFAULT_ANSWER
        assert "stretch" in await house.ask_meanwhile("ben", "/remind in 1h stretch")
        assert "that is down" in await house.ask_meanwhile("ann", "/why 1")
        assert await house.ask("ben", "/stop") == "Stopped."
        assert await house.ask("ben", "Another") == DEFAULT_ANSWER


async def test_messages_behind_a_waiting_one_are_answered_in_order_with_no_second_notice(house):
    house.config["chat"]["busy"] = "queue"
    go_down(house)
    async with house.app():
        await house.ask_meanwhile("ben", "one")
        for text in ("two", "/new", "three"):
            await house.platform.say("ben", text)
        await until(lambda: len(house.query("select 1 from inbox where waiting_since is not null")) == 4)
        house.model.respond = lambda body: last_text(body).split()[-1].upper()
        await until(house.is_quiet)
    assert [text[:5] for text in await house.texts("ben")][1:] == ["ONE", "TWO", "This ", "THREE"]


async def test_after_an_hour_the_sender_is_told_that_it_failed(house):
    go_down(house)
    async with house.app() as app:
        await house.ask_meanwhile("ben", "Hello")
        earlier = update(inbox.inbox).values(waiting_since=inbox.inbox.c.waiting_since - 3600)
        await app.store.write(lambda db: db.execute(earlier))
        await until(house.is_quiet)
    assert "overloaded or down" in (await house.texts("ben"))[1]
    assert house.query("select state from inbox") == [("failed",)]


async def test_the_terminal_fails_promptly(house):
    go_down(house, OUTAGES["no credit"])
    finished = await house.cli("ask", "Hello")
    assert finished.status == 1 and "out of credit" in finished.stdout + finished.stderr


async def test_a_side_effect_and_a_sub_agents_work_are_not_repeated_after_the_wait(house):
    calls = [("todo", {"add": ["milk"]}), ("delegate_task", {"tasks": ["Count the cows"]})]
    house.model.script(Reply(calls=calls))
    go_down(house)
    async with house.app():
        await house.platform.say("ben", "Work")
        await until(has_tried(house, 3))
        house.model.respond = lambda body: "Twelve" if "Count" in last_text(body) else last_text(body)
        await until(house.is_quiet)
    assert (await house.texts("ben"))[-1].endswith("Twelve")
    assert house.query("select text from todos") == [("milk",)]


async def test_an_outage_never_pauses_a_job(house, monkeypatch):
    monkeypatch.setattr(waiting, "TURN", waiting.Wait(0))
    house.model.script(*adding(prompt="Sum up the news"))
    async with house.app() as app:
        await house.ask("ben", "Every hour, sum up the news")
        go_down(house)
        for _ in range(app.settings("jobs", JobsConfig).pause_after + 1):
            await fall_due(app, 1)
        come_back(house)
        await fall_due(app, 1)
        assert {status for status, _ in history(app, 1)[:-1]} == {"missed"}
        assert history(app, 1)[-1] == ("ok", "delivered")


async def test_runs_that_piled_up_during_an_outage_run_once(house):
    house.model.script(*adding(prompt="Sum up the news"))
    async with house.app() as app:
        await house.ask("ben", "Every hour, sum up the news")
        go_down(house)
        await house.ask_meanwhile("ben", "/jobs run 1")
        await until(has_tried(house, 2))
        await house.ask_meanwhile("ben", "/jobs run 1")
        await until(lambda: history(app, 1)[0][0] == "skipped")
        come_back(house)
        await until(lambda: history(app, 1)[-1] == ("ok", "delivered"))
    assert (await house.texts("ben")).count(DEFAULT_ANSWER) == 1


async def test_a_one_off_job_waits_for_as_long_as_it_takes(house, monkeypatch):
    monkeypatch.setattr(waiting, "TURN", waiting.Wait(0))
    house.model.script(*adding(when="in 1s", prompt="Sum up the news"))
    go_down(house)
    async with house.app(services=True) as app:
        await house.platform.say("ben", "In a second, sum up the news")
        await until(has_tried(house, 5))
        come_back(house)
        await until(lambda: history(app, 1) == [("ok", "delivered")])
    waits, result = (await house.texts("ben"))[-2:]
    assert "has to wait" in waits and result == DEFAULT_ANSWER


async def test_a_reminder_that_came_during_the_wait_is_not_taken_for_the_answer(house):
    async with house.app() as app:
        await house.ask("ben", "Hello")
        await house.ask("ben", "/remind in 1h cake out")
        go_down(house)
        await house.ask_meanwhile("ben", "What is for dinner?")
        await app.store.write(lambda db: manage.run_now(db, jobs.get(db, 1), time.time()))
        await until(lambda: history(app, 1) == [("ok", "delivered")])
        await until(lambda: "cake out" in str(house.model.requests[-1]))
        come_back(house)
        await until(house.is_quiet)
    reminder, asked = messages_of(house.model.requests[-1])[-2:]
    assert "cake out" in reminder["content"] and asked["content"].endswith("What is for dinner?")


async def test_a_notice_that_could_not_be_sent_before_the_answer_is_dropped(house):
    go_down(house)
    house.platform.fail(502)
    async with house.app():
        await house.platform.say("ben", "Hello")
        await until(lambda: house.query("select 1 from outbox where waiting_since is not null"))
        come_back(house)
        await until(lambda: house.query("select 1 from inbox where finished is not null"))
        house.platform.fail(0)
        await until(house.is_quiet)
    assert await house.texts("ben") == [DEFAULT_ANSWER]
