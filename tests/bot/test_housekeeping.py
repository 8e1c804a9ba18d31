import time

import pytest

from bot.features.maintenance.install import sweep
from memory import sessions
from memory.scopes import OPERATOR
from memory.work import housekeeping
from tests.bot.removal.helpers import CODE, erase, last_prompt, traces
from tests.bot.scheduled.helpers import fall_due, history, settle
from tests.bot.scheduled.test_jobs import adding
from tests.bot.web.conftest import serving
from tests.bot.web.test_runs import SECRET, as_github
from tests.servers.model import Reply


async def test_old_records_go_but_a_jobs_history_and_peoples_turns_stay(house):
    async with house.app() as app:
        await house.ask("ben", "/remind every 1h stretch")
        for _ in range(55):
            await fall_due(app, 1)
        assert await app.store.write(housekeeping.prune, time.time()) == 0
        await app.store.write(housekeeping.prune, time.time() + 31 * 86_400)
        assert history(app, 1) == [("ok", "delivered")] * 50
    assert len(house.query("select 1 from outbox")) == 50
    assert dict(house.query("select kind, count(*) from inbox group by 1")) == {"command": 1, "reminder": 50}


def sizes(house):
    counted = (
        "sessions",
        "messages",
        "provenance",
        "sessions where epoch is not null and lane not like 'tel%'",
    )
    return [house.query(f"select count(*) from {rows}")[0][0] for rows in counted]


async def add_job(house, app):
    house.model.script(*adding(when="every 1h", prompt="Look at the ferry"))
    await house.ask("ben", "Watch the ferry")
    await settle(app)


async def run_silently(house, app, times):
    for _ in range(times):
        delegating = ("use_tool", {"name": "delegate_task", "arguments": {"tasks": ["Look"]}})
        house.model.script(Reply(calls=[delegating]), Reply("Nothing new"), Reply("[SILENT]"))
        await fall_due(app, 1)


@pytest.mark.parametrize("ending", ["forget", "erase"])
async def test_a_jobs_sessions_level_off_and_its_results_stay_within_reach(house, ending):
    async with house.app() as app:
        await add_job(house, app)
        await house.ask("ben", f"/remember My ferry ticket is {CODE}")
        house.model.script(Reply(f"Sailing at noon. Your ferry ticket is {CODE}."))
        await fall_due(app, 1)
        await run_silently(house, app, 4)
        level = sizes(house)
        assert level[-1] == 0 and house.query("select 1 from sessions where lane like 'subagent%'")
        await run_silently(house, app, 3)
        assert sizes(house) == level

        await house.ask("ben", "/jobs delete 1")
        assert not house.query("select 1 from sessions where lane like 'job%' or lane like 'subagent%'")
        assert "Sailing at noon" in await house.ask("ben", "/search sailing")
        await house.ask("ben", "What was that?")
        assert "Sailing at noon" in last_prompt(house)
        await (house.ask("ben", "/forget ticket") if ending == "forget" else erase(house, "ben"))
        assert not await traces(house, CODE)


async def test_the_sweep_takes_what_an_earlier_version_or_a_stopped_run_has_left(store):
    def fill(db):
        for lane in (
            "job:9",
            "batch-a:b:0#1",
            *(f"{kind}#{n}" for kind in ("job:9", "webhook:a") for n in range(60)),
        ):
            session = sessions.start(db, OPERATOR, lane)
            sessions.set_epoch(db, session.id, sessions.Epoch(system="Be kind", basis="", after=0))

    await store.write(fill)
    await sweep(store)
    left = await store.read(lambda db: db.execute(sessions.sessions.select()).all())
    assert {row.lane: bool(row.epoch) for row in left} == {
        "batch-a:b:0#1": True,
        **{f"webhook:a#{n}": False for n in (57, 58, 59)},
    }


async def test_a_webhooks_events_level_off_whether_or_not_they_fail(house):
    house.config["dashboard"] = {"webhooks": {"door": {"secret": SECRET, "prompt": "Say who it is."}}}
    async with serving(house) as web:
        for number in range(6):
            house.model.script(Reply("[SILENT]") if number < 3 else Reply(status=400))
            await web.http.post("/hooks/door", content=b"%d" % number, headers=as_github(b"%d" % number))
            await settle(web.app)
    assert house.query("select epoch from sessions where lane like 'webhook%'") == [(None,)] * 3
