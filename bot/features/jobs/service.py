"""The operations on jobs, the same in a chat, a tool, the shell and the dashboard."""

import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.prompt import fenced
from bot.access import Principal
from bot.commands import Call
from bot.errors import UserError
from bot.features.jobs.built_in import MESSAGE, NOTICE, PROMPT
from bot.features.jobs.dialogue import Dialogue
from bot.features.jobs.kinds import JobKind, JobKinds, Occurrence, Reviewer, require_text
from bot.gateway.turns import Reply, Run
from bot.names import NOT_MET
from bot.services import Service
from i18n import english, retold, speaking, tr, tr_noop
from i18n.answers import yes_or_no
from memory import locales, outbox, people, provenance, sessions, transcripts
from memory.chats import outside
from memory.identity import audit
from memory.lazy import lazy_imports
from memory.outbox import OutboxMessage
from memory.provenance import Source
from memory.transcripts import Detail, Entry
from memory.work import jobs
from memory.work.jobs import Job, JobRun
from scheduler import jobs as scheduled
from scheduler.config import JobsConfig, ReflectionConfig
from scheduler.nightly import last_night
from scheduler.zones import ScheduleError, ZoneNeeded, find_zone

with lazy_imports():
    from bot.gateway import egress
    from scheduler import phrases, schedules
    from scheduler.display import describe
    from scheduler.grammar.when import not_understood
    from scheduler.phrases import Found

if TYPE_CHECKING:  # the shell changes jobs without loading the app
    from bot.app import App

__all__ = ["MESSAGE", "PROMPT", "Dialogue", "JobKind", "JobKinds", "Occurrence", "Reviewer", "require_text"]
WAKING_HOURS = range(9, 21)
OFF = ("off", "stop", "cancel", "unsubscribe")
NOT_THEIRS = {
    "run": tr_noop("Only the person who made job {number}, or an admin, can run it."),
    "pause": tr_noop("Only the person who made job {number}, or an admin, can pause it."),
    "resume": tr_noop("Only the person who made job {number}, or an admin, can resume it."),
    "delete": tr_noop("Only the person who made job {number}, or an admin, can delete it."),
    "change": tr_noop("Only the person who made job {number}, or an admin, can change it."),
    "finish": tr_noop("Only the person who made job {number}, or an admin, can finish it."),
}


def add(db: Connection, actor: Principal, kind: JobKind, *, limit: int | None = None, **fields: Any) -> Job:
    """`fields` are those of `Job`, such as `schedule` and `options`. `limit` is on the jobs of one chat."""
    actor.require(kind.role)
    if lacked := kind.lacked_by(actor.person):
        raise UserError(
            tr("That job needs {names}, which an admin can allow with /tools.", names=escape_markdown(lacked))
        )
    if not kind.is_for(actor.person):
        raise UserError(tr("Children cannot have that kind of job."))
    if not kind.listed:
        raise ScheduleError(tr("Only Mynah itself adds jobs of the kind {name!r}.", name=kind.name))
    job = kind.job(scope=actor.audience.scope, author=actor.id, **fields)
    if limit and jobs.count(db, job.scope) >= limit:
        raise UserError(
            tr(
                "This chat has {limit} jobs, which is the limit. Delete one with /jobs delete ID.",
                limit=limit,
            )
        )
    scheduled.add(db, job, time.time(), actor.person.locale)
    record(db, actor, "add", job)
    return job


def act(
    db: Connection,
    actor: Principal,
    kinds: JobKinds,
    action: str,
    job_id: int,
    key: str = "",
    within: int | None = None,
) -> str:
    """Run, pause, resume or delete a job, and say what came of it. Runs with the same `key` happen once.

    Pausing and deleting stop the job's runs, except the turn `within` which it does so itself.
    """
    job = changeable(db, actor, action, job_id)
    record(db, actor, action, job)
    if action == "run":
        scheduled.run_now(db, job, time.time(), key)
        return tr("{label} is queued to run now.", label=job.label)
    if action == "delete":
        kind = kinds.get(job.kind)
        note = kind.on_delete(db, job) if kind and kind.on_delete else None
        _tell_its_chat(db, actor, job, tr_noop("An admin has deleted {label}."), note)
        scheduled.stop_runs(db, job, english("its job was deleted"), but=within)
        scheduled.delete(db, job)
        return f"{tr('{label} is deleted.', label=job.label)} {note or ''}".strip()
    if action == "pause":
        was_running = scheduled.stop_runs(db, job, english("its job was paused"), but=within)
        if job.state == "done" and (was_running or job.again):
            jobs.change(db, job, again=None)
            return tr("{label} is stopped.", label=job.label)
        if job.state == "active":
            _tell_its_chat(db, actor, job, tr_noop("An admin has paused {label}."))
        scheduled.pause(db, job)
    else:
        scheduled.resume(db, job, time.time())
    return described(db, job)


