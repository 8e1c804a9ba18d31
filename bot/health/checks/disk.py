"""Whether the home's disk has room, in bytes and in files, and who takes most of it."""

import asyncio
from contextlib import suppress

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from agent.shares.disk import Disk
from agent.shares.space import MB, space_at
from bot.health.types import CheckResult, Subject
from memory import people, rooms
from scheduler.config import HeartbeatConfig

LEAST_FREE_FILES = 1000
FIX = "Delete old backups or large files in workspaces/, or set `days` under [retention]."


async def check(subject: Subject) -> list[CheckResult]:
    space = space_at(subject.config.home)
    free_mb = space.free.bytes // MB
    fault = ""
    if free_mb < subject.config.section("heartbeat", HeartbeatConfig).min_free_mb:
        fault = f"Only {free_mb:,} MB are free."
    elif space.free.files < max(LEAST_FREE_FILES, space.reserve.files):
        fault = f"Only {space.free.files:,} more files (inodes) can be made."
    return [CheckResult("disk", "The disk", fault and fault + await _largest(subject), FIX)]


async def _largest(subject: Subject) -> str:
    state = await asyncio.to_thread(Disk.of(subject.config.home).state)
    if state.largest is None:
        return ""
    owner = "an unknown owner"
    with suppress(SQLAlchemyError):  # a full disk may have damaged the database
        owner = await subject.store.read(_owner, state.largest) if subject.store else owner
    return f" The largest workspace is {owner}'s (workspaces/{state.largest}), with {state.largest_usage}."


def _owner(db: Connection, scope: int) -> str:
    room = rooms.get(db, scope)
    return room.name if room else people.get(db, scope).name
