import time

from memory import inbox
from memory.work import jobs
from scheduler import nightly
from scheduler.config import JobsConfig, ReflectionConfig
from scheduler.schedules import Once
from scheduler.timetable import Timetable
from tests.support import until


async def settle(app):
    """Wait until all that is queued has run and been sent."""

    async def idle():
        waiting = await app.store.read(inbox.unfinished)
        return not waiting and not app.sessions.running and not app.delivery._addresses._woken

    await until(idle)


async def fall_due(app, job_id, ago=0):
    """Bring a job's next run forward to now, or to `ago` seconds before, and let it run."""

    def bring_forward(db):
        last = jobs.history(db, job := jobs.get(db, job_id), 1)
        due = time.time() - ago
        # Occurrences are told apart by their second.
        jobs.change(db, job, next_run=max(due, last[0].due + 1) if last else due)
        return job.next_run

    due = await app.store.write(bring_forward)
    await Timetable(app.store, JobsConfig(), lambda: max(due, time.time())).claim()
    await settle(app)


async def come_once(app, job_id):
    """Bring a one-off job's time forward to now, so that it is over once it has run."""
    job = await app.store.read(jobs.get, job_id)
    await app.store.write(jobs.change, job, schedule=str(Once(time.time(), job.zone)))
    await fall_due(app, job_id)


def history(app, job_id):
    with app.store.reading() as db:
        return [(run.status, run.delivery) for run in reversed(jobs.history(db, jobs.get(db, job_id)))]


async def queue_night(app, night):
    for queue in (nightly.queue_reflections, nightly.queue_todo_checks):
        await app.store.write(queue, night, ReflectionConfig())
