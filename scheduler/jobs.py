"""What can be done to a job. Chat, the command line, the dashboard and the importers all come through here.

Each function takes the transaction of its caller. `memory.work.jobs` has `overview`, `get` and `history`.
"""

import re
import secrets
from itertools import takewhile
from typing import Any

from sqlalchemy import Connection

from memory import inbox, rooms
from memory.inbox import Turn
from memory.work import checks, jobs, work_sessions
from memory.work.jobs import Job, JobRun
from scheduler import SOURCE, phrases, schedules
from scheduler.zones import ScheduleError, find_zone, iso, moment_in_words

LONGEST_TEXT = 20_000
LONGEST_BACKLOG = 2  # one run under way and one waiting
PLAIN = ("message", "notice")  # these need no model, wait for nothing, and are delivered however late
KINDS = {
    "message": "Reminder",
    "prompt": "Job",
    "script": "Script job",
    "digest": "Digest",
    "report": "Usage report",
    "check": "Check",
    "notice": "Notice",
}


def add(db: Connection, job: Job, now: float, *, most: int | None = None) -> Job:
    """Check and store a job whose `schedule` is as a person wrote it, and return it as stored.

    If its `key` is taken, that job is returned instead. `most` limits the jobs of its scope.
    """
    if job.key and (existing := jobs.with_key(db, job.key)):
        return existing
    if job.kind not in KINDS:
        raise ScheduleError(f"{job.kind!r} is not a kind of job; there are {', '.join(KINDS)}.")
    if job.kind in ("message", "prompt", "check") and not job.text.strip():
        raise ScheduleError("There is nothing to say or do at that time: give the job a text.")
    if job.kind == "script" and not job.script.strip():
        raise ScheduleError("A script job needs a script.")
    if max(len(job.text), len(job.script), len(job.name)) > LONGEST_TEXT:
        raise ScheduleError(f"A job's text has at most {LONGEST_TEXT:,} characters.")
    if any(re.search("[\0\ud800-\udfff]", text) for text in (job.text, job.script, job.name)):
        raise ScheduleError("A job's text must be valid UTF-8, without NUL characters.")
    if most and jobs.count(db, job.scope) >= most:
        raise ScheduleError(
            f"This chat has {most} jobs, which is the limit. Delete one with /jobs delete ID."
        )
    schedule = phrases.parse(job.schedule, job.zone, now)
    job.schedule, job.zone, job.created = str(schedule), schedule.zone, now
    job.next_run = schedule.after(now) if job.state == "active" else None
    jobs.add(db, job)
    return job


def pause(db: Connection, job: Job, reason: str = "") -> None:
    if job.state == "done":
        raise ScheduleError(f"Job {job.id} has already run.")
    checks.forget_job(db, job.id)
    jobs.change(db, job, state="paused", reason=reason, next_run=None)


def resume(db: Connection, job: Job, now: float) -> None:
    if job.state == "active":
        return
    next_run = schedules.stored(job.schedule, job.zone).after(now)
    if next_run is None:
        raise ScheduleError(f"The time of job {job.id} has passed. Run it now, or delete it.")
    jobs.change(db, job, state="active", reason="", resumed=now, next_run=next_run)


def delete(db: Connection, job: Job) -> None:
    checks.forget_job(db, job.id)
    jobs.remove(db, job)
    work_sessions.clear(db, job.scope, job.lane)
    if job.kind == "digest" and rooms.get(db, job.scope):
        rooms.change(db, job.scope, recording=False)


def act(db: Connection, job: Job, action: str, now: float, occasion: str = "") -> str:
    """Run, pause, resume or delete a job, and say how it then stands."""
    if action == "run":
        run_now(db, job, now, occasion)
        return f"{label(job)} is queued to run now."
    if action == "delete":
        delete(db, job)
        in_a_room = job.kind == "digest" and job.scope != job.author
        return f"{label(job)} is deleted.{' I no longer record this room.' if in_a_room else ''}"
    if action == "pause":
        pause(db, job)
    else:
        resume(db, job, now)
    return describe(job)


def run_now(db: Connection, job: Job, now: float, occasion: str = "") -> Turn | None:
    """Queue an extra run, which leaves the schedule as it is. One `occasion` gives one run."""
    return queue(db, job, now, f"extra:{occasion or secrets.token_hex(8)}")


def queue(db: Connection, job: Job, due: float, occasion: str) -> Turn | None:
    turn = Turn(
        source=SOURCE,
        source_id=f"{job.lane}:{occasion}",
        kind="reminder" if job.kind in PLAIN else "job",
        lane=job.lane,
        scope=job.scope,
        author=job.author,
        address=job.origin or job.address,
        payload={"job": job.id, "due": due, "extra": occasion.startswith("extra")},
    )
    if not inbox.add(db, turn):
        return None
    jobs.add_run(db, job, due, turn=turn.id)
    return turn


def failures_in_a_row(db: Connection, job: Job, most: int) -> list[JobRun]:
    """The latest runs that failed or whose results were refused, newest first."""
    recent = jobs.history(db, job, most + 2 * LONGEST_BACKLOG)
    ended = (run for run in recent if run.status not in ("queued", "running", "skipped", "missed"))
    return list(takewhile(lambda run: run.due >= job.resumed and run.went_wrong, ended))


def label(job: Job) -> str:
    return f"{KINDS.get(job.kind, 'Job')} {job.id}"


def schedule_in_words(job: Job) -> str:
    try:
        return schedules.stored(job.schedule, job.zone).in_words()
    except ScheduleError:
        return "an unreadable schedule"


def describe(job: Job, last: JobRun | None = None) -> str:
    """One line, made only of what is stored."""
    words = schedule_in_words(job)
    line = f"{label(job)}{f': {job.title}' if job.title else ''} · {words}"
    if job.address not in (job.origin, ""):
        line += f" · to {job.address}"
    if job.next_run is None:
        line += f" · {job.state}" + (f": {job.reason}" if job.reason else "")
    elif not words.startswith("once"):
        line += f" · next on {_when(job, job.next_run)}"
    return f"{line} · last run {describe_run(job, last)}" if last else line


def describe_run(job: Job, run: JobRun) -> str:
    status = ", ".join(filter(None, ["ran" if run.status == "ok" else run.status, run.delivery]))
    return f"{_when(job, run.due)}: {status}" + (f" ({run.detail[:300]})" if run.detail else "")


def as_json(job: Job, last: JobRun | None = None) -> dict[str, Any]:
    shown = (
        "id",
        "kind",
        "name",
        "text",
        "script",
        "skills",
        "model",
        "schedule",
        "zone",
        "scope",
        "state",
        "reason",
    )
    return {name: getattr(job, name) for name in shown} | {
        "in_words": schedule_in_words(job),
        "to": job.address,
        "next_run": None if job.next_run is None else iso(job.next_run, _zone(job)),
        "last_run": last and run_as_json(job, last),
    }


def run_as_json(job: Job, run: JobRun) -> dict[str, str]:
    return {
        "due": iso(run.due, _zone(job)),
        "status": run.status,
        "delivery": run.delivery,
        "detail": run.detail,
    }


def _when(job: Job, moment: float) -> str:
    return moment_in_words(moment, _zone(job))


def _zone(job: Job) -> str:
    """A job with a damaged zone can still be shown."""
    try:
        return find_zone(job.zone).key
    except ScheduleError:
        return "UTC"
