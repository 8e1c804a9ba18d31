"""Checks of the database and the disk."""

import asyncio
from contextlib import suppress

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from agent.shares.disk import Disk
from agent.shares.space import MB, space_at
from bot.health.types import CheckResult, Subject
from i18n import english
from memory import people, rooms
from memory.reports import health
from scheduler.config import HeartbeatConfig

DATABASE = "database"
TITLE = english("The database")
RESTORE = "Stop Mynah, and bring back a backup with `mynah restore FILE --replace`."
UNUSABLE = (
    f"Check its server or its disk, and that no other program has it locked. If it is damaged: {RESTORE}"
)
ERRORS = 2  # within `ERROR_SECONDS`, with no message answered since
ERROR_SECONDS = 600
LEAST_FREE_FILES = 1000
FIX_DISK = "Delete old backups or large files in workspaces/, or set `days` under [retention]."


def unusable(cause: str) -> CheckResult:
    return CheckResult(DATABASE, TITLE, cause, UNUSABLE)


async def check_database(subject: Subject) -> list[CheckResult]:
    """Whether the database is whole, and whether work on it succeeds."""
    report = subject.report
    if not (store := subject.store):
        return [unusable(english("It cannot be opened: {store_error}", store_error=subject.store_error))]
    damage = await subject.scan.damage() if subject.scan else ""
    if damage is None:  # a large database is judged by the serving process's last scan
        damage = report.damage if report else ""
    if damage:
        return [CheckResult(DATABASE, TITLE, english("It is damaged: {damage}", damage=damage), RESTORE)]
    if report and report.write_fault:
        return [unusable(english("It cannot be written: {write_fault}", write_fault=report.write_fault))]
    answered = await store.read(health.last_answered)
    since = max(subject.now - ERROR_SECONDS, answered)
    errors = [cause for time, cause in report.database_errors if time > since] if report else []
    if len(errors) >= ERRORS:
        return [unusable(english("Work on it keeps failing: {errors}", errors=errors[-1]))]
    return [CheckResult(DATABASE, TITLE)]


async def check_disk(subject: Subject) -> list[CheckResult]:
    """Whether the home's disk has room, in bytes and in files, and who takes most of it."""
    space = space_at(subject.config.home)
    free_mb = space.free.bytes // MB
    fault = ""
    if free_mb < subject.config.section("heartbeat", HeartbeatConfig).min_free_mb:
        fault = english("Only {free_mb:,} MB are free.", free_mb=free_mb)
    elif space.free.files < max(LEAST_FREE_FILES, space.reserve.files):
        fault = english("Only {files:,} more files (inodes) can be made.", files=space.free.files)
    return [CheckResult("disk", english("The disk"), fault and fault + await _largest(subject), FIX_DISK)]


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
