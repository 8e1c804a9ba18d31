"""Puts the jobs right after the clock has been set back."""

from contextlib import suppress

from sqlalchemy import Connection

from memory import inbox
from memory.work import jobs
from scheduler import schedules
from scheduler.zones import ScheduleError

SMALL_CORRECTION = 3 * 3600  # as in cron, a job that ran this little too early does not run again


def rewind(db: Connection, now: float, catch_up: float) -> None:
    """Bring each job's next run back to its first one after `now`."""
    early = jobs.missed_after(db, now)
    for run in jobs.runs_after(db, now + SMALL_CORRECTION):
        inbox.free_source_id(db, run.turn)  # or its occurrence would count as done when it really comes
        if run.received - run.due > catch_up:  # the clock leapt over it
            early.add(run.job)
    for job in jobs.listed(db, None, finished=True):
        if job.state == "active" or (job.state == "done" and job.id in early):
            with suppress(ScheduleError):  # its owner is told when it falls due
                first = schedules.stored(job.schedule, job.zone).after(now)
                if first is not None and (job.next_run is None or first < job.next_run):
                    jobs.change(db, job, state="early" if job.state == "done" else job.state, next_run=first)
