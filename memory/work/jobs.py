"""Scheduled jobs, and the record of their runs."""

import time
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct
from sqlalchemy import Column, Connection, Index, Select, bindparam, delete, func, insert, select, update

from i18n import english, retold
from memory import lanes, rooms, signals
from memory.inbox import UNFINISHED, inbox
from memory.outbox import outbox
from memory.schema import Id, Json, elsewhere, flag, table, without_id
from memory.scopes import Audience
from memory.work import checks, work_sessions

RUNS_KEPT = 50  # for each job
ENDED_WELL = (("ok", "delivered"), ("ok", ""), ("silent", ""))
RunOutcome = Literal["ok", "silent", "failed", "missed", "skipped"]


class _StoredRun(Struct, kw_only=True):
    id: int
    job: int
    scope: int
    author: int
    turn: int | None
    due: float
    outcome: RunOutcome | None  # once it is known
    detail: str = ""  # why it failed or did not run


job_runs = table("job_runs", _StoredRun, Index(None, "job", "id"), Index(None, "due"))


class Traits(Struct, frozen=True, kw_only=True):
    """The part of a kind that is stored with each job. The shell, the scheduler and erasure load no kinds."""

    label: str = english("Job")
    instant: bool = False  # it calls no model, so it does not wait for the slots of those that do
    if_late: Literal["report", "skip", "run"] = "report"  # a missed run: tell the owner, do not, or still run
    listed: bool = True  # if not, it is a message of Mynah's own that waits for its time
    records_room: bool = False  # its room is recorded for as long as it exists


class Job(Struct, kw_only=True):
    scope: int
    author: int  # whose rights and budget it has
    kind: str  # the name of a `JobKind`
    traits: Traits = Traits()
    options: dict[str, Any] = {}  # their names and types are the kind's
    text: str = ""  # the message or the prompt
    schedule: str
    zone: str = ""
    origin: str = ""  # the chat where it was made; empty for the command line
    address: str = ""  # where its results go
    typed: bool = False  # a person wrote its text, and no model
    name: str = ""
    key: str | None = None  # set where adding the job again must not make a second one
    skills: list[str] = []
    model: str = ""
    review: str = ""  # who checks a prompt's result first: an agent, a worker, or "person"
    script: str = ""
    network: bool = False  # the script may use it
    needs: list[str] = []  # the hosts and tools that its prompt may use without approval
    lacks: list[str] = []  # those that the current run was refused
    on_change: bool = False  # the script counts only when its output differs from the last
    last_output: str = ""  # what its kind remembers of the last run, such as a hash; never words
    state: str = "active"  # or "paused", "done", "broken", or "early": run by a wrong clock, and due again
    reason: str = ""  # why Mynah paused it, or what is broken
    resumed: float = 0  # failures before this no longer count against it
    next_run: float | None = None  # set exactly while it is active or early
    sent: float | None = None  # of a reminder: when the latest one that was sent was due
    confirmed: bool = False  # somebody has said that that one is done
    again: float | None = None  # when that one is sent once more, beside the schedule
    nag: int = 0  # seconds after which it is repeated until confirmed
    nags: int = 0  # how often it has been
    created: float = 0  # or last reworded, as a removal spares words that are older than their source
    id: int = 0

    @property
    def lane(self) -> str:
        return lanes.job(self.id)

    @property
    def label(self) -> str:
        return retold(english("{kind} {number}", kind=self.traits.label, number=self.id))

    @property
    def is_for_others(self) -> bool:
        """It was made in one chat, and delivers to another."""
        return self.origin not in ("", self.address)

    @property
    def title(self) -> str:
        words = " ".join((self.name or self.text or self.script)[:200].split())
        return words if len(words) <= 60 else f"{words[:59]}…"


jobs = table(
    "jobs",
    Job,
    flag("typed"),
    flag("confirmed"),
    *(Column(name, Id, nullable=False, server_default="0") for name in ("nag", "nags")),
    Column("traits", Json, nullable=False, server_default="{}"),
    Column("options", Json, nullable=False, server_default="{}"),
    *(Column(name, Json, nullable=False, server_default="[]") for name in ("needs", "lacks")),
    Index(None, "next_run"),
    Index(None, "again"),
    Index(None, "address"),
    Index(None, "scope"),
    Index(None, "key", unique=True),
)


class JobRun(Struct, frozen=True):
    due: float
    status: str  # a `RunOutcome`, or the state of its turn: "queued", "running", "stopped", "parked"
    delivery: str  # "delivered", "undelivered" while it is being tried, "undeliverable", "merged", or empty
    detail: str
    outage: bool = False  # its result waited for a platform that was down

    @property
    def went_wrong(self) -> bool:
        return self.status in ("failed", "parked") or (self.delivery == "undeliverable" and not self.outage)


