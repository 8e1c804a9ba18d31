"""`/jobs`."""

from collections.abc import Callable

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.access import Principal
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.jobs import needs, service
from bot.features.jobs.kinds import JobKinds, reviewer_of
from bot.features.jobs.reminders import service as reminders
from bot.gateway.turns import Reply
from i18n import tr, tr_noop
from memory import provenance
from memory.work import jobs
from memory.work.jobs import Job
from scheduler.display import describe_run
from scheduler.schedules import Schedule

ACTIONS = ("run", "pause", "resume", "delete")
ALIASES = {"remove": "delete", "rm": "delete", "cancel": "delete", "stop": "pause"}
JOBS_USAGE = tr_noop(
    "Write /jobs, or /jobs run, pause, resume, delete, history, done, snooze or decline with "
    "a job's number, or /jobs move NUMBER WHEN, /jobs nag NUMBER INTERVAL, /jobs review "
    "NUMBER WHO or /jobs allow NUMBER HOST."
)


async def manage(call: Call[App]) -> str | Reply:
    match call.argument.lower().replace("#", " ", 1).replace("run now", "run").split():
        case [] | ["list"]:
            text, listed = await call.app.store.read(service.listing, call.principal)
            return Reply(text, sources=provenance.rows("jobs", listed))
        case [number] | ["history" | "show", number] if _is_number(number):
            return await call.app.store.read(_history, call.principal, int(number))
        case ["review", number, reviewer] if _is_number(number):
            return _review(call, int(number), reviewer.lstrip("@"))
        case ["allow", number, *words] if _is_number(number) and words:
            given = [] if words == ["none"] else needs.read(call.app, call.argument.split()[-len(words) :])
            if words == ["none"] or given:
                return Reply.written(
                    lambda db: escape_markdown(needs.allow(db, call.principal, int(number), given))
                )
            return tr("Those need no approval, or cannot be allowed for a job.")
        case [action, number, *words] if _is_number(number):
            return await _act(call, ALIASES.get(action, action), int(number), " ".join(words))
    raise UserError(tr(JOBS_USAGE))


async def _act(call: Call[App], action: str, job_id: int, words: str) -> Reply:
    actor = call.principal
    job = await call.app.store.read(service.own_or_received, actor, job_id)

    def saying(operation: Callable[..., str], *arguments: object) -> Reply:
        return Reply.written(lambda db: escape_markdown(operation(db, actor, job_id, *arguments)))

    def confirming(operation: Callable[..., Job], *arguments: object) -> Reply:
        return Reply.written(lambda db: service.confirmation(db, operation(db, actor, job_id, *arguments)))

    def time_meant(moving: Job | None = None) -> Schedule:
        return service.time_in(words, call.person.timezone, call.person.locale, moving).schedule

    is_received = job.scope not in call.audience.own
    if not words and (action == "decline" or (action == "delete" and is_received)):
        return saying(reminders.decline)
    if action == "done" and not words:
        return saying(reminders.confirm)
    if action == "snooze":
        return saying(reminders.snooze, time_meant() if words else None)
    if is_received:
        raise UserError(
            tr("{label} is somebody else's. For it, /jobs has done, snooze and decline.", label=job.label)
        )
    if action in ACTIONS and not words:
        return service.act_in_chat(call, action, job_id)
    if action == "move" and words:
        return confirming(service.change, time_meant(job))
    if action == "nag":
        return confirming(reminders.set_nag, reminders.nag_interval(words, call.person.locale))
    raise UserError(tr(JOBS_USAGE))


def _history(db: Connection, actor: Principal, job_id: int) -> str:
    job = service.get(db, actor, job_id)
    runs = [f"- {escape_markdown(describe_run(job, run))}" for run in jobs.history(db, job, 10)]
    about = [service.described(db, job), *([needs.allowed_line(job)] if job.needs else [])]
    return "\n".join([*map(escape_markdown, about), *(runs or [tr("It has not run yet.")])])


def _review(call: Call[App], job_id: int, name: str) -> Reply:
    reviewer = "" if name == "nobody" else name
    if name != "nobody" and name not in (choices := reviewer_of(call.app).choices()):
        raise UserError(tr("A job can be reviewed by: {choices}, nobody.", choices=", ".join(choices)))

    def store(db: Connection) -> str:
        service.set_review(db, call.principal, call.app.get(JobKinds), job_id, reviewer)
        if name == "person":
            return tr("Job {number} is now reviewed by its owner.", number=job_id)
        return tr("Job {number} is now reviewed by {name}.", number=job_id, name=reviewer or tr("nobody"))

    return Reply.written(store)


def _is_number(word: str) -> bool:
    return word.isdecimal() and len(word) < 19
