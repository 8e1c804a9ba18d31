"""What the health checks and the weekly report ask of the queues."""

from sqlalchemy import ColumnElement, Connection, func, select

from memory.inbox import COMMAND, FROM_PEOPLE, MESSAGE, UNFINISHED, inbox
from memory.outbox import HELD, PENDING, UNDELIVERABLE, outbox
from memory.reasons import Reason
from memory.work.checks import checks
from memory.work.jobs import job_runs

LATEST_TURNS = 200  # how many turns are searched for people's latest messages


def waiting_turns(db: Connection, before: float) -> dict[str, int]:
    """By source, how many turns received before then are waiting in a lane where nothing runs."""
    busy = select(inbox.c.lane).where(UNFINISHED, inbox.c.state == "running")
    stuck = select(inbox.c.source, func.count()).where(
        UNFINISHED, inbox.c.received < before, inbox.c.lane.not_in(busy.correlate(None))
    )
    return dict(db.execute(stuck.group_by(inbox.c.source)).all())


def held_up_turns(db: Connection) -> tuple[int, float]:
    """How many an outage holds up, and since when."""
    held_up = select(func.count(inbox.c.waiting_since), func.min(inbox.c.waiting_since))
    count, since = db.execute(held_up.where(UNFINISHED)).one()
    return count, since or 0


def last_answered(db: Connection) -> float:
    """When a person's message was last answered, or 0."""
    return max((finished for state, _, finished in _latest_messages(db) if state == "done"), default=0)


def repeated_crash(db: Connection, count: int) -> str:
    """Why the latest message failed, if it and those before it all met an error in Mynah."""
    latest = _latest_messages(db)[:count]
    crashes = [why for state, why, _ in latest if state == "parked" or Reason.INTERNAL_ERROR.subject_in(why)]
    return crashes[0] if len(crashes) == count else ""


def _latest_messages(db: Connection) -> list[tuple[str, str, float]]:
    """How they ended, newest first."""
    latest = select(inbox.c.kind, inbox.c.state, inbox.c.reason, inbox.c.finished)
    rows = db.execute(latest.order_by(inbox.c.id.desc()).limit(LATEST_TURNS))
    return [
        (state, reason, finished)
        for kind, state, reason, finished in rows
        if kind == MESSAGE and state in ("done", "failed", "parked")
    ]


def waiting_messages(db: Connection, channel: str, before: float) -> int:
    """How many messages from before then are still to be sent."""
    return db.scalar(select(func.count()).where(PENDING, ~HELD, _on(channel), outbox.c.created < before)) or 0


def held_up_messages(db: Connection, channel: str) -> tuple[int, float]:
    """How many an outage holds up, and since when."""
    held_up = select(func.count(outbox.c.waiting_since), func.min(outbox.c.waiting_since))
    count, since = db.execute(held_up.where(PENDING, ~HELD, _on(channel))).one()
    return count, since or 0


def outage(db: Connection, channel: str) -> str:
    """Why the newest of the held-up messages could not be sent."""
    tried = select(outbox.c.outage).where(PENDING, ~HELD, _on(channel), outbox.c.outage.is_not(None))
    return db.scalar(tried.order_by(outbox.c.id.desc()).limit(1)) or ""


def _on(channel: str) -> ColumnElement[bool]:
    return outbox.c.address.startswith(f"{channel}:", autoescape=True)


def lost_messages(db: Connection, since: float) -> tuple[int, str]:
    """How many messages were given up since then; and where the latest should have gone, and why not."""
    lost = select(outbox.c.address, outbox.c.reason).where(UNDELIVERABLE, outbox.c.finished >= since)
    rows = db.execute(lost.order_by(outbox.c.finished)).all()
    return len(rows), f"to {rows[-1].address}: {rows[-1].reason}" if rows else ""


def refusal(db: Connection, address: str) -> str:
    """Why the last message to that address was given up; or nothing, if there is a sign that it works."""
    lost = select(outbox.c.finished, outbox.c.reason).where(UNDELIVERABLE, outbox.c.address == address)
    if not (last := db.execute(lost.order_by(outbox.c.finished.desc()).limit(1)).first()):
        return ""
    sent = select(outbox.c.id).where(outbox.c.state == "sent", outbox.c.address == address)
    # Sent messages are pruned, so what they answered counts too.
    heard = select(inbox.c.id).where(inbox.c.address == address, inbox.c.kind.in_(FROM_PEOPLE))
    signs = (sent.where(outbox.c.finished > last.finished), heard.where(inbox.c.received > last.finished))
    return "" if any(db.scalar(sign.limit(1)) for sign in signs) else last.reason or "it was refused"


def was_failing(db: Connection, key: str) -> bool:
    """Whether the heartbeat last found a fault in that check."""
    return bool(db.scalar(select(checks.c.fault).where(checks.c.key == key)))


def failing_jobs(db: Connection, since: float) -> list[int]:
    failed = select(job_runs.c.job).where(job_runs.c.due >= since, job_runs.c.outcome == "failed")
    return sorted(db.scalars(failed.distinct()))


def losses(db: Connection, since: float) -> tuple[int, int]:
    """How many turns failed, and how many messages could not be delivered."""
    turns = select(func.count()).where(inbox.c.finished >= since, inbox.c.state.in_(("failed", "parked")))
    turns = turns.where(inbox.c.kind != COMMAND)  # mostly typing mistakes
    unsent = select(func.count()).where(outbox.c.finished >= since, UNDELIVERABLE)
    return db.scalar(turns) or 0, db.scalar(unsent) or 0