_DUE = select(jobs).where(jobs.c.next_run <= bindparam("now")).order_by(jobs.c.next_run, jobs.c.id)
_DUE_AGAIN = select(jobs).where(jobs.c.again <= bindparam("now")).order_by(jobs.c.again)
_EARLIEST = [select(func.min(timer)) for timer in (jobs.c.next_run, jobs.c.again)]
_GET = select(jobs).where(jobs.c.id == bindparam("job"))
_ADD = insert(jobs).returning(jobs.c.id)
_CHANGE = update(jobs).where(jobs.c.id == bindparam("job"))
_ADVANCE = _CHANGE.where(jobs.c.next_run == bindparam("due"))
_ADD_RUN = insert(job_runs)
_OF_JOB = job_runs.c.job == bindparam("of_job")
_END_RUN = update(job_runs).where(_OF_JOB, job_runs.c.turn == bindparam("of_turn"))
_OLDEST_KEPT = select(job_runs.c.id).where(_OF_JOB).order_by(job_runs.c.id.desc()).offset(RUNS_KEPT - 1)
_PRUNE = delete(job_runs).where(
    _OF_JOB, job_runs.c.id < _OLDEST_KEPT.limit(1).correlate(None).scalar_subquery()
)
_LAST_MESSAGE = select(func.max(outbox.c.id)).where(outbox.c.turn == job_runs.c.turn).correlate(job_runs)
_RUNS = (
    select(job_runs.c.job, job_runs.c.due, job_runs.c.outcome, job_runs.c.detail, inbox.c.state)
    .add_columns(outbox.c.state.label("delivery"), outbox.c.reason, outbox.c.waiting_since)
    .outerjoin(inbox, inbox.c.id == job_runs.c.turn)
    .outerjoin(outbox, outbox.c.id == _LAST_MESSAGE.scalar_subquery())
)
_HISTORY = _RUNS.where(_OF_JOB).order_by(job_runs.c.id.desc()).limit(bindparam("limit"))
_DELIVERY = {"sent": "delivered", "pending": "undelivered", None: ""}


def _job(row: Any) -> Job:
    job = Job(**row._asdict())
    job.traits = msgspec.convert(row.traits, Traits)
    return job


def _run(row: Any) -> JobRun:
    status = row.outcome or row.state or "unknown"
    delivery = _DELIVERY.get(row.delivery, row.delivery)
    return JobRun(row.due, status, delivery, row.detail or row.reason or "", row.waiting_since is not None)


def add(db: Connection, job: Job) -> None:
    job.id = db.execute(_ADD, msgspec.to_builtins(without_id(job))).scalar_one()
    signals.announce(db, "job")


def get(db: Connection, job: int, audience: Audience | None = None) -> Job | None:
    """With no audience, as the operator or the scheduler."""
    query = _GET.where(jobs.c.scope.in_(audience.own)) if audience else _GET
    row = db.execute(query, {"job": job}).first()
    return _job(row) if row else None


def with_key(db: Connection, key: str) -> Job | None:
    row = db.execute(select(jobs).where(jobs.c.key == key)).first()
    return _job(row) if row else None


def listed(db: Connection, audience: Audience | None, *, finished: bool = False, kind: str = "") -> list[Job]:
    """With no audience, everyone's."""
    query = select(jobs).order_by(jobs.c.id)
    if audience:
        query = query.where(jobs.c.scope.in_(audience.own))
    if kind:
        query = query.where(jobs.c.kind == kind)
    rows = db.execute(query if finished else query.where(jobs.c.state != "done"))
    return [job for job in map(_job, rows) if job.traits.listed]


def pending_by(db: Connection, authors: Sequence[int]) -> list[Job]:
    """The listed jobs that these accounts made, and that will run again."""
    rows = db.execute(select(jobs).where(jobs.c.scope.in_(authors) | elsewhere(jobs, authors)))
    return [job for job in map(_job, rows) if job.traits.listed and job.next_run]


def addressed_to(db: Connection, addresses: Sequence[str], kind: str) -> list[Job]:
    """Those that were made in other chats."""
    query = select(jobs).where(jobs.c.address.in_(addresses), jobs.c.kind == kind).order_by(jobs.c.id)
    return [job for job in map(_job, db.execute(query)) if job.is_for_others]


def count(db: Connection, scope: int) -> int:
    return db.scalar(select(func.count()).where(jobs.c.scope == scope, jobs.c.state != "done")) or 0


def change(db: Connection, job: Job, **values: object) -> None:
    if values.get("text", job.text) != job.text:
        values["created"] = time.time()
    db.execute(_CHANGE, {"job": job.id} | values)
    for name, value in values.items():
        setattr(job, name, value)
    signals.announce(db, "job")


def remove(db: Connection, job: Job) -> None:
    db.execute(delete(job_runs).where(job_runs.c.job == job.id))
    db.execute(delete(jobs).where(jobs.c.id == job.id))
    checks.forget_job(db, job.id)
    if job.traits.records_room and rooms.get(db, job.scope):
        rooms.change(db, job.scope, recording=False)


def remove_finished(db: Connection, before: float) -> None:
    """Forget the one-off jobs that last ran before then."""
    runs = select(job_runs.c.job).outerjoin(inbox, inbox.c.id == job_runs.c.turn)
    recent = runs.where(
        (job_runs.c.due >= before) | (inbox.c.finished >= before) | inbox.c.payload.is_not(None)
    )
    old = (jobs.c.state == "done", jobs.c.again.is_(None), jobs.c.id.not_in(recent))
    db.execute(delete(job_runs).where(job_runs.c.job.in_(select(jobs.c.id).where(*old))))
    db.execute(delete(jobs).where(*old))


