"""Saves or changes a job for a model's call. The chat's confirmation is made from what was stored."""

from typing import Any

from sqlalchemy import Connection

from agent import approvals, trust
from agent.context import TurnContext
from agent.tools.base import Approval, Arguments, Result, ToolError
from bot.app import App
from bot.features.jobs import service
from bot.features.jobs.kinds import JobKind
from bot.features.jobs.reminders.times import Dialogue
from bot.gateway.chat import actor_of
from memory.work import jobs
from memory.work.jobs import Job
from scheduler import phrases
from scheduler.config import JobsConfig
from scheduler.phrases import Found, NotASchedule
from scheduler.schedules import Schedule
from scheduler.zones import ScheduleError

NOT_FROM_A_JOB = "A scheduled run cannot add or start jobs. This job is already scheduled: just do its work."
SEALED = "Unless its reader may read this chat, it runs without this chat's memory and files."


def cronjob_call(action: str, **given: Any) -> Arguments:
    """As hooks are shown it."""
    return {"action": action, "when": "", "message": "", "prompt": "", "to": "", "zone": "", "id": 0} | given


def own_words(context: TurnContext) -> str:
    return trust.own_words(context.request.text) if context.request else ""


def dialogue(app: App, context: TurnContext) -> Dialogue:
    zone = context.person.timezone or app.settings("jobs", JobsConfig).timezone
    return Dialogue(context.person, zone, context.chat.ask, context.step, context.call)


async def saved_before(context: TurnContext) -> Result | None:
    """A call that may wait for an answer is made again after a restart."""
    if context.scheduled:
        raise ToolError(NOT_FROM_A_JOB)
    job = await context.store.read(jobs.with_key, _key(context))
    return Result(service.confirmation(job), confirms=True) if job else None


async def time_meant(context: TurnContext, dialogue: Dialogue, when: str) -> Found:
    said = own_words(context)

    def read(zone: str, now: float) -> Found:
        if context.small_model and not _has_time(said, now):  # then its own is made up
            raise NotASchedule
        return phrases.complete(when, said, zone, now)

    return await dialogue.when(read, said if context.small_model else when)


def _has_time(sentence: str, now: float) -> bool:
    try:
        phrases.find(sentence, "UTC", now)
    except ScheduleError as error:
        return not isinstance(error, NotASchedule)
    return True


async def save(
    app: App, context: TurnContext, kind: JobKind, found: Found, address: str, **fields: Any
) -> Result:
    origin = context.turn.address
    if address != origin:
        await _get_consent(app, context, address, fields["text"])
    actor = await actor_of(context)
    fields |= {"schedule": found.phrase, "zone": found.schedule.zone, "origin": origin, "address": address}
    fields |= {"key": _key(context), "limit": app.settings("jobs", JobsConfig).per_chat}

    def store(db: Connection) -> str:
        return service.confirmation(service.add(db, actor, kind, **fields))

    return Result(await context.step(store), confirms=True)


async def change(app: App, context: TurnContext, job: Job, schedule: Schedule | None, text: str) -> Result:
    if text and job.kind != service.MESSAGE.name:
        raise ToolError(f"{job.label} is no reminder, so only its time can be changed. Add a new one.")
    if text and job.address != job.origin:
        await _get_consent(app, context, job.address, text)
    changed = await context.step(
        service.change, await actor_of(context), job.id, schedule, text, _key(context)
    )
    return Result(service.confirmation(changed), confirms=True)


async def _get_consent(app: App, context: TurnContext, address: str, text: str) -> None:
    grant = f"one reminder to {address} ({approvals.digest(text)})"
    approval = Approval(f"To {address}: {text}", "It goes to another chat.", grant, in_person=True)
    await approvals.require(app.agent.config.approvals, context, "set_reminder", approval)


def _key(context: TurnContext) -> str:
    return f"call:{context.turn.id}:{context.call}"
