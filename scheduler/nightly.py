"""Queues each night's work, for the scopes that have any. A night that was slept through is caught up."""

from datetime import datetime, timedelta

from sqlalchemy import Connection

from memory import inbox, lanes
from memory.knowledge import reflections
from memory.turn_kinds import NoPayload, TurnKind
from memory.work import todos
from scheduler import SOURCE
from scheduler.config import ReflectionConfig
from scheduler.zones import find_zone

FAILURES_KEPT = 30 * 86400
REFLECTION = TurnKind("reflection", NoPayload)
TODO_CHECK = TurnKind("todo_check", NoPayload)


def last_night(now: float, hour: int, zone: str) -> float:
    local = datetime.fromtimestamp(now, find_zone(zone))
    night = local.replace(hour=hour, minute=0, second=0, microsecond=0, fold=0)
    return (night if night.timestamp() <= now else night - timedelta(1)).timestamp()


def queue_reflections(db: Connection, night: float, config: ReflectionConfig) -> None:
    for failure in reflections.awaiting_study(db, night) if config.failures else ():
        _add(db, REFLECTION, night, failure.scope, failure.author)
    reflections.remove_old(db, night - FAILURES_KEPT)


def queue_todo_checks(db: Connection, night: float, config: ReflectionConfig) -> None:
    for item in todos.awaiting_check(db, night) if config.todos else ():
        _add(db, TODO_CHECK, night, item.scope, item.author)


def _add(db: Connection, kind: TurnKind[NoPayload], night: float, scope: int, author: int | None) -> None:
    key = f"{kind.name}:{scope}:{night:.0f}"
    lane = lanes.nightly(scope)
    inbox.add(db, kind.turn(NoPayload(), source=SOURCE, source_id=key, lane=lane, scope=scope, author=author))