def _tell_its_chat(db: Connection, actor: Principal, job: Job, news: str, note: str | None = None) -> None:
    """Only the operator acts on a job from outside its chat."""
    if actor.unrestricted and job.origin and job.scope not in actor.audience.own and job.state != "done":
        with speaking(locales.of_scope(db, job.scope, actor.person.home_locale)):
            text = f"{tr(news, label=job.label)} {retold(note or '')}".strip()
        outbox.add(
            db, OutboxMessage(address=job.origin, text=escape_markdown(text), scope=job.scope, bulk=True)
        )


def change(
    db: Connection,
    actor: Principal,
    job_id: int,
    schedule: "schedules.Schedule | None",
    text: str = "",
    key: str = "",
) -> Job:
    """Give a job another time or text. `key` is an idempotency key."""
    job = changeable(db, actor, "change", job_id)
    if text and job.author not in actor.person.scopes:  # it would be sent, or run, in their name
        raise UserError(tr("Only the person who made job {job_id} can change its text.", job_id=job_id))
    scheduled.change(db, job, time.time(), schedule, text)
    if key and job.kind == MESSAGE.name:
        jobs.change(db, job, key=key)
    record(db, actor, "change", job)
    return job


def move(db: Connection, actor: Principal, job_id: int, words: str, zone: str = "") -> str:
    """Change the parts of its time that `words` name, read in `zone` or else the job's own."""
    job = get(db, actor, job_id)
    return described(db, change(db, actor, job_id, time_in(words, zone or job.zone, moving=job).schedule))


def time_in(words: str, zone: str, locale: str = "", moving: Job | None = None) -> Found:
    """For where nobody can be asked. The words must be a time, or the new parts of a job's, and no more."""
    read = partial(phrases.moved, schedules.stored(moving.schedule, moving.zone)) if moving else phrases.find
    try:
        found = read(words, zone, time.time(), locale)
    except ZoneNeeded:
        raise UserError(tr("I do not know your time zone yet. Tell me with /timezone CITY.")) from None
    if found.rest:
        raise ScheduleError(not_understood(found.rest))
    return found


def latest_first(db: Connection, actor: Principal) -> list[Job]:
    """The chat's own and received jobs, finished ones too, by when each was last set or sent."""
    own = jobs.listed(db, actor.audience, finished=True)
    touched = [(max(job.created, job.resumed, _last_sent(db, job)), job) for job in own]
    touched += [(_last_sent(db, job), job) for job in received(db, actor)]
    return [job for _, job in sorted(touched, key=lambda pair: (pair[0], pair[1].id), reverse=True)]


def _last_sent(db: Connection, job: Job) -> float:
    return jobs.last_queued(db, job) if job.sent else 0


def received(db: Connection, actor: Principal) -> list[Job]:
    """The reminders that others have set for this chat. A room knows of them only once they have come."""
    if actor.audience.sealed or actor.unrestricted:
        return []
    account = actor.person.account
    addresses = (
        [actor.room.address] if actor.room else [account.address, f"{account.channel}:~{account.user_id}"]
    )
    found = jobs.addressed_to(db, addresses, MESSAGE.name)
    foreign = (
        job for job in found if job.scope not in actor.audience.own and job.state in ("active", "done")
    )
    return [job for job in foreign if job.sent or (job.next_run and not actor.room)]


def reminders_before(db: Connection, actor: Principal, end: float) -> list[tuple[float, Job]]:
    """The chat's own and received reminders that are next due before then, each with that time."""
    own = (job for job in jobs.listed(db, actor.audience, kind=MESSAGE.name) if not job.is_for_others)
    due = [(job.next_run, job) for job in (*own, *received(db, actor)) if job.next_run and job.next_run < end]
    return sorted(due, key=lambda pair: pair[0])


