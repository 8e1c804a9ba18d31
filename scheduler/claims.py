"""Queues the runs of due jobs, each occurrence once, and records those that were missed."""

import logging
from collections import defaultdict

from msgspec import Struct
from sqlalchemy import Connection

from i18n import english, speaking
from memory import inbox, lanes, locales
from memory.lazy import lazy_imports
from memory.turn_kinds import TurnKind
from memory.work import jobs
from memory.work.jobs import Job
from scheduler import SOURCE
from scheduler.jobs import LONGEST_BACKLOG, queue_again, queue_due
from scheduler.zones import ScheduleError, moment_in_words

with lazy_imports():
    from scheduler import schedules

log = logging.getLogger(__name__)
BATCH = 100  # in one transaction; the writes of live chats get their turn in between

# By (scope, author, address), the texts that a chat is to be sent, each after its idempotency key.
PendingNotices = dict[tuple[int, int, str], list[tuple[str, str]]]


class Notice(Struct):
    text: str


NOTICE = TurnKind("notice", Notice, instant=True)
BACK_ON_SCHEDULE = english(
    "{name} missed its run on {time}, because I was not running. It is back on schedule."
)
NOT_RUN = english(
    "{name} missed its run on {time}, because I was not running. To run it now: /jobs run {number}"
)


def claim_due(db: Connection, now: float, catch_up: float, home_locale: str = "", address: str = "") -> None:
    """Queue the runs of one batch of jobs. `catch_up` is how many seconds late a run may start."""
    batch = jobs.due(db, now, BATCH, address)
    backlog = jobs.backlog(db, batch)
    pending: PendingNotices = defaultdict(list)
    for job in batch:
        assert job.next_run is not None
        if trouble := _claim(db, job, job.next_run, now, catch_up, backlog.get(job.lane, 0), home_locale):
            owner = job.scope, job.author, job.origin or job.address
            pending[owner].append((f"{job.lane}:{job.next_run}", trouble))
    queue_notices(db, pending)
    occurring = {job.id for job in batch}  # their new occurrence says the same
    for job in jobs.take_due_again(db, now, BATCH, address):
        if job.again and job.id not in occurring:
            queue_again(db, job, job.again)


def queue_notices(db: Connection, pending: PendingNotices) -> None:
    """Queue one message for each chat. A message whose first key was queued before is dropped."""
    for (scope, author, address), items in pending.items():
        notice = Notice("\n\n".join(text for _, text in items))
        fields = {"lane": lanes.notice(address), "scope": scope, "author": author, "address": address}
        if address:
            inbox.add(db, NOTICE.turn(notice, source=SOURCE, source_id=f"notice:{items[0][0]}", **fields))


def _name(job: Job) -> str:
    """The results may go to a chat that is not the owner's, and that must not learn what the job is."""
    return (
        english("{label} ({title})", label=job.label, title=job.title)
        if job.origin and job.title
        else job.label
    )


def _claim(
    db: Connection, job: Job, due: float, now: float, catch_up: float, backlog: int, home_locale: str
) -> str:
    """Queue the job's run if it gets one. Returns what its owner must be told, if anything."""
    try:
        schedule = schedules.stored(job.schedule, job.zone)
    except ScheduleError as error:
        log.warning("Job %d is stopped. %s", job.id, error)
        jobs.change(db, job, state="broken", reason=str(error), next_run=None)
        stopped = english("{name} is stopped. {error} Delete it with /jobs delete {number} and add it again.")
        return stopped.format(name=_name(job), error=error, number=job.id)
    missed = due < now - catch_up
    # Of the occurrences that are due, only the last is run, and only if it is recent.
    latest = None
    following = schedule.after(now - catch_up, due) if missed else due
    while following is not None and following <= now:
        latest, following = following, schedule.after(following, due)
    if not jobs.advance(db, job, following):
        return ""
    trouble = ""
    if missed and latest is None and job.traits.if_late == "run":
        latest = due
    elif missed:
        jobs.add_run(db, job, due, outcome="missed", detail=english("Mynah was not running"))
        if job.traits.if_late != "skip":
            with speaking(locales.at(db, job.origin or job.address, home_locale, job.scope)):
                when = moment_in_words(due, job.zone)
            trouble = (BACK_ON_SCHEDULE if latest else NOT_RUN).format(
                name=_name(job), time=when, number=job.id
            )
    if latest is not None and backlog >= LONGEST_BACKLOG:
        jobs.add_run(db, job, latest, outcome="skipped", detail=english("its earlier runs had not finished"))
    elif latest is not None:
        queue_due(db, job, latest)
    return trouble
