"""Puts a job on the schedule, takes it off, and queues its runs. Rights are the caller's to check."""

import re
import secrets
from itertools import takewhile

from msgspec import Struct
from sqlalchemy import Connection

from i18n import tr
from memory import inbox, lanes
from memory.lazy import lazy_imports
from memory.turn_kinds import TurnKind
from memory.work import checks, jobs, work_sessions
from memory.work.jobs import Job, JobRun
from scheduler import SOURCE
from scheduler.zones import ScheduleError

with lazy_imports():
    from scheduler import phrases, schedules

LONGEST_TEXT = 20_000
LONGEST_BACKLOG = 2  # one run under way and one waiting


class QueuedRun(Struct, omit_defaults=True):
    job: int
    due: float
    extra: bool  # somebody asked for it, beside the schedule
    output: str | None = None  # of its script, kept so that a restart does not run that again
    again: bool = False  # it repeats a reminder that was snoozed or not confirmed


JOB = TurnKind("job", QueuedRun)
REMINDER = TurnKind("reminder", QueuedRun, instant=True)


def add(db: Connection, job: Job, now: float, locale: str = "") -> None:
    """Store a job whose `schedule` is as a person wrote it."""
    _check(job.text, job.script, job.name, *map(str, job.options.values()))
    schedule = phrases.parse(job.schedule, job.zone, now, locale)
    job.schedule = str(schedule)
    job.zone = schedule.zone
    job.created = now
    job.next_run = schedule.after(now) if job.state == "active" else None
    jobs.add(db, job)


def change(
    db: Connection, job: Job, now: float, schedule: "schedules.Schedule | None", text: str = ""
) -> None:
    """A new time also starts a job that was paused or has run."""
    _check(text)
    values: dict[str, object] = {"text": text, "typed": False} if text else {}
    if schedule:
        if (next_run := schedule.after(now)) is None:
            raise ScheduleError(tr("That time has passed."))
        values |= {"schedule": str(schedule), "zone": schedule.zone, "next_run": next_run}
        values |= {"state": "active", "reason": "", "again": None, "confirmed": False}
    jobs.change(db, job, resumed=now, **values)


def _check(*texts: str) -> None:
    if max(map(len, texts)) > LONGEST_TEXT:
        raise ScheduleError(
            tr("A job's text has at most {longest_text:,} characters.", longest_text=LONGEST_TEXT)
        )
    if any(re.search("[\0\ud800-\udfff]", text) for text in texts):
        raise ScheduleError(tr("A job's text must be valid UTF-8, without NUL characters."))


def pause(db: Connection, job: Job, reason: str = "") -> None:
    if job.state == "done":
        raise ScheduleError(tr("Job {id} has already run.", id=job.id))
    checks.forget_job(db, job.id)
    jobs.change(db, job, state="paused", reason=reason, next_run=None, again=None)


def resume(db: Connection, job: Job, now: float) -> None:
    if job.state == "active":
        return
    next_run = schedules.stored(job.schedule, job.zone).after(now)
    if next_run is None:
        raise ScheduleError(tr("The time of job {id} has passed. Run it now, or delete it.", id=job.id))
    jobs.change(db, job, state="active", reason="", resumed=now, next_run=next_run)


def delete(db: Connection, job: Job) -> None:
    jobs.remove(db, job)
    work_sessions.clear(db, job.scope, job.lane)


def stop_runs(db: Connection, job: Job, reason: str, but: int | None = None) -> bool:
    """End its running and waiting turns, `but` that one. False if it had none."""
    turns = [turn for turn in inbox.in_lane(db, job.lane) if turn.id != but]
    for turn in turns:
        inbox.stop(db, turn, reason)
    return bool(turns)


def run_now(db: Connection, job: Job, now: float, key: str = "") -> None:
    """Queue an extra run, which leaves the schedule as it is. `key` is an idempotency key."""
    _queue(db, job, f"{job.lane}:extra:{key or secrets.token_hex(8)}", QueuedRun(job.id, now, True))


def queue_due(db: Connection, job: Job, due: float) -> None:
    """An occurrence that was queued before is not queued again."""
    _queue(db, job, f"{job.lane}:{due:.0f}", QueuedRun(job.id, due, False))


def queue_again(db: Connection, job: Job, due: float) -> None:
    _queue(db, job, f"{job.lane}:again:{due}", QueuedRun(job.id, due, False, again=True))


def occurrence_of(source_id: str) -> tuple[int, int] | None:
    """The job's id and the due time, if `queue_due` made the turn with this source id."""
    lane, _, due = source_id.rpartition(":")
    job_id = lanes.job_id(lane)
    return (job_id, int(due)) if job_id and due.isdecimal() else None


def _queue(db: Connection, job: Job, source_id: str, run: QueuedRun) -> None:
    kind = REMINDER if job.traits.instant else JOB
    turn = kind.turn(
        run, source=SOURCE, source_id=source_id, lane=job.lane, scope=job.scope, author=job.author
    )
    turn.address = job.origin or job.address
    if inbox.add(db, turn):
        jobs.add_run(db, job, run.due, turn=turn.id)


def failures_in_a_row(db: Connection, job: Job, most: int) -> list[JobRun]:
    """The latest runs that failed or whose results were refused, newest first."""
    recent = jobs.history(db, job, most + 2 * LONGEST_BACKLOG)
    ended = (run for run in recent if run.status not in ("queued", "running", "skipped", "missed"))
    return list(takewhile(lambda run: run.due >= job.resumed and run.went_wrong, ended))
