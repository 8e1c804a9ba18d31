"""The time grammar, as chats and the shell reach it."""

import time

from memory.work import jobs
from tests.bot.scheduled.helpers import fall_due
from tests.servers.model import Reply


async def test_remind_asks_for_what_is_unclear_and_keeps_the_rest(house):
    async with house.app():
        assert "UTC+8, where" in await house.ask("ben", "/timezone UTC+8")
        assert "Morning or afternoon?" in await house.ask("ben", "/remind 每周一3点 开会")
        assert "开会 · at 15:00 on Monday (UTC+8)" in await house.ask("ben", "下午")
    assert not house.model.requests


async def test_a_counted_reminder_is_over_after_its_last_run(house):
    async with house.app() as app:
        await house.ask("ben", "/timezone 北京")
        assert ", last on " in await house.ask("ben", "/remind täglich 8:00 für 2 Tage Tropfen")
        first = (await app.store.read(jobs.get, 1)).next_run
        for days in (0, 1):
            await fall_due(app, 1, ago=time.time() - first - days * 86400 - 1)
        assert (await app.store.read(jobs.get, 1)).state == "done"
    assert sum("⏰ Tropfen" in text for text in await house.texts("ben")) == 2


async def test_a_day_that_the_model_dropped_is_taken_from_the_message(house):
    house.model.script(Reply(calls=[("set_reminder", {"text": "sacar la basura", "when": "20:00"})]))
    async with house.app():
        await house.ask("ben", "/timezone Madrid")
        await house.ask("ben", "Recuérdame los lunes a las 20:00 sacar la basura")
    assert house.query("select schedule from jobs") == [("0 20 * * 1",)]


async def test_a_digest_is_subscribed_to_in_another_language(house):
    async with house.app():
        await house.ask("ben", "/timezone Москва")
        assert "at 18:00 on Friday (Europe/Moscow)" in await house.ask("ben", "/digest по пятницам в 18:00")


async def test_jobs_next_stops_at_the_end(house):
    schedule = ["--schedule", "un jeudi sur deux à 19h jusqu'au 10 novembre", "--tz", "Paris"]
    upcoming = await house.cli("jobs", "next", *schedule, "--after", "2026-10-21T09:00", "--count", 5)
    assert upcoming.stdout.split() == ["2026-10-22T19:00:00+02:00", "2026-11-05T19:00:00+01:00"]
