"""Removes the records of finished work, which would otherwise grow for ever. No transcript is touched."""

from sqlalchemy import ColumnElement, Connection, Table, delete, or_, select

from memory import provenance
from memory.inbox import inbox
from memory.outbox import UNDELIVERABLE, outbox
from memory.work.jobs import job_runs

DAY = 86_400
SENT_KEPT = 7 * DAY
FAILURES_KEPT = 30 * DAY
BATCH = 2000
_IN_A_HISTORY = select(job_runs.c.turn).where(job_runs.c.turn.is_not(None))


def prune(db: Connection, now: float) -> int:
    """Remove one batch, and return its size. People's own turns stay, or catch-up would answer them again."""
    is_old = or_(
        ~UNDELIVERABLE & (outbox.c.finished < now - SENT_KEPT), outbox.c.finished < now - FAILURES_KEPT
    )
    messages = _remove(db, outbox, is_old, or_(outbox.c.turn.is_(None), outbox.c.turn.not_in(_IN_A_HISTORY)))
    scheduled = inbox.c.source == "scheduler"
    turns = _remove(
        db, inbox, scheduled, inbox.c.finished < now - FAILURES_KEPT, inbox.c.id.not_in(_IN_A_HISTORY)
    )
    return messages + turns


def _remove(db: Connection, table: Table, *which: ColumnElement[bool]) -> int:
    if some := db.scalars(select(table.c.id).where(*which).limit(BATCH)).all():
        db.execute(delete(table).where(table.c.id.in_(some)))
        provenance.release(db, table.name, some)
    return len(some)
