"""Runs one occurrence of a job, records how it went, and pauses a job that keeps failing."""

import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.prompt import fenced
from bot.access import Principal
from bot.app import App
from bot.errors import UserError
from bot.gateway import egress
from bot.gateway.egress import Recipient
from bot.gateway.turns import Reply, Run
from bot.gateway.waiting import Wait
from memory import inbox, provenance, sessions, transcripts
from memory.chats import outside
from memory.provenance import Source
from memory.transcripts import Detail, Entry
from memory.work import jobs
from memory.work.jobs import Job, Outcome
from scheduler import jobs as manage
from scheduler.config import JobsConfig
from scheduler.zones import moment_in_words

LATE_AFTER = 120  # seconds
SOON = 6 * 3600  # a failure is not worth a message if the job tries again within this time


class JobKinds(dict[str, Callable[[Run, Job], Awaitable[Reply]]]):
    """What runs each kind of job. The reply is empty if there is nothing to say."""


async def run_job(app: App, run: Run) -> Reply:
    turn = run.turn
    config = app.settings("jobs", JobsConfig)
    run.due = turn.payload["due"]

    def look_up(db: Connection) -> tuple[Job, Principal, list[jobs.JobRun]] | None:
        if job := jobs.get(db, turn.payload["job"]):
            failures = manage.failures_in_a_row(db, job, config.pause_after)
            return job, run.access.principal(db, job.scope, job.author), failures
        return None

    if not (found := await run.store.read(look_up)):
        return Reply(reason="its job was deleted")
    job, principal, failures = found
    if not principal.person.is_at_least("admin" if job.kind == "report" else "member"):
        return _pausing(app, run, job, "skipped", "its owner or room no longer has access", tell=False)
    if not turn.payload["extra"]:
        if job.state == "paused":
            return Reply(store=lambda db: jobs.end_run(db, job, turn.id, "skipped", "it was paused"))
        if len(failures) >= config.pause_after:  # in ways that no run could see: undelivered, or cut short
            return _pausing(app, run, job, "skipped", _repeated(len(failures), failures[0].detail))

    if turn.waiting_since and len(await run.store.read(inbox.in_lane, turn.lane)) > 1:
        return Reply(store=lambda db: jobs.end_run(db, job, turn.id, "skipped", "a later run took its place"))
    if job.state == "done":  # it has no later run to fall back on
        run.wait = Wait(math.inf)
        run.waiting_notice = f"{_name(job)} has to wait. {{cause}} I will run it as soon as that is over."

    reply = await run.guarded(_perform(app, run, job, principal))
    if not reply.failed:
        return reply
    cause = run.redact(reply.text)
    if not reply.outage and len(failures) + 1 >= config.pause_after and job.state == "active":
        return _pausing(app, run, job, "failed", _repeated(len(failures) + 1, cause))
    tries_soon = job.next_run is not None and job.next_run < time.time() + SOON
    tell = turn.payload["extra"] or not tries_soon
    outcome: Outcome = "missed" if reply.outage else "failed"
    text = f"{_name(job)} failed. {cause}"
    if reply.outage:
        text = f"{_name(job)} could not run for an hour. {cause} To run it now: /jobs run {job.id}"
    return replace(
        reply, text=text if tell else "", store=lambda db: jobs.end_run(db, job, turn.id, outcome, cause)
    )


async def send_notice(run: Run) -> Reply:
    return Reply(run.turn.payload["text"])


async def remind(run: Run, job: Job) -> Reply:
    due = run.turn.payload["due"]
    late = f"\n\n(I am late: this was due on {moment_in_words(due, job.zone)}.)"
    return Reply(f"⏰ {job.text}{late if time.time() - due > LATE_AFTER else ''}", series=job.lane)


async def tell(run: Run, job: Job) -> Reply:
    """Something that waited for the morning."""
    sources = await run.store.read(provenance.sources_of, Source("jobs", job.id))
    return Reply(job.text, sources=sources, store=lambda db: jobs.remove(db, job))


def join_conversation(
    db: Connection,
    run: Run,
    principal: Principal,
    text: str,
    sources: Sequence[Source],
    is_outside: bool = False,
) -> Entry:
    """Put a delivered text in the chat's transcript, so that people can ask about it."""
    turn = run.turn
    _, slash, thread = turn.address.partition("/")
    lane = f"{principal.room.address}{slash}{thread}" if principal.room else turn.address  # a room can move
    detail = Detail(untrusted=is_outside or outside.is_among(db, sources))
    text = fenced("untrusted", text) if is_outside else text
    entry = Entry(role="assistant", text=text, author=turn.author, searchable=False, detail=detail)
    entry.made_from(sources)
    transcripts.append(db, turn.scope, sessions.current(db, turn.scope, lane).id, [entry])
    return entry


async def _perform(app: App, run: Run, job: Job, principal: Principal) -> Reply:
    if job.kind not in app.get(JobKinds):
        raise UserError(f"I do not know jobs of the kind {job.kind!r}.")
    if job.address != job.origin or not job.address:
        run.audience = await egress.audience_for(run, await _readers(run, job))
    result = await app.get(JobKinds)[job.kind](run, job)
    elsewhere = None
    if result.text and job.origin not in ("", job.address):
        letter = run.message(result.text)
        letter.series = result.series
        elsewhere = await egress.release(run, job.address, letter, seen=job.kind in manage.PLAIN)

    def store(db: Connection) -> None:
        if result.store:
            result.store(db)
        jobs.end_run(db, job, run.turn.id, "ok" if result.text else "silent")
        if elsewhere:
            run.post(db, elsewhere, result.sources)
        elif result.text and job.origin and job.kind != "digest":  # a digest joins it with its sources
            join_conversation(db, run, principal, result.text, result.sources, result.outside)

    return replace(result, text="" if elsewhere else result.text, store=store)


async def _readers(run: Run, job: Job) -> list[Recipient]:
    """Who gets the result of a job that does not deliver to its own chat."""
    if job.origin:
        return [await egress.find(run, job.address)]
    if job.address:
        return [await egress.at(run, job.address)]
    admins = await run.store.read(run.access.admins)
    return [await egress.at(run, chats[0]) for chats in admins]


def _pausing(app: App, run: Run, job: Job, outcome: Outcome, reason: str, *, tell: bool = True) -> Reply:
    resume = f"/jobs resume {job.id}" if job.origin else f"`mynah jobs resume {job.id}`"
    text = f"{_name(job)} is paused, because {reason}\n\nTo start it again: {resume}" if tell else ""

    def store(db: Connection) -> None:
        jobs.end_run(db, job, run.turn.id, outcome, reason)
        if job.state == "active":
            manage.pause(db, job, reason)
        if text and not run.turn.address:
            app.admins.write(db, run.message(text))

    return Reply(text, failed=True, reason="its job was paused", store=store)


def _repeated(count: int, cause: str) -> str:
    return f"its last {count} runs failed. {cause}".strip()


def _name(job: Job) -> str:
    """A chat that only receives a job's results is not told what the job is."""
    titled = job.title and (job.origin or not job.address)
    return f"{manage.label(job)} ({escape_markdown(job.title)})" if titled else manage.label(job)
