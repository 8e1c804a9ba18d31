"""Queues each night's work, for the scopes that have any. A night that was slept through is caught up."""

from datetime import datetime, timedelta

from sqlalchemy import Connection

from memory import inbox, lanes
from memory.inbox import Turn
from memory.knowledge import reflections
from memory.work import jobs, todo_checks
from scheduler import SOURCE
from scheduler.config import ReflectionConfig
from scheduler.zones import find_zone

KEPT_DAYS = 30


def last_night(now: float, hour: int, zone: str) -> float:
    night = datetime.fromtimestamp(now, find_zone(zone)).replace(
        hour=hour, minute=0, second=0, microsecond=0, fold=0
    )
    return (night if night.timestamp() <= now else night - timedelta(1)).timestamp()


def queue(db: Connection, night: float, config: ReflectionConfig) -> None:
    work: list[tuple[str, int, int | None]] = []
    if config.failures:
        work += [("reflection", last.scope, last.author) for last in reflections.awaiting_study(db, night)]
    if config.todos:
        work += [("todo_check", item.scope, item.author) for item in todo_checks.awaiting(db, night)]
    for kind, scope, author in work:
        occasion, lane = f"{kind}:{scope}:{night:.0f}", lanes.nightly(scope)
        inbox.add(
            db, Turn(source=SOURCE, source_id=occasion, kind=kind, lane=lane, scope=scope, author=author)
        )
    reflections.remove_old(db, night - KEPT_DAYS * 86400)
    jobs.remove_finished(db, night - KEPT_DAYS * 86400)
