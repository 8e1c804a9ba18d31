"""What becomes of a person's jobs and tasks while they have no access, and when they have it again."""

import time
from contextlib import suppress

from sqlalchemy import Connection

from i18n import english, speaking, tr
from memory import inbox, lanes, locales, outbox
from memory.identity import personal
from memory.outbox import OutboxMessage
from memory.people import Person
from memory.reasons import Reason
from memory.work import board, jobs
from memory.work.jobs import Job
from scheduler import jobs as scheduled
from scheduler.zones import ScheduleError

NO_ACCESS = Reason.NO_ACCESS.text()
SUSPENDED = english("It goes on when its owner is unblocked.")


def suspend(db: Connection, person: Person) -> None:
    """Stop what is under way. Later runs find out by themselves that their owner has no access."""
    for turn in inbox.unfinished(db):
        if turn.author in person.scopes and (job := jobs.get(db, lanes.job_id(turn.lane) or 0)):
            jobs.end_run(db, job, turn.id, "skipped", NO_ACCESS)
    personal.stop_turns(db, person.scopes, english("its sender was blocked"))
    for task in board.listed(db, None):
        if task.author in person.scopes and task.state in ("open", "claimed"):
            board.change(db, task, state="blocked", note=SUSPENDED, log=f"{task.log}\n\n{task.note}".strip())


def resume(db: Connection, person: Person) -> None:
    """Their tasks and schedules go on. A run that was missed may be stale by now, so they are only told."""
    for task in board.of_authors(db, person.scopes):
        if (task.state, task.note) in (("blocked", SUSPENDED), ("dropped", NO_ACCESS)):
            board.change(db, task, state="open", note="", lapses=0)
    for job in jobs.listed(db, None, finished=True):
        if job.author in person.scopes and _missed_a_run(db, job):
            jobs.change(db, job, resumed=time.time())
            if job.state == "paused" and job.reason == NO_ACCESS:
                with suppress(ScheduleError):  # its schedule has ended meanwhile
                    scheduled.resume(db, job, time.time())
            _tell_of_missed_run(db, person, job)


def _missed_a_run(db: Connection, job: Job) -> bool:
    return any(run.detail == NO_ACCESS and run.due >= job.resumed for run in jobs.history(db, job, 1))


def _tell_of_missed_run(db: Connection, person: Person, job: Job) -> None:
    if job.origin:
        with speaking(locales.of_scope(db, job.scope, person.home_locale)):
            text = tr(
                "{name} could not run at its time. To run it now: /jobs run {id}", name=job.label, id=job.id
            )
        outbox.add(db, OutboxMessage(address=job.origin, text=text, scope=job.scope, author=job.author))
