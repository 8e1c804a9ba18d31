"""Reminders and other jobs in the members' app."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web
from sqlalchemy import Connection

from bot.access import Principal
from bot.errors import UserError
from bot.features.app.service import Addon, MenuEntry, Visit
from bot.features.jobs import service
from bot.features.jobs.kinds import JobKinds
from bot.features.jobs.reminders import service as reminders
from bot.web.visits import Missing
from i18n import tr, tr_noop
from memory.work import jobs
from memory.work.jobs import Job
from scheduler import display
from scheduler.config import JobsConfig
from scheduler.phrases import Found

ICON = "M6 9a6 6 0 0 1 12 0c0 6 2.5 8 2.5 8h-17S6 15 6 9zM10 20.5a2.3 2.3 0 0 0 4 0"
ANSWERS: dict[str, Callable[[Connection, Principal, int], str]] = {
    "done": reminders.confirm,
    "snooze": reminders.snooze,
    "decline": reminders.decline,
}

addon = Addon(command="jobs", menu=MenuEntry(tr_noop("Reminders"), "/reminders", ICON, 20))


@dataclass
class Shown:
    job: Job
    details: list[str]
    is_received: bool


@addon.get("/reminders")
async def show(visit: Visit) -> web.Response:
    return await visit.render("jobs/reminders.html", listed=await visit.read(_listed))


@addon.post("/reminders")
async def add(visit: Visit) -> web.Response:
    visit.require("remind")
    if not (text := visit.text("text").strip()):
        raise UserError(tr("What should I remind you of?"))
    visit.app.intake.check_length(text)
    found, here = _when(visit), str(visit.address)
    fields = {"schedule": found.phrase, "zone": found.schedule.zone, "text": text, "typed": True}
    fields |= {"origin": here, "address": here}
    limit = visit.app.settings("jobs", JobsConfig).per_chat
    job = await visit.perform(
        lambda db, actor: service.add(db, actor, service.MESSAGE, limit=limit, **fields)
    )
    return visit.done(display.describe(job))


@addon.post("/reminders/{id}")
async def change(visit: Visit) -> web.Response:
    job = await visit.read(service.get, visit.number("id"))
    schedule = _when(visit, job).schedule if visit.text("when").strip() else None
    visit.app.intake.check_length(text := visit.text("text").strip())
    text = text if job.kind == service.MESSAGE.name and text != job.text else ""
    return visit.done(display.describe(await visit.perform(service.change, job.id, schedule, text)))


@addon.post("/reminders/{id}/{action}")
async def act(visit: Visit) -> web.Response:
    action, job_id = visit.text("action"), visit.number("id")
    if action in ("pause", "resume", "delete"):
        return visit.done(await visit.perform(service.act, visit.app.get(JobKinds), action, job_id))
    if action not in ANSWERS:
        raise Missing(tr("There is no such page."))
    return visit.done(await visit.perform(ANSWERS[action], job_id))


def _when(visit: Visit, moving: Job | None = None) -> Found:
    visit.app.intake.check_length(words := visit.text("when"))
    return service.time_in(words, visit.person.timezone, visit.person.locale, moving)


def _listed(db: Connection, actor: Principal) -> list[Shown]:
    """The next to come first."""
    shown = []
    for job, last in jobs.overview(db, actor.audience):
        party = tr("to {name}", name=service.reader_of(db, job)) if job.is_for_others else ""
        shown.append(Shown(job, display.details(job, last, party), False))
    for job in service.received(db, actor):
        if job.next_run or job.again:
            party = tr("from {name}", name=service.owner_of(db, job))
            shown.append(Shown(job, display.details(job, party=party, zone=actor.person.timezone), True))
    return sorted(shown, key=lambda one: one.job.again or one.job.next_run or math.inf)
