"""Removes finished work and emptied sessions, which would otherwise pile up. No message is touched."""

from sqlalchemy import ColumnElement, Connection, Table, delete, exists, or_, select, update

from memory import provenance
from memory.inbox import inbox
from memory.outbox import UNDELIVERABLE, outbox
from memory.sessions import sessions
from memory.transcripts import messages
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
    unlisted = or_(outbox.c.turn.is_(None), outbox.c.turn.not_in(_IN_A_HISTORY))
    old_runs = (inbox.c.source == "scheduler", inbox.c.finished < now - FAILURES_KEPT)
    sent = _remove(db, outbox, is_old, unlisted)
    return sent + _remove(db, inbox, *old_runs, inbox.c.id.not_in(_IN_A_HISTORY))


def remove_empty_sessions(db: Connection, before: float) -> None:
    """A chat's current session has its settings, so it only loses its title."""
    later = sessions.alias()
    emptied = (sessions.c.opened < before, ~exists().where(messages.c.session == sessions.c.id))
    followed = exists().where(
        later.c.lane == sessions.c.lane, later.c.scope == sessions.c.scope, later.c.opened > sessions.c.opened
    )
    db.execute(delete(sessions).where(*emptied, followed))
    db.execute(update(sessions).where(*emptied, sessions.c.title != "").values(title=""))


def _remove(db: Connection, table: Table, *which: ColumnElement[bool]) -> int:
    if some := db.scalars(select(table.c.id).where(*which).limit(BATCH)).all():
        db.execute(delete(table).where(table.c.id.in_(some)))
        provenance.release(db, table.name, some)
    return len(some)
