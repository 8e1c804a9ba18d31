"""`/remind` and `/jobs`."""

import time

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.access import Principal
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.jobs import service
from bot.features.jobs.kinds import JobKinds, reviewer_of
from bot.gateway.turns import Reply
from memory.work import jobs
from scheduler import phrases
from scheduler.display import describe, describe_run
from scheduler.zones import ZoneNeeded

ACTIONS = ("run", "pause", "resume", "delete")
ALIASES = {"remove": "delete", "rm": "delete", "cancel": "delete", "stop": "pause"}
JOBS_USAGE = (
    "Write /jobs, or /jobs run, pause, resume, delete or history with a job's number, "
    "or /jobs review NUMBER WHO."
)
REMIND_USAGE = "Write it like `/remind in 20m take the cake out` or `/remind weekdays 8:00 stand-up`."


async def remind(call: Call[App]) -> Reply:
    if not call.argument:
        raise UserError(REMIND_USAGE)
    zone = service.known_zone(call)
    try:
        when, text = phrases.split(call.argument, zone, time.time())
    except ZoneNeeded:
        zone = await service.ask_zone(call)
        when, text = phrases.split(call.argument, zone, time.time())
    if not text:
        raise UserError(f"What should I remind you of? {REMIND_USAGE}")
    return Reply.written(
        lambda db: service.add_in_chat(db, call, service.MESSAGE, schedule=when, zone=zone, text=text)
    )


async def manage(call: Call[App]) -> str | Reply:
    match call.argument.lower().replace("#", " ").replace("run now", "run").split():
        case [] | ["list"]:
            text, _ = await call.app.store.read(service.listing, call.principal)
            return text
        case [number] | ["history" | "show", number] if _is_number(number):
            return await call.app.store.read(_history, call.principal, int(number))
        case [action, number] if ALIASES.get(action, action) in ACTIONS and _is_number(number):
            return service.act_in_chat(call, ALIASES.get(action, action), int(number))
        case ["review", number, reviewer] if _is_number(number):
            return _review(call, int(number), reviewer.lstrip("@"))
    raise UserError(JOBS_USAGE)


def _history(db: Connection, actor: Principal, job_id: int) -> str:
    job = service.get(db, actor, job_id)
    runs = [f"- {escape_markdown(describe_run(job, run))}" for run in jobs.history(db, job, 10)]
    return "\n".join([escape_markdown(describe(job)), *(runs or ["It has not run yet."])])


def _review(call: Call[App], job_id: int, name: str) -> Reply:
    reviewer = "" if name == "nobody" else name
    if name != "nobody" and name not in (choices := reviewer_of(call.app).choices()):
        raise UserError(f"A job can be reviewed by: {', '.join(choices)}, nobody.")

    def store(db: Connection) -> str:
        service.set_review(db, call.principal, call.app.get(JobKinds), job_id, reviewer)
        return f"Job {job_id} is now reviewed by {'its owner' if name == 'person' else name}."

    return Reply.written(store)


def _is_number(word: str) -> bool:
    return word.isdecimal() and len(word) < 19
