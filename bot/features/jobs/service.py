"""What people do to their jobs from a chat, the same by command and by tool."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.tools.base import Result
from bot.access import Principal
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.gateway.turns import Reply
from memory import people, provenance
from memory.chats.questions import Question
from memory.people import Person
from memory.provenance import Source
from memory.scopes import Audience
from memory.work import jobs
from memory.work.jobs import Job
from scheduler import jobs as manage
from scheduler import phrases
from scheduler.config import JobsConfig
from scheduler.zones import ScheduleError, ZoneNeeded, find_zone, host_zone

WAKING_HOURS = range(9, 21)
ZONE_QUESTION = "Which time zone are you in? Name it or its city, such as Europe/Berlin or New York."


class Reviewer(Protocol):
    """Has a job's result checked before it is delivered. Another feature offers it with `app.provide`."""

    def choices(self) -> list[str]:
        """The names that a job's `review` can have, "person" among them."""

    async def run(self, context: TurnContext, job: Job, prompt: str, untrusted: bool) -> Result:
        """Answer the prompt with the job's model. The result is `failed` unless `job.review` accepts it."""


def reviewer_of(app: App) -> Reviewer:
    if not (reviewer := app.find(Reviewer)):
        raise UserError("Jobs cannot be reviewed here, because the teams feature is not installed.")
    return reviewer


def save(db: Connection, job: Job, config: JobsConfig) -> str:
    """Store the job, and return its confirmation."""
    job = manage.add(db, job, time.time(), most=config.per_chat)
    saved = f"✅ {escape_markdown(manage.describe(job))}"
    return f"{saved}\nJobs run while `mynah serve` does." if job.origin.startswith("terminal:") else saved


def listing(db: Connection, audience: Audience) -> str:
    lines = (f"- {escape_markdown(manage.describe(*pair))}" for pair in jobs.overview(db, audience))
    return "\n".join(lines) or "Nothing is scheduled here."


def act(db: Connection, person: Person, audience: Audience, action: str, job_id: int, occasion: str) -> str:
    job = found(db, person, audience, action, job_id)
    if action == "history":
        runs = [f"- {escape_markdown(manage.describe_run(job, run))}" for run in jobs.history(db, job, 10)]
        return "\n".join([escape_markdown(manage.describe(job)), *(runs or ["It has not run yet."])])
    return escape_markdown(manage.act(db, job, action, time.time(), occasion))


def found(db: Connection, person: Person, audience: Audience, action: str, job_id: int) -> Job:
    job = jobs.get(db, job_id, audience) if 0 < job_id < 2**63 else None
    if job is None:
        raise UserError(f"There is no job {job_id} here. /jobs lists them.")
    theirs = any(account.scope == job.author for account in person.accounts)
    if not (theirs or action == "history" or person.is_at_least("admin")):
        raise UserError(f"Only the person who made job {job.id}, or an admin, can {action} it.")
    return job


def job_for(call: Call[App], kind: str, schedule: str, zone: str, text: str = "") -> Job:
    return Job(
        scope=call.audience.scope,
        author=call.person.account.scope,
        kind=kind,
        text=text,
        typed=True,
        schedule=schedule,
        zone=zone,
        origin=call.lane,
        address=call.lane,
    )


def known_zone(call: Call[App]) -> str:
    return call.person.timezone or call.app.settings("jobs", JobsConfig).timezone


async def ask_zone(call: Call[App]) -> str:
    """Asked once: the answer is kept with the person's account."""
    answer = await call.app.asker.ask(call.run, Question(key="zone", text=ZONE_QUESTION))
    if answer is None:
        raise UserError("Nothing was scheduled, because I do not know your time zone.")
    try:
        zone = find_zone(answer.strip(" .!")).key
    except ScheduleError as error:
        raise UserError(
            f"{escape_markdown(str(error))} Nothing was scheduled; please send the command again."
        ) from None
    await call.run.step(people.change, call.person.account.scope, timezone=zone)
    return zone


async def zone_for(call: Call[App], schedule: str) -> str:
    try:
        return phrases.parse(schedule, known_zone(call), time.time()).zone
    except ZoneNeeded:
        return await ask_zone(call)


def acting(call: Call[App], action: str, job_id: int) -> Reply:
    occasion = str(call.run.turn.id)
    return Reply.written(lambda db: act(db, call.person, call.audience, action, job_id, occasion))


def tell_by_day(
    db: Connection, app: App, principal: Principal, address: str, text: str, sources: Sequence[Source]
) -> None:
    """The night's news wakes nobody: it waits for the morning, as a job."""
    person = principal.person
    zone = person.timezone or app.settings("jobs", JobsConfig).timezone or host_zone()
    when = "in 1s" if datetime.now(find_zone(zone)).hour in WAKING_HOURS else f"{WAKING_HOURS[0]}:00"
    address = address or (principal.room.address if principal.room else person.account.address)
    scope, author = principal.audience.scope, person.account.scope
    job = Job(
        scope=scope,
        author=author,
        kind="notice",
        text=text,
        schedule=when,
        zone=zone,
        origin=address,
        address=address,
    )
    manage.add(db, job, time.time())
    provenance.record(db, scope, Source("jobs", job.id), sources)
