"""A job and its runs, in words and as JSON. All of it is made from what is stored."""

from typing import Any

from i18n import retold, tr, tr_noop
from memory.work.jobs import Job, JobRun
from scheduler import schedules
from scheduler.zones import ScheduleError, find_zone, iso, moment_in_words, span_in_words

# The words that are stored for the state of a job, a run and its delivery.
STATES = (
    tr_noop("active"),
    tr_noop("paused"),
    tr_noop("done"),
    tr_noop("broken"),
    tr_noop("early"),
    tr_noop("ran"),
    tr_noop("silent"),
    tr_noop("failed"),
    tr_noop("missed"),
    tr_noop("skipped"),
    tr_noop("queued"),
    tr_noop("running"),
    tr_noop("stopped"),
    tr_noop("parked"),
    tr_noop("unknown"),
    tr_noop("delivered"),
    tr_noop("undelivered"),
    tr_noop("undeliverable"),
    tr_noop("merged"),
)
IN_JSON = "id kind name text script skills model options schedule zone scope state reason"


def schedule_in_words(job: Job, zone: str = "") -> str:
    schedule = _schedule(job)
    if zone and isinstance(schedule, schedules.Once):
        schedule = schedules.Once(schedule.at, zone)
    return schedule.in_words() if schedule else tr("an unreadable schedule")


def describe(job: Job, last: JobRun | None = None, party: str = "", zone: str = "") -> str:
    """One line. `party` says by name whom it is for, or from. `zone` is the reader's, if another set it."""
    heading = f"{job.label}: {job.title}" if job.title else job.label
    return " · ".join([heading, *details(job, last, party, zone)])


def details(job: Job, last: JobRun | None = None, party: str = "", zone: str = "") -> list[str]:
    parts = [f"{key}={' '.join(str(value).split())[:60]}" for key, value in job.options.items()]
    parts.append(schedule_in_words(job, zone))
    zone = zone or _zone(job)
    if job.address not in (job.origin, ""):
        parts.append(party or tr("to {address}", address=job.address))
    if job.nag:
        parts.append(tr("repeated every {span} until confirmed", span=span_in_words(job.nag)))
    if job.again:
        parts.append(tr("not confirmed, again on {time}", time=moment_in_words(job.again, zone)))
    elif job.confirmed:
        parts.append(tr("confirmed"))
    if job.next_run is None and not job.again:
        parts.append(f"{tr(job.state)}: {retold(job.reason)}" if job.reason else tr(job.state))
    elif job.next_run and not isinstance(_schedule(job), schedules.Once):
        parts.append(tr("next on {time}", time=moment_in_words(job.next_run, zone)))
    if last:
        parts.append(tr("last run {run}", run=describe_run(job, last)))
    return parts


def describe_run(job: Job, run: JobRun) -> str:
    status = ", ".join(map(tr, filter(None, ["ran" if run.status == "ok" else run.status, run.delivery])))
    detail = f" ({retold(run.detail)[:300]})" if run.detail else ""
    return f"{moment_in_words(run.due, _zone(job))}: {status}{detail}"


def as_json(job: Job, last: JobRun | None = None) -> dict[str, Any]:
    return {name: getattr(job, name) for name in IN_JSON.split()} | {
        "in_words": schedule_in_words(job),
        "to": job.address,
        "next_run": None if job.next_run is None else iso(job.next_run, _zone(job)),
        "last_run": last and run_as_json(job, last),
    }


def run_as_json(job: Job, run: JobRun) -> dict[str, str]:
    due = iso(run.due, _zone(job))
    return {"due": due, "status": run.status, "delivery": run.delivery, "detail": run.detail}


def _schedule(job: Job) -> schedules.Schedule | None:
    try:
        return schedules.stored(job.schedule, job.zone)
    except ScheduleError:
        return None


def _zone(job: Job) -> str:
    """A job with a damaged zone can still be shown."""
    try:
        return find_zone(job.zone).key
    except ScheduleError:
        return "UTC"
