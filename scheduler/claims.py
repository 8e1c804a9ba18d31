"""Moves due jobs into the inbox, each occurrence once, and settles what an outage left behind."""

import logging
from collections import defaultdict

from sqlalchemy import Connection

from memory import inbox, lanes
from memory.inbox import Turn
from memory.work import jobs
from memory.work.jobs import Job
from scheduler import SOURCE, schedules
from scheduler.jobs import LONGEST_BACKLOG, PLAIN, label, queue
from scheduler.zones import ScheduleError, moment_in_words

log = logging.getLogger(__name__)
BATCH = 100  # in one transaction; the writes of live chats get their turn in between

Owed = dict[tuple[int, int, str], list[tuple[str, str]]]  # (scope, author, address): [(occasion, text)]


def claim_due(db: Connection, now: float, catch_up: float) -> list[Turn]:
    """Claim one batch, and return the turns that it queued. `catch_up` is how late a run may start."""
    batch = jobs.due(db, now, BATCH)
    backlog = jobs.backlog(db, batch)
    turns: list[Turn | None] = []
    news: Owed = defaultdict(list)
    for job in batch:
        assert job.next_run is not None
        turn, trouble = _claim(db, job, job.next_run, now, catch_up, backlog.get(job.lane, 0))
        turns.append(turn)
        if trouble:
            # The results may go to a chat that is not the owner's, and that must not learn what the job is.
            name = f"{label(job)} ({job.title})" if job.origin and job.title else label(job)
            owner = job.scope, job.author, job.origin or job.address
            news[owner].append((f"{job.lane}:{job.next_run}", f"{name} {trouble}"))
    return [turn for turn in turns if turn] + notices(db, news)


def notices(db: Connection, owed: Owed) -> list[Turn]:
    """Queue one message for each chat. A message whose first occasion was queued before is dropped."""
    turns = [
        Turn(
            source=SOURCE,
            source_id=f"notice:{items[0][0]}",
            kind="notice",
            lane=lanes.notice(address),
            scope=scope,
            author=author,
            address=address,
            payload={"text": "\n\n".join(text for _, text in items)},
        )
        for (scope, author, address), items in owed.items()
    ]
    return [turn for turn in turns if turn.address and inbox.add(db, turn)]


def _claim(
    db: Connection, job: Job, due: float, now: float, catch_up: float, backlog: int
) -> tuple[Turn | None, str]:
    """The job's turn, if it gets one, and what its owner must be told, if anything."""
    try:
        schedule = schedules.stored(job.schedule, job.zone)
    except ScheduleError as error:
        log.warning("Job %d is stopped. %s", job.id, error)
        jobs.change(db, job, state="broken", reason=str(error), next_run=None)
        return None, f"is stopped. {error} Delete it with /jobs delete {job.id} and add it again."
    missed = due < now - catch_up
    # Of the occurrences that are due, only the last is run, and only if it is recent.
    latest, following = None, schedule.after(now - catch_up, due) if missed else due
    while following is not None and following <= now:
        latest, following = following, schedule.after(following, due)
    if not jobs.advance(db, job, following):
        return None, ""
    trouble = ""
    if missed and latest is None and job.kind in PLAIN:
        latest = due
    elif missed:
        jobs.add_run(db, job, due, outcome="missed", detail="Mynah was not running")
        if job.kind != "check":  # its next run tells all that the missed ones would have
            trouble = f"missed its run on {moment_in_words(due, job.zone)}, because I was not running."
            trouble += " It is back on schedule." if latest else f" To run it now: /jobs run {job.id}"
    if latest is None:
        return None, trouble
    if backlog >= LONGEST_BACKLOG:
        jobs.add_run(db, job, latest, outcome="skipped", detail="its earlier runs had not finished")
        return None, trouble
    return queue(db, job, latest, f"{latest:.0f}"), trouble
