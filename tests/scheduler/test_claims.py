import asyncio
from collections import defaultdict
from datetime import datetime

import pytest
from sqlalchemy import delete

from bot.access import Access
from bot.errors import UserError
from bot.features.jobs import service
from bot.features.jobs.built_in import BUILT_IN, MESSAGE
from memory import inbox
from memory.scopes import OPERATOR
from memory.store import Store
from memory.work import jobs
from scheduler import jobs as manage
from scheduler.claims import claim_due
from scheduler.config import JobsConfig
from scheduler.display import describe
from scheduler.timetable import Timetable
from tests.scheduler import vixie
from tests.support import slow_after_first

HOUR = 3600
START = datetime.fromisoformat("2026-01-01T00:00Z").timestamp()


def add(db, schedule, kind="prompt", zone="UTC", now=START, **fields):
    fields = {"text": "water the plants", "origin": "chat:1", "address": "chat:1"} | fields
    job = BUILT_IN[kind].job(scope=OPERATOR, author=OPERATOR, schedule=schedule, zone=zone, **fields)
    manage.add(db, job, now)
    return job


def claim(db, now):
    """The turns that are queued at that time."""
    before = {turn.id for turn in inbox.unfinished(db)}
    claim_due(db, now, HOUR)
    return [turn for turn in inbox.unfinished(db) if turn.id not in before]


@pytest.fixture
def db(store):
    with store.writing() as db:
        yield db


def statuses(db, job):
    return [run.status for run in reversed(jobs.history(db, job))]


LINES = [
    "30 2 * * *",
    "30 1 * * 0",
    "0 0 * * 7",
    "15,45 2 * * 0",
    "*/30 0-3 1-7,25-31 3,4,9-11 *",
    "30 23 * * 6",
]
LINES += ["0 9 13 * 5", "0 9 */2 * 1", "0 12 31 * *", "0 */12 * * 0"]


@pytest.mark.parametrize(
    "zone",
    slow_after_first(
        ["Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]
    ),
)
def test_over_a_year_each_job_is_queued_exactly_when_vixie_cron_would_run_it(db, zone):
    end = START + 365 * 24 * HOUR
    lines = {add(db, line, zone=zone).id: line for line in LINES}
    fired = defaultdict(list)
    while (now := jobs.earliest(db)) <= end:
        for turn in claim(db, now):
            fired[lines[turn.payload["job"]]].append(now)
        db.execute(delete(inbox.inbox))
    assert fired == vixie.runs(LINES, zone, START, end)


def test_a_short_outage_runs_the_job_once_and_keeps_its_rhythm(db):
    job = add(db, "every 10m")
    (turn,) = claim(db, START + 35 * 60)
    assert turn.payload["due"] == START + 30 * 60
    assert jobs.get(db, job.id).next_run == START + 40 * 60
    assert claim(db, START + 35 * 60) == []


def test_a_long_outage_is_recorded_and_told_in_one_notice_but_a_reminder_still_comes(db):
    daily, once, reminder = add(db, "30 8 * * *"), add(db, "in 1h"), add(db, "in 2h", "message")
    late, notice = claim(db, START + 19.5 * HOUR)
    assert late.payload["job"] == reminder.id and late.payload["due"] == START + 2 * HOUR
    assert statuses(db, daily) == statuses(db, once) == ["missed"]
    assert "Job 1 (water the plants) missed its run on Thu 1 Jan 2026, 08:30 UTC" in notice.payload["text"]
    assert [job.id for job, _ in jobs.overview(db, None)] == [daily.id, once.id, reminder.id]
    assert "/jobs run 2" in notice.payload["text"]
    assert jobs.get(db, daily.id).next_run == START + 32.5 * HOUR


def test_a_year_of_missed_minutes_gives_one_run(db):
    job = add(db, "* * * * *")
    assert [turn.kind for turn in claim(db, START + 365 * 24 * HOUR)] == ["job", "notice"]
    assert statuses(db, job) == ["missed", "queued"]


def test_a_job_slower_than_its_interval_does_not_pile_up(db):
    job = add(db, "every 1m")
    for minute in range(1, 5):
        claim(db, START + minute * 60)
    assert statuses(db, job) == ["queued", "queued", "skipped", "skipped"]


@pytest.mark.parametrize(
    "damage", [{"schedule": "61 * * * *"}, {"schedule": "every 0m"}, {"zone": "Mars/Base"}]
)
def test_a_damaged_job_is_flagged_and_stops_no_other(db, damage):
    bad, good = add(db, "every 1m"), add(db, "every 1m")
    jobs.change(db, bad, **damage)
    run, notice = claim(db, START + 60)
    assert run.payload["job"] == good.id and "Job 1 (water the plants) is stopped" in notice.payload["text"]
    assert "broken" in describe(jobs.get(db, bad.id))


def test_a_paused_job_resumes_from_now(db):
    job = add(db, "0 * * * *")
    manage.pause(db, job)
    assert claim(db, START + 5 * HOUR) == []
    manage.resume(db, job, START + 5.5 * HOUR)
    assert jobs.earliest(db) == START + 6 * HOUR


def test_a_scope_has_a_limit(db):
    add(db, "every 1h")
    with pytest.raises(UserError, match="the limit"):
        service.add(db, Access({}).operator(db), MESSAGE, limit=1, text="tea", schedule="every 1h")


async def test_two_schedulers_on_one_database_queue_each_occurrence_once(store, tmp_path):
    with store.writing() as db:
        ids = [add(db, "every 1m").id for _ in range(600)]
    with Store.open(tmp_path / "mynah.db") as other:
        both = [Timetable(each, JobsConfig(), lambda: START + 60) for each in (store, other)]
        assert await asyncio.gather(*(timetable.claim() for timetable in both)) == [START + 120] * 2
    assert sorted(turn.payload["job"] for turn in await store.read(inbox.unfinished)) == ids
