"""Scheduled jobs with their runs, and the heartbeat's checks."""

import time
from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from bot.health.types import CheckResult
from bot.web.visits import Page, Visit, found
from memory.identity import audit
from memory.scopes import OPERATOR
from memory.work import jobs
from memory.work.checks import Check
from scheduler.jobs import KINDS, act, label, schedule_in_words

LISTED = 40
RECENT_RUNS = 8
OUTCOMES = {
    "run": "is queued to run now",
    "pause": "is paused",
    "resume": "is active",
    "delete": "is deleted",
}

page = Page("Jobs", "/jobs", "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 2", position=60)


@page.get()
async def show(visit: Visit) -> web.Response:
    def read(db: Connection) -> dict[str, Any]:
        skip = visit.number("skip")
        listed = sorted(jobs.listed(db, None), key=lambda job: job.next_run or 0)
        shown = listed[skip : skip + LISTED]
        return {
            "jobs": [(job, schedule_in_words(job), jobs.history(db, job, RECENT_RUNS)) for job in shown],
            "following": skip + LISTED if len(listed) > skip + LISTED else 0,
        }

    live = await visit.app.health.results()
    custom = await visit.app.health.custom_checks(live)
    checks: list[CheckResult | Check] = [*live, *custom]
    checks.sort(key=lambda check: not check.fault)
    return await visit.render("jobs.html", kinds=KINDS, checks=checks, **await visit.app.store.read(read))


@page.get("/{id}")
async def detail(visit: Visit) -> web.Response:
    job = found(await visit.app.store.read(jobs.get, visit.number("id")), "job")
    runs = await visit.app.store.read(jobs.history, job)
    return await visit.render("job.html", job=job, label=label(job), words=schedule_in_words(job), runs=runs)


@page.post("/{id}/{action:run|pause|resume|delete}")
async def change(visit: Visit) -> web.Response:
    action = visit.text("action")

    def write(db: Connection) -> str:
        job = found(jobs.get(db, visit.number("id")), "job")
        act(db, job, action, time.time())
        audit.record(db, OPERATOR, "job", f"{action} {job.id}")
        return f"{label(job)} {OUTCOMES[action]}."

    return visit.done(await visit.app.store.write(write), page.path if action == "delete" else "")
