import json
import time

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from sqlalchemy import event

from bot.features.heartbeat import probes
from bot.features.heartbeat.rounds import Heartbeat
from memory.work import jobs
from scheduler import nightly
from scheduler.config import HeartbeatConfig, JobsConfig, Probe
from scheduler.timetable import Timetable
from tests.bot.scheduled.helpers import fall_due, queue_night, settle
from tests.servers.model import Reply, last_text
from tests.support import until


@pytest.fixture
async def site():
    async def answer(request):
        server.hits.append(request.path)
        return web.Response(status=server.status, text="all good")

    app = web.Application()
    app.router.add_get("/{name}", answer)
    async with Server(app) as server:
        server.hits, server.status = [], 200
        yield server


async def beating(app, clock=time.time):
    heartbeat = Heartbeat(app, app.settings("heartbeat", HeartbeatConfig), clock)
    await until(lambda: not app.channels["telegram"].fault)

    async def beat(rounds=2):
        for _ in range(rounds):
            await heartbeat.beat()
            await settle(app)

    return beat


async def test_an_idle_week_calls_no_model_and_sends_nothing(house):
    house.model.script(Reply(calls=[("todo", {"add": ["paint the fence"]})]), Reply("Noted."))
    async with house.app() as app:
        await house.ask("ann", "Put the fence on my list")
        await app.models.budget.settle()
        before = len(house.model.requests), house.query("select count(*) from outbox")
        now = start = time.time()
        heartbeat = Heartbeat(app, HeartbeatConfig(), lambda: now)
        timetable = Timetable(app.store, JobsConfig(), lambda: now)
        while (now := now + 4 * 3600) < start + 7 * 86400:
            await heartbeat.beat()
            await timetable.claim()
            await queue_night(app, nightly.last_night(now, 3, "UTC"))
        await settle(app)
        assert (len(house.model.requests), house.query("select count(*) from outbox")) == before
        assert (await house.ask("ann", "/heartbeat")).count("✅") == 11


async def test_a_fault_that_lasts_reaches_the_admins_once_and_each_round_pings(house, site):
    checks = [{"name": "Shop", "url": str(site.make_url("/shop")), "contains": "good"}]
    house.config["heartbeat"] = {"checks": checks, "ping_url": str(site.make_url("/ping"))}
    async with house.app() as app:
        beat = await beating(app)
        for status, rounds in ((500, 1), (200, 1), (503, 2), (502, 5), (200, 3)):
            site.status = status
            await beat(rounds)
        assert "Shop" not in await house.ask("ben", "/heartbeat")
    assert await house.texts("ann") == ["⚠️ Shop: It answered HTTP 503.", "✅ Well again: Shop"]
    assert site.hits.count("/ping") == 12 and house.model.requests == []


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"command": "echo fine", "contains": "fine"}, ""),
        ({"command": "echo one; echo two >&2; exit 3"}, "It exited with 3: `two`"),
        ({"command": "echo fine", "contains": "active"}, "Its answer lacks 'active'."),
        ({"command": "sleep 60 | cat", "timeout": 0.1}, "No answer within 0.1 s."),
        ({"command": "yes", "timeout": 0.1}, "No answer within 0.1 s."),
    ],
)
async def test_a_command_check_says_what_is_wrong(settings, fault):
    assert await probes.fault(Probe(name="check", **settings)) == fault


async def test_a_provider_outage_is_one_alert_which_a_restart_does_not_call_off(house):
    house.model.respond = lambda body: Reply(status=401)
    async with house.app() as app:
        for _ in range(3):
            await house.ask("ben", "Hello?")
        await (await beating(app))(3)
    async with house.app() as app:
        beat = await beating(app)
        await beat()
        assert len(await house.texts("ann")) == 1
        house.model.respond = lambda body: "Back."
        await house.ask("ben", "Hello?")
        await beat()
    alert, recovery = await house.texts("ann")
    assert alert.startswith("⚠️ The model: The last 3 calls failed") and "Well again" in recovery


