"""Once an hour, clears away finished work, and resumes an unfinished overwrite of deleted data."""

import asyncio
import time
from functools import partial

from sqlalchemy import Connection

from bot.app import App
from bot.services import Runs, Service
from memory import lanes
from memory.store import Store
from memory.work import housekeeping, jobs, work_sessions

EVERY = 3600
BETWEEN_BATCHES = 0.2


async def sweep(store: Store) -> None:
    while await store.write(housekeeping.prune, time.time()):
        await asyncio.sleep(BETWEEN_BATCHES)
    # A run tidies up as it ends, but not if it is stopped, or if its job goes meanwhile.
    for scope, lane in await store.read(work_sessions.lanes_with_runs):
        await store.write_in_steps(partial(_tidy, scope, lane))
    await store.write(work_sessions.drop_subagents_prompts)


def _tidy(scope: int, lane: str, db: Connection) -> bool:
    job = lanes.job_id(lane)
    is_deleted = job is not None and not jobs.get(db, job)
    return work_sessions.tidy(db, scope, lane, 0 if is_deleted else work_sessions.RUNS_KEPT)


def install(app: App) -> None:
    app.services.append(Service(partial(sweep, app.store), Runs.ALSO_IN_CHAT, EVERY))
    app.services.append(Service(app.store.resume_scrub, Runs.ALSO_IN_CHAT, EVERY))