def is_received(db: Connection, actor: Principal, job: Job) -> bool:
    return any(one.id == job.id for one in received(db, actor))


def own_or_received(db: Connection, actor: Principal, job_id: int) -> Job:
    return next((job for job in received(db, actor) if job.id == job_id), None) or get(db, actor, job_id)


def listing(db: Connection, actor: Principal, *, quoting: bool = True) -> tuple[str, list[Job]]:
    """As Markdown, with the jobs that it shows. Without `quoting`, others' words are left out."""
    own = jobs.overview(db, actor.audience)
    others = [job for job in received(db, actor) if job.next_run or job.again]
    shown = [described(db, *pair) for pair in own] + [_as_received(db, actor, job, quoting) for job in others]
    return _bullets(shown) or tr("Nothing is scheduled here."), [*(job for job, _ in own), *others]


def lines(db: Connection, actor: Principal, found: Sequence[Job]) -> str:
    """As Markdown, without others' words."""
    own = actor.audience.own
    return _bullets(
        described(db, job) if job.scope in own else _as_received(db, actor, job, False) for job in found
    )


def described(db: Connection, job: Job, last: JobRun | None = None) -> str:
    """One line for its owner."""
    return describe(job, last, tr("to {name}", name=reader_of(db, job)) if job.is_for_others else "")


def reader_of(db: Connection, job: Job) -> str:
    return egress.name_at(db, job.address) or tr(NOT_MET)


def owner_of(db: Connection, job: Job) -> str:
    return people.get(db, job.author).name


def _as_received(db: Connection, actor: Principal, job: Job, quoting: bool) -> str:
    party = tr("from {name}", name=owner_of(db, job))
    return describe(job if quoting else replace(job, text=""), party=party, zone=actor.person.timezone)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escape_markdown(line)}" for line in lines)


def set_review(db: Connection, actor: Principal, kinds: JobKinds, job_id: int, reviewer: str) -> None:
    """`reviewer` is one of `Reviewer.choices`, or empty for no review."""
    job = changeable(db, actor, "change", job_id)
    if not (kinds.named(job.kind).reviewable and job.text):
        raise UserError(tr("Job {id} has no prompt, so there is nothing to review.", id=job.id))
    jobs.change(db, job, review=reviewer)
    record(db, actor, "review", job)


def get(db: Connection, actor: Principal, job_id: int) -> Job:
    job = jobs.get(db, job_id, actor.reach) if 0 < job_id < 2**63 else None
    if job is None:
        lister = "`mynah jobs list`" if actor.unrestricted else "/jobs"
        raise UserError(
            tr("There is no job {job_id} here. {lister} lists them.", job_id=job_id, lister=lister)
        )
    return job


def changeable(db: Connection, actor: Principal, verb: str, job_id: int) -> Job:
    job = get(db, actor, job_id)
    if not (job.author in actor.person.scopes or actor.person.is_at_least("admin")):
        raise UserError(tr(NOT_THEIRS[verb], number=job.id))
    return job


def record(db: Connection, actor: Principal, action: str, job: Job) -> None:
    """Members' reminders, and an admin's in their direct chat, are nobody else's business."""
    if actor.unrestricted or (actor.room and actor.person.is_at_least("admin")):
        audit.record(db, actor.id, "job", f"{action} {job.id}")


def confirmation(db: Connection, job: Job) -> str:
    saved = f"✅ {escape_markdown(described(db, job))}"
    note = tr("Jobs run while `mynah chat` is open in a terminal, or while `mynah serve` runs.")
    return f"{saved}\n\n{note}" if job.origin.startswith("terminal:") else saved


def add_in_chat(db: Connection, app: "App", actor: Principal, kind: JobKind, chat: str, **fields: Any) -> str:
    """Add a job that reports to this chat, unless it has an `address`. Returns its confirmation."""
    limit = app.settings("jobs", JobsConfig).per_chat
    return confirmation(db, add(db, actor, kind, limit=limit, origin=chat, **{"address": chat} | fields))


