"""Scheduled jobs with their runs, and the heartbeat's checks."""

import math

from aiohttp import web
from sqlalchemy import Connection

from bot.features.jobs import service
from bot.features.jobs.reminders import service as reminders
from bot.health.types import CheckResult
from bot.web.paging import Paged, Pager
from bot.web.visits import Page, Visit, found
from memory.work import jobs
from memory.work.checks import Check
from memory.work.jobs import Job, JobRun
from scheduler.display import schedule_in_words

LISTED = 40
RECENT_RUNS = 8

page = Page("Jobs", "/jobs", "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 2", position=60)


@page.get()
async def show(visit: Visit) -> web.Response:
    def read(db: Connection) -> Paged[tuple[Job, str, list[JobRun]]]:
        shown = Pager(visit, LISTED).cut(sorted((job for job, _ in jobs.overview(db, None)), key=_place))
        return shown.showing(
            (job, schedule_in_words(job), jobs.history(db, job, RECENT_RUNS)) for job in shown
        )

    live = await visit.app.health.results()
    custom = await visit.app.health.custom_checks(live)
    checks: list[CheckResult | Check] = [*live, *custom]
    checks.sort(key=lambda check: not check.fault)
    return await visit.render("jobs.html", checks=checks, jobs=await visit.app.store.read(read))


def _place(job: Job) -> float:
    """One-off jobs that are under way or went wrong come first, and paused jobs last."""
    return min(filter(None, (job.next_run, job.again)), default=math.inf if job.state == "paused" else 0)


@page.get("/{id}")
async def detail(visit: Visit) -> web.Response:
    job = found(await visit.app.store.read(jobs.get, visit.number("id")), "job")
    runs = Pager(visit, LISTED).cut(await visit.app.store.read(jobs.history, job))
    reader = await visit.app.store.read(service.reader_of, job) if job.is_for_others else job.address
    return await visit.render("job.html", job=job, words=schedule_in_words(job), runs=runs, reader=reader)


@page.post("/{id}/move")
async def move(visit: Visit) -> web.Response:
    return visit.done(await visit.perform(service.move, visit.number("id"), visit.text("when")))


@page.post("/{id}/done")
async def confirm(visit: Visit) -> web.Response:
    return visit.done(await visit.perform(reminders.confirm, visit.number("id")))


@page.post("/{id}/{action:run|pause|resume|delete}")
async def change(visit: Visit) -> web.Response:
    action = visit.text("action")
    job = found(await visit.app.store.read(jobs.get, visit.number("id")), "job")
    outcome = await visit.perform(service.act, visit.app.get(service.JobKinds), action, job.id)
    return visit.done(outcome, page.path if action == "delete" else "")
