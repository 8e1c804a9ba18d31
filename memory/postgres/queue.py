"""Procrastinate's jobs and our leases, as a write transaction sees them.

A job says "run this lane's turns", and is locked by the lane.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from sqlalchemy import Connection, text

from memory import inbox, lanes, signals
from memory.postgres.connections import driver

if TYPE_CHECKING:
    from procrastinate.manager import JobManager

# A node takes from the queues that it has a slot for.
INSTANT, CHAT, BACKGROUND = "instant", "chat", "background"
WEB = "web"  # for the node that serves the dashboard and the API, which follow their turns closely

_HAS_JOB = text("SELECT 1 FROM procrastinate_jobs WHERE id = :job AND worker_id = :me AND status = 'doing'")
_HAS_LEASE = text("SELECT 1 FROM leases WHERE name = :name AND worker = :me")
_TAKE_LEASE = text("INSERT INTO leases (name, worker) VALUES (:name, :me) ON CONFLICT DO NOTHING")
_HEARTBEATS = text("SELECT id, last_heartbeat FROM procrastinate_workers")
_LIVE = text("SELECT id FROM procrastinate_workers WHERE last_heartbeat > now() - interval '30 s'")


@cache
def _manager() -> "JobManager":
    from procrastinate import SyncPsycopgConnector
    from procrastinate.manager import JobManager

    return JobManager(SyncPsycopgConnector())  # it opens no connection of its own


def create(db: Connection) -> None:
    from procrastinate.schema import SchemaManager

    driver(db).execute(SchemaManager.get_schema())


def add(db: Connection, turns: Iterable[Sequence[str]], instant_kinds: Collection[str]) -> None:
    """Takes each new turn's (source, lane, kind). A terminal runs its own turns."""
    if kinds := {lane: kind for source, lane, kind in turns if source != "terminal"}:
        from procrastinate.jobs import Job

        # No `queueing_lock`: a job that has one cannot be retried while another waits with the same.
        jobs = [
            Job(queue=_queue(lane, kind, instant_kinds), lock=lane, queueing_lock=None, task_name="turns")
            for lane, kind in kinds.items()
        ]
        _manager().batch_defer_jobs(jobs, connection=driver(db))


def _queue(lane: str, kind: str, instant_kinds: Collection[str]) -> str:
    if lanes.is_immediate(lane) or kind in instant_kinds:
        return INSTANT
    if lane.startswith(("web:", "api:")):
        return WEB
    return CHAT if kind in inbox.FROM_PEOPLE else BACKGROUND


def adopt(db: Connection) -> None:
    """Queue the turns that have no job, as after a move from SQLite."""
    queued = set(db.scalars(text("SELECT lock FROM procrastinate_jobs")))
    for turn in inbox.unfinished(db):
        if turn.lane not in queued:
            signals.announce(db, "turn", turn.source, turn.lane, turn.kind)


def send_to_back(db: Connection, turn: inbox.Turn) -> None:
    """Let the other lanes go before this turn's, so that a busy chat cannot starve them."""
    db.execute(
        text("DELETE FROM procrastinate_jobs WHERE lock = :lane AND status = 'todo'"), {"lane": turn.lane}
    )
    signals.announce(db, "turn", turn.source, turn.lane, turn.kind)


def has_job(db: Connection, worker: int, job: int) -> bool:
    return bool(db.scalar(_HAS_JOB, {"job": job, "me": worker}))


def take_lease(db: Connection, worker: int, name: str) -> bool:
    """As a write, so that the new holder sees all that the last one stored."""
    return bool(db.execute(_TAKE_LEASE, {"name": name, "me": worker}).rowcount)


def has_lease(db: Connection, worker: int, name: str) -> bool:
    """In a write. One look serves its whole transaction, which `take_lease` has to wait for."""
    seen = db.info["leases"]
    if (worker, name) not in seen and db.scalar(_HAS_LEASE, {"name": name, "me": worker}):
        seen.add((worker, name))
    return (worker, name) in seen


def heartbeats(db: Connection) -> dict[int, object]:
    """Each worker's latest."""
    return {row.id: row.last_heartbeat for row in db.execute(_HEARTBEATS)}


def live_workers(db: Connection) -> list[int]:
    return list(db.scalars(_LIVE))