def subscription(db: Connection, actor: Principal, kind: JobKind) -> Job | None:
    """The chat's one job of this kind."""
    return jobs.with_key(db, _subscription_key(actor, kind))


def subscribe(db: Connection, app: "App", actor: Principal, kind: JobKind, chat: str, **fields: Any) -> str:
    """Add a job in place of the chat's last one of its kind, and return its confirmation."""
    note = ""
    if earlier := subscription(db, actor, kind):
        jobs.remove(db, changeable(db, actor, "change", earlier.id))
        if earlier.author not in actor.person.scopes:
            note = tr("It replaces the one that {name} set.", name=escape_markdown(owner_of(db, earlier)))
    saved = add_in_chat(db, app, actor, kind, chat, key=_subscription_key(actor, kind), **fields)
    return f"{saved}\n\n{note}" if note else saved


def _subscription_key(actor: Principal, kind: JobKind) -> str:
    return f"{kind.name}:{actor.audience.scope}"


def unsubscribe(db: Connection, app: "App", actor: Principal, kind: JobKind) -> str:
    if not (job := subscription(db, actor, kind)):
        raise UserError(tr("There is no such subscription here."))
    return escape_markdown(act(db, actor, app.get(JobKinds), "delete", job.id))


def is_off(words: str) -> bool:
    return words.casefold() in OFF or yes_or_no(words) is False


def act_in_chat(call: "Call[App]", action: str, job_id: int) -> Reply:
    kinds = call.app.get(JobKinds)
    key = str(call.run.turn.id)
    return Reply.written(lambda db: escape_markdown(act(db, call.principal, kinds, action, job_id, key)))


def dialogue_in(call: "Call[App]") -> Dialogue:
    return Dialogue(call.person, call.person.timezone, partial(call.app.asker.ask, call.run), call.run.step)


async def ask_zone(call: "Call[App]") -> str:
    return await dialogue_in(call).ask_zone()


async def zone_for(call: "Call[App]", schedule: str) -> str:
    """The person is asked only if the schedule needs a zone and theirs is unknown."""
    try:
        return phrases.parse(schedule, call.person.timezone, time.time(), call.person.locale).zone
    except ZoneNeeded:
        return await ask_zone(call)


def every_night(app: "App", queue_work: Callable[[Connection, float, ReflectionConfig], None]) -> None:
    """Have one of `scheduler.nightly`'s functions called once for each night."""
    config = app.settings("reflection", ReflectionConfig)
    queued = 0.0

    async def look() -> None:
        nonlocal queued
        zone = app.settings("jobs", JobsConfig).usual_zone
        if (night := last_night(time.time(), config.hour, zone)) != queued:
            await app.store.write(queue_work, night, config)
            queued = night

    app.services.append(Service(look, every=300))


def tell_by_day(
    db: Connection, app: "App", principal: Principal, address: str, text: str, sources: Sequence[Source]
) -> None:
    """Send a text now, or in the morning if it is night there. `address` defaults to the principal's chat."""
    zone = principal.person.timezone or app.settings("jobs", JobsConfig).usual_zone
    when = "in 1s" if datetime.now(find_zone(zone)).hour in WAKING_HOURS else f"{WAKING_HOURS[0]}:00"
    job = NOTICE.job(scope=principal.audience.scope, author=principal.id, text=text, schedule=when, zone=zone)
    job.origin = job.address = address or (principal.room or principal.person.account).address
    scheduled.add(db, job, time.time())
    provenance.record(db, job.scope, Source("jobs", job.id), sources)


def join_conversation(db: Connection, run: Run, principal: Principal, reply: Reply) -> Entry:
    """Put a delivered text in the chat's transcript, so that people can ask about it."""
    turn = run.turn
    _, slash, thread = turn.address.partition("/")
    lane = f"{principal.room.address}{slash}{thread}" if principal.room else turn.address  # a room can move
    detail = Detail(untrusted=reply.outside or outside.is_among(db, reply.sources))
    text = fenced("untrusted", reply.text) if reply.outside else reply.text
    entry = Entry(role="assistant", text=text, author=turn.author, searchable=False, detail=detail)
    entry.made_from(reply.sources)
    transcripts.append(db, turn.scope, sessions.current(db, turn.scope, lane).id, [entry])
    return entry
