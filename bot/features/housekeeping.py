"""Clears away the records of finished work, once an hour."""

import asyncio
import time
from functools import partial

from sqlalchemy import Connection

from bot.app import App
from memory import housekeeping, jobs, work_sessions
from memory.store import Store

EVERY = 3600
BETWEEN_BATCHES = 0.2


async def sweep(store: Store) -> None:
    while await store.write(housekeeping.prune, time.time()):
        await asyncio.sleep(BETWEEN_BATCHES)
    # A run tidies up as it ends, but not if it is stopped, or if its job goes meanwhile.
    for scope, lane in await store.read(work_sessions.lanes):
        await store.write_in_steps(partial(_tidy, scope, lane))
    await store.write(work_sessions.drop_subagents_prompts)


def _tidy(scope: int, lane: str, db: Connection) -> bool:
    kind, _, number = lane.partition(":")
    is_deleted = kind == "job" and not jobs.get(db, int(number))
    return work_sessions.tidy(db, scope, lane, 0 if is_deleted else work_sessions.RUNS_KEPT)


def install(app: App) -> None:
    async def keep_house() -> None:
        while True:
            await sweep(app.store)
            await asyncio.sleep(EVERY)

    app.chores.append(keep_house)
