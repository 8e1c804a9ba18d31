"""Queues each night's work, for the scopes that have any. A night that was slept through is caught up."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from memory import inbox, lanes
from memory.knowledge import reflections
from memory.store import Store
from memory.turn_kinds import NoPayload, TurnKind
from memory.work import todo_checks
from scheduler import SOURCE
from scheduler.config import ReflectionConfig
from scheduler.zones import find_zone, host_zone

LOOK_EVERY = 300  # seconds
FAILURES_KEPT = 30 * 86400
REFLECTION = TurnKind("reflection", NoPayload)
TODO_CHECK = TurnKind("todo_check", NoPayload)


@dataclass
class Nightly:
    """Calls `queue_work` once for each night, if `look` is called every `LOOK_EVERY` seconds."""

    store: Store
    config: ReflectionConfig
    zone: str  # empty for the host's
    queue_work: Callable[[Connection, float, ReflectionConfig], None]
    queued_night: float = 0

    async def look(self) -> None:
        night = last_night(time.time(), self.config.hour, self.zone or host_zone())
        if night != self.queued_night:
            await self.store.write(self.queue_work, night, self.config)
            self.queued_night = night


def last_night(now: float, hour: int, zone: str) -> float:
    local = datetime.fromtimestamp(now, find_zone(zone))
    night = local.replace(hour=hour, minute=0, second=0, microsecond=0, fold=0)
    return (night if night.timestamp() <= now else night - timedelta(1)).timestamp()


def queue(db: Connection, night: float, config: ReflectionConfig) -> None:
    """All of a night's work at once."""
    queue_reflections(db, night, config)
    queue_todo_checks(db, night, config)


def queue_reflections(db: Connection, night: float, config: ReflectionConfig) -> None:
    for failure in reflections.awaiting_study(db, night) if config.failures else ():
        _add(db, REFLECTION, night, failure.scope, failure.author)
    reflections.remove_old(db, night - FAILURES_KEPT)


def queue_todo_checks(db: Connection, night: float, config: ReflectionConfig) -> None:
    for item in todo_checks.awaiting(db, night) if config.todos else ():
        _add(db, TODO_CHECK, night, item.scope, item.author)


def _add(db: Connection, kind: TurnKind[NoPayload], night: float, scope: int, author: int | None) -> None:
    key = f"{kind.name}:{scope}:{night:.0f}"
    lane = lanes.nightly(scope)
    inbox.add(db, kind.turn(NoPayload(), source=SOURCE, source_id=key, lane=lane, scope=scope, author=author))
