"""Scheduled jobs: the timetable, `/remind` and `/jobs`."""

import time
from functools import partial

from sqlalchemy import Connection

from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.jobs import prompts, running, service, tools
from bot.gateway.turns import Reply
from memory.turn_kinds import TurnKind
from memory.work import jobs
from scheduler import phrases
from scheduler.config import JobsConfig
from scheduler.timetable import Timetable
from scheduler.zones import ZoneNeeded

ACTIONS = ("run", "pause", "resume", "delete", "history")
ALIASES = {"remove": "delete", "rm": "delete", "cancel": "delete", "stop": "pause", "show": "history"}
JOBS_USAGE = (
    "Write /jobs, or /jobs run, pause, resume, delete or history with a job's number, "
    "or /jobs review NUMBER WHO."
)
REMIND_USAGE = "Write it like `/remind in 20m take the cake out` or `/remind weekdays 8:00 stand-up`."


async def remind_command(call: Call[App]) -> Reply:
    if not call.argument:
        raise UserError(REMIND_USAGE)
    zone = service.known_zone(call)
    try:
        phrase, text = phrases.split(call.argument, zone, time.time())
    except ZoneNeeded:
        zone = await service.ask_zone(call)
        phrase, text = phrases.split(call.argument, zone, time.time())
    if not text:
        raise UserError(f"What should I remind you of? {REMIND_USAGE}")
    job = service.job_for(call, "message", phrase, zone, text)
    return Reply.written(lambda db: service.save(db, job, call.app.settings("jobs", JobsConfig)))


async def jobs_command(call: Call[App]) -> str | Reply:
    match call.argument.lower().replace("#", " ").replace("run now", "run").split():
        case [] | ["list"]:
            return await call.app.store.read(service.listing, call.audience)
        case [number] if _is_number(number):
            return service.acting(call, "history", int(number))
        case [action, number] if ALIASES.get(action, action) in ACTIONS and _is_number(number):
            return service.acting(call, ALIASES.get(action, action), int(number))
        case ["review", number, reviewer] if _is_number(number):
            return reviewing(call, int(number), reviewer.lstrip("@"))
    raise UserError(JOBS_USAGE)


def _is_number(word: str) -> bool:
    return word.isdecimal() and len(word) < 19


def reviewing(call: Call[App], job_id: int, reviewer: str) -> Reply:
    if reviewer != "nobody" and reviewer not in (choices := service.reviewer_of(call.app).choices()):
        raise UserError(f"A job can be reviewed by: {', '.join(choices)}, nobody.")

    def store(db: Connection) -> str:
        job = service.found(db, call.person, call.audience, "change", job_id)
        if job.kind not in ("prompt", "script") or not job.text:
            raise UserError(f"Job {job.id} has no prompt, so there is nothing to review.")
        jobs.change(db, job, review="" if reviewer == "nobody" else reviewer)
        return f"Job {job.id} is now reviewed by {'its owner' if reviewer == 'person' else reviewer}."

    return Reply.written(store)


def install(app: App) -> None:
    timetable = Timetable(app.store, app.settings("jobs", JobsConfig))

    async def look_again() -> None:
        timetable.changed()

    app.services.append(timetable.run)
    app.events.foreign_write.listen(look_again)
    app.handlers["job"] = partial(running.run_job, app)
    app.handlers.add(TurnKind("reminder", dict, instant=True), lambda run, _: running.run_job(app, run))
    app.handlers.add(TurnKind("notice", dict, instant=True), lambda run, _: running.send_notice(run))
    kinds = running.JobKinds(message=running.remind, notice=running.tell)
    kinds["prompt"] = partial(prompts.run_prompt, app)
    kinds["script"] = partial(prompts.run_script, app)
    kinds["check"] = partial(prompts.run_check, app)
    app.provide(running.JobKinds, kinds)
    app.agent.toolbox.add(*tools.job_tools(app))
    app.agent.hooks.add("agent_end", tools.correct_empty_promise)
    app.commands.add("remind", "Set a reminder", remind_command, usage="WHEN TEXT")
    usage = "[run|pause|resume|delete|history ID | review ID WHO]"
    app.commands.add("jobs", "List and manage scheduled jobs", jobs_command, usage=usage, immediate=True)