def _for_chat(query: Select[Any], address: str) -> Select[Any]:
    """With no address, the jobs of all chats."""
    return query.where(jobs.c.address == address) if address else query


def earliest(db: Connection, address: str = "") -> float | None:
    moments = (db.scalar(_for_chat(query, address)) for query in _EARLIEST)
    return min((moment for moment in moments if moment is not None), default=None)


def due(db: Connection, now: float, limit: int, address: str = "") -> list[Job]:
    return [_job(row) for row in db.execute(_for_chat(_DUE, address).limit(limit), {"now": now})]


def take_due_again(db: Connection, now: float, limit: int, address: str = "") -> list[Job]:
    """Claim the reminders that are to be sent once more. Each is returned with the time that it had."""
    found = [_job(row) for row in db.execute(_for_chat(_DUE_AGAIN, address).limit(limit), {"now": now})]
    taking = _CHANGE.where(jobs.c.again == bindparam("due"))
    return [
        job for job in found if db.execute(taking, {"job": job.id, "due": job.again, "again": None}).rowcount
    ]


def advance(db: Connection, job: Job, next_run: float | None) -> bool:
    """Claim the job's due run by moving it on. False if another process was first."""
    state = "done" if next_run is None else "active"
    values = {"job": job.id, "due": job.next_run, "next_run": next_run, "state": state}
    return bool(db.execute(_ADVANCE, values).rowcount)


def backlog(db: Connection, of: list[Job]) -> dict[str, int]:
    """How many unfinished turns there are in each of these jobs' lanes."""
    waiting = select(inbox.c.lane, func.count()).where(UNFINISHED, inbox.c.lane.in_([j.lane for j in of]))
    return dict(db.execute(waiting.group_by(inbox.c.lane)).all())


def add_run(
    db: Connection,
    job: Job,
    due: float,
    *,
    turn: int | None = None,
    outcome: RunOutcome | None = None,
    detail: str = "",
) -> None:
    values = {"job": job.id, "scope": job.scope, "author": job.author, "due": due}
    db.execute(_ADD_RUN, values | {"turn": turn, "outcome": outcome, "detail": detail})


def last_queued(db: Connection, job: Job) -> float:
    """When its latest run was."""
    turn = select(func.max(job_runs.c.turn)).where(job_runs.c.job == job.id).scalar_subquery()
    return db.scalar(select(inbox.c.received).where(inbox.c.id == turn)) or 0


def runs_after(db: Connection, moment: float) -> Sequence[Any]:
    """The runs that were queued later than that, by the clock of their time."""
    runs = select(job_runs.c.job, job_runs.c.turn, job_runs.c.due, inbox.c.received)
    return db.execute(runs.join(inbox, inbox.c.id == job_runs.c.turn).where(inbox.c.received > moment)).all()


def missed_after(db: Connection, moment: float) -> set[int]:
    """The jobs with a missed run that is due later than that."""
    return set(
        db.scalars(select(job_runs.c.job).where(job_runs.c.due > moment, job_runs.c.outcome == "missed"))
    )


def end_run(db: Connection, job: Job, turn: int, outcome: RunOutcome, detail: str = "") -> None:
    db.execute(_END_RUN, {"of_job": job.id, "of_turn": turn, "outcome": outcome, "detail": detail})
    db.execute(_PRUNE, {"of_job": job.id})
    if not job.traits.instant:  # only a model's work has sessions
        work_sessions.tidy(db, job.scope, job.lane)


def history(db: Connection, job: Job, limit: int = RUNS_KEPT) -> list[JobRun]:
    """Newest first. How a run went and whether its result arrived are told apart."""
    return [_run(row) for row in db.execute(_HISTORY, {"of_job": job.id, "limit": limit})]


def overview(
    db: Connection, audience: Audience | None, *, finished: bool = False
) -> list[tuple[Job, JobRun | None]]:
    """The jobs, each with its last run. A one-off job is listed until it has ended well."""
    newest = select(func.max(job_runs.c.id)).group_by(job_runs.c.job).correlate(None)
    if audience:
        newest = newest.where(job_runs.c.scope.in_(audience.own))
    last = {row.job: _run(row) for row in db.execute(_RUNS.where(job_runs.c.id.in_(newest)))}
    well = {job for job, run in last.items() if (run.status, run.delivery) in ENDED_WELL}
    every = listed(db, audience, finished=True)
    over = {job.id for job in every if job.state == "done" and (job.id in well or job.confirmed)}
    return [(job, last.get(job.id)) for job in every if finished or job.again or job.id not in over]


def outcomes(db: Connection, since: float) -> dict[str, int]:
    counted = select(job_runs.c.outcome, func.count()).where(job_runs.c.due >= since)
    return {outcome: runs for outcome, runs in db.execute(counted.group_by(job_runs.c.outcome)) if outcome}
