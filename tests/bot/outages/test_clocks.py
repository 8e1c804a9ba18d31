"""A clock that was wrong, and has been put right."""

import time

import pytest

from memory.work import jobs
from scheduler.config import JobsConfig
from scheduler.timetable import Timetable
from tests.bot.scheduled.helpers import settle
from tests.bot.scheduled.test_jobs import adding
from tests.servers.model import DEFAULT_ANSWER, messages_of

DAY = 86_400


@pytest.fixture
def set_clock(monkeypatch):
    true_time = time.time
    return lambda offset: monkeypatch.setattr(time, "time", lambda: true_time() + offset)


async def test_a_busy_person_is_not_locked_out_when_the_clock_goes_back(house, set_clock):
    house.config["chat"]["messages_per_minute"] = 2
    async with house.app():
        set_clock(3600)
        for _ in range(2):
            await house.ask("ben", "Hello")
        set_clock(0)
        assert await house.ask("ben", "Hello") == DEFAULT_ANSWER


async def test_a_new_session_is_current_although_the_last_one_began_in_the_future(house, set_clock):
    async with house.app():
        set_clock(365 * DAY)
        await house.ask("ben", "Old")
        set_clock(0)
        await house.ask("ben", "/new")
        await house.ask("ben", "New")
    assert len(messages_of(house.model.requests[-1])) == 2


@pytest.mark.parametrize("restarted", [False, True])
async def test_jobs_run_on_time_after_a_clock_that_was_a_year_ahead(house, set_clock, restarted):
    house.config["jobs"] = {"timezone": "UTC"}
    house.model.script(*adding(when="in 2 days", prompt="Sum up the news"))
    async with house.app() as app:
        await house.ask("ben", "In two days, sum up the news")
        for reminder in (f"daily {(time.gmtime().tm_hour + 12) % 24:02}:00 pills", "in 3 days dentist"):
            await house.ask("ben", f"/remind {reminder}")
        before = [job.next_run for job in await app.store.read(jobs.listed, None)]
        timetable = Timetable(app.store, JobsConfig(), lambda: time.time())

        async def go_to(offset):
            set_clock(offset)
            await (Timetable(app.store, JobsConfig(), time.time) if restarted else timetable).claim()
            await settle(app)

        await go_to(365 * DAY)
        await go_to(0)
        assert [job.next_run for job in await app.store.read(jobs.listed, None)] == before
        start = time.time()
        seen = len(await house.texts("ben"))
        for due in sorted(before):
            await go_to(due + 1 - start)
    arrived = (await house.texts("ben"))[seen:]
    assert "⏰ pills" in arrived and "⏰ dentist" in arrived and DEFAULT_ANSWER in arrived


async def test_a_reminder_that_came_on_time_is_not_repeated_by_a_clock_that_is_behind(house, set_clock):
    async with house.app() as app:
        await house.ask("ben", "/remind in 1h stretch")
        for offset in (3601, -30 * DAY, 3700):
            set_clock(offset)
            await Timetable(app.store, JobsConfig(), time.time).claim()
            await settle(app)
    assert (await house.texts("ben"))[1:] == ["⏰ stretch"]


async def test_a_reminder_that_came_too_early_is_not_cleared_away_as_old(house, set_clock):
    async with house.app() as app:
        await house.ask("ben", "/remind in 3 days dentist")
        set_clock(365 * DAY)
        await Timetable(app.store, JobsConfig(), time.time).claim()
        await settle(app)
        await app.store.write(jobs.remove_finished, time.time() - 30 * DAY)
        assert await app.store.read(jobs.get, 1)
