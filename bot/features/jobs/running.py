"""Runs one occurrence of a job, records how it went, and pauses a job that keeps failing."""

import math
import time
from dataclasses import replace

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.access import Principal
from bot.app import App
from bot.features.jobs import needs
from bot.features.jobs.service import JobKinds, Occurrence, join_conversation
from bot.gateway import egress
from bot.gateway.turns import Reply, Run
from bot.gateway.waiting import Wait
from bot.names import Recipient
from i18n import current_language, english, retold, speaking, tr
from memory import inbox
from memory.reasons import Reason
from memory.work import jobs
from memory.work.jobs import Job, RunOutcome
from scheduler.claims import Notice
from scheduler.config import JobsConfig
from scheduler.jobs import QueuedRun, failures_in_a_row, pause

SOON = 6 * 3600  # a failure is not worth a message if the job tries again within this time


async def run_job(app: App, run: Run, queued: QueuedRun) -> Reply:
    turn = run.turn
    pause_after = app.settings("jobs", JobsConfig).pause_after
    run.due = queued.due

    def look_up(db: Connection) -> tuple[Job, Principal, list[jobs.JobRun]] | None:
        if job := jobs.get(db, queued.job):
            return job, run.principal_in(db), failures_in_a_row(db, job, pause_after)
        return None

    if not (found := await run.store.read(look_up)):
        return Reply(reason=english("its job was deleted"))
    job, principal, failures = found
    kind = app.get(JobKinds).get(job.kind)
    if not (kind.is_for(principal.person) if kind else principal.person.may_use("member")):
        return _pausing(app, run, job, "skipped", Reason.NO_ACCESS.text(), tell=False)
    if not queued.extra:
        if job.state == "paused":
            return Reply(store=lambda db: jobs.end_run(db, job, turn.id, "skipped", english("it was paused")))
        if len(failures) >= pause_after:  # they failed after their turns had ended, or were cut short
            return _pausing(app, run, job, "skipped", _repeated(len(failures), failures[0].detail))

    if turn.waiting_since and len(await run.store.read(inbox.in_lane, turn.lane)) > 1:
        return Reply(
            store=lambda db: jobs.end_run(db, job, turn.id, "skipped", english("a later run took its place"))
        )
    if job.state == "done":  # it has no later run to fall back on
        run.wait = Wait(math.inf)
        waits = tr("{name} has to wait.", name=_name(job))
        run.waiting_notice = f"{waits} {{cause}} {tr('I will run it as soon as that is over.')}"

    reply = await run.guarded(_perform(app, run, job, principal, queued))
    if not reply.failed:
        return reply
    cause = run.redact(reply.text)
    if not reply.outage and len(failures) + 1 >= pause_after and job.state == "active":
        return _pausing(app, run, job, "failed", _repeated(len(failures) + 1, cause))
    tries_soon = job.next_run is not None and job.next_run < time.time() + SOON
    tell = queued.extra or not tries_soon
    outcome: RunOutcome = "missed" if reply.outage else "failed"
    text = tr("{name} failed. {cause}", name=_name(job), cause=cause)
    if reply.outage:
        text = tr(
            "{name} could not run for an hour. {cause} To run it now: /jobs run {id}",
            name=_name(job),
            cause=cause,
            id=job.id,
        )
    return replace(
        reply, text=text if tell else "", store=lambda db: jobs.end_run(db, job, turn.id, outcome, cause)
    )


async def send_notice(run: Run, notice: Notice) -> Reply:
    return Reply(retold(notice.text))


async def _perform(app: App, run: Run, job: Job, principal: Principal, queued: QueuedRun) -> Reply:
    kind = app.get(JobKinds).named(job.kind)
    if job.address != job.origin or not job.address:
        run.audience = await egress.audience_for(run, await _readers(run, job))
    locale = (
        await run.store.read(run.access.locale_at, job.address)
        if job.is_for_others and kind.verbatim
        else current_language()
    )
    with speaking(locale):
        answer = await kind.run(Occurrence(app, run, job, kind.options_of(job), queued.due, queued.again))
    result = answer if isinstance(answer, Reply) else Reply(answer)
    result, lacked = await needs.with_what_it_lacked(run, job, result)
    elsewhere = None
    if result.text and job.is_for_others:
        message = run.message(result.text, result.buttons)
        message.series = result.series
        elsewhere = await egress.release(run, job.address, message, seen=kind.verbatim)

    def store(db: Connection) -> None:
        if result.store:
            result.store(db)
        jobs.end_run(db, job, run.turn.id, "ok" if result.text else "silent", lacked or result.reason)
        if elsewhere:
            run.post(db, elsewhere, result.sources)
            if kind.joins_conversation:
                egress.join_conversation(db, run, elsewhere, result.sources)
        elif result.text and job.origin and kind.joins_conversation:
            join_conversation(db, run, principal, result)

    return replace(result, text="" if elsewhere else result.text, store=store)


async def _readers(run: Run, job: Job) -> list[Recipient]:
    """Who gets the result of a job that does not deliver to its own chat."""
    if job.origin:
        return [await egress.find(run, job.address)]
    if job.address:
        return [await egress.at(run, job.address)]
    admins = await run.store.read(run.access.admins)
    return [await egress.at(run, chats[0]) for chats in admins]


def _pausing(app: App, run: Run, job: Job, outcome: RunOutcome, reason: str, *, tell: bool = True) -> Reply:
    resume = f"/jobs resume {job.id}" if job.origin else f"`mynah jobs resume {job.id}`"
    paused = tr("{name} is paused, because {reason}", name=_name(job), reason=retold(reason))
    text = f"{paused}\n\n{tr('To start it again: {command}', command=resume)}" if tell else ""

    def store(db: Connection) -> None:
        jobs.end_run(db, job, run.turn.id, outcome, reason)
        if job.state == "active":
            pause(db, job, reason)
        if text and not run.turn.address:
            app.admins.write(db, run.message(text))

    return Reply(text, failed=True, reason=english("its job was paused"), store=store)


def _repeated(count: int, cause: str) -> str:
    return english("its last {number} runs failed. {cause}", number=count, cause=cause).strip()


def _name(job: Job) -> str:
    """A chat that only receives a job's results is not told what the job is."""
    titled = job.title and (job.origin or not job.address)
    return f"{job.label} ({escape_markdown(job.title)})" if titled else job.label