@pytest.mark.sqlite_only
async def test_while_the_database_takes_no_writes_each_fault_is_reported_once_past_the_outbox(house, site):
    site.status = 503
    async with house.app() as app:
        heartbeat = Heartbeat(
            app, HeartbeatConfig(checks=[Probe(name="Shop", url=str(site.make_url("/shop")))])
        )
        await until(lambda: not app.channels["telegram"].fault)

        def break_it(connection, cursor, statement, parameters, context, many):
            return (
                ("UPDATE gone SET x = 1", ())
                if statement.startswith("UPDATE checks")
                else (statement, parameters)
            )

        event.listen(app.store.engine, "before_cursor_execute", break_it, retval=True)
        # The writer's connection was open before the listener existed, so it must be told to look for one.
        await app.store.write(lambda db: event.listen(db, "before_cursor_execute", lambda *_: None))
        for _ in range(3):
            await heartbeat.beat()
        event.remove(app.store.engine, "before_cursor_execute", break_it)
        for status in (503, 503, 503, 200, 200, 200):
            site.status = status
            await heartbeat.beat()
            await settle(app)
    assert await house.texts("ann") == [
        "⚠️ Shop: It answered HTTP 503.",
        "⚠️ The database: no such table: gone",
        "✅ Well again: The database",
        "✅ Well again: Shop",
    ]


async def test_the_checklist_runs_with_a_fixed_context_and_alerts_only_on_a_change(house):
    file = house.home / "HEARTBEAT.md"
    file.write_text("\ufeff# Checks\r\n- Is the shop up?\r\n- Are the backups fresh?\r\n")
    house.model.respond = lambda body: "HEARTBEAT_OK"
    async with house.app() as app:
        beat = await beating(app)
        await beat()
        for answer in ("[SILENT]", "2: 3 days old", "2: It is now 4 days old", "[SILENT]"):
            house.model.script(Reply(answer))
            await fall_due(app, 1)
            await beat(1)
        assert await house.texts("ann") == [
            "⚠️ Are the backups fresh? 3 days old",
            "✅ Well again: Are the backups fresh?",
        ]
        assert len({len(json.dumps(body["messages"])) for body in house.model.requests}) == 1
        assert "1. Is the shop up?\n2. Are the backups fresh?" in last_text(house.model.requests[0])

        house.model.respond = lambda body: Reply(status=401)
        for _ in range(3):
            await fall_due(app, 1)
        assert "Check 1 (HEARTBEAT.md) is paused" in (await house.texts("ann"))[-1]

        file.write_bytes(bytes(range(256)))
        await beat()
        assert "HEARTBEAT.md: It is not a text file." in (await house.texts("ann"))[-1]
        file.write_text("# Nothing for now\n")
        await beat()
        assert await app.store.read(jobs.listed, None) == []


async def test_a_persons_own_check_alerts_only_them_and_waits_for_their_quiet_hours_to_end(house):
    house.config["jobs"] = {"timezone": "UTC"}
    now = time.time() // 86400 * 86400 + 23 * 3600
    async with house.app() as app:
        assert "✅ Check 1" in await house.ask("ben", "/heartbeat add Is my parcel delayed?")
        assert (
            await house.ask("ben", "/heartbeat quiet 10pm - 7:00") == "Alerts wait from 22:00 to 07:00 (UTC)."
        )
        house.model.script(Reply("It is stuck in customs."))
        await fall_due(app, 1)
        beat = await beating(app, lambda: now)
        await beat()
        assert len(await house.texts("ben")) == 2
        now += 8 * 3600
        await beat()
        assert (await house.texts("ben"))[2:] == ["⚠️ Is my parcel delayed? It is stuck in customs."]
        assert "parcel" not in await house.ask("ann", "/heartbeat")


async def test_ten_rounds_that_word_one_fault_differently_are_one_alert_until_the_cool_down_ends(house):
    (house.home / "HEARTBEAT.md").write_text("- Is there room on the disk?")
    house.model.respond = lambda body: f"1: {100 - len(house.model.requests)} MB left at {time.time():.3f}"
    house.config["heartbeat"] = {"cool_down_hours": 0.1}
    ahead = 0
    async with house.app() as app:
        beat = await beating(app, lambda: time.time() + ahead)
        await beat()
        for _ in range(9):
            await fall_due(app, 1)
            await beat(1)
        assert len(house.model.requests) == 10 and len(await house.texts("ann")) == 1
        ahead = 7 * 60
        await beat()
    alert, again = await house.texts("ann")
    assert "99 MB left" in alert and "minutes now: 90 MB left" in again
