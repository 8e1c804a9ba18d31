"""What people do about a reminder that they set or received. Outcomes are in plain text."""

import time

from sqlalchemy import Connection

from bot.access import Principal
from bot.errors import UserError
from bot.features.jobs import service
from bot.features.jobs.reminding import MOST_NAGS, PAUSE, tell_owner
from i18n import english, tr, tr_noop
from i18n.answers import yes_or_no
from memory.work import jobs
from memory.work.jobs import Job
from scheduler import jobs as scheduled
from scheduler import phrases, schedules
from scheduler.schedules import Every, Once, Schedule
from scheduler.zones import moment_in_words

LONGEST_NAG = 12 * 3600  # a longer interval is the reminder's own schedule


def confirm(db: Connection, actor: Principal, job_id: int, sent: int | None = None) -> str:
    """Mark the one that was last sent as done. `sent` says which one a button belongs to."""
    job = _reminder(db, actor, job_id, sent)
    is_once = isinstance(schedules.stored(job.schedule, job.zone), Once)
    if is_once and job.state != "done":  # so it is called off
        if not service.is_received(db, actor, job):
            service.changeable(db, actor, "finish", job_id)
        jobs.change(db, job, state="done", next_run=None)
    elif job.confirmed:
        return tr("{label} is already done.", label=job.label)
    elif not (job.sent or is_once):
        raise UserError(tr("{label} has not been sent yet, so there is nothing to confirm.", label=job.label))
    jobs.change(db, job, confirmed=True, again=None)
    service.record(db, actor, "done", job)
    outcome = (
        tr("✅ {label} is done, says {name}.", label=job.label, name=actor.person.name)
        if actor.room
        else tr("✅ {label} is done.", label=job.label)
    )
    if service.is_received(db, actor, job) and (job.nag or is_once):
        news = tr_noop("✅ {name} has confirmed reminder {number}: {title}")
        tell_owner(db, job, actor.person.home_locale, news, actor.person.name)
        return f"{outcome} {tr('I have told {name}.', name=service.owner_of(db, job))}"
    return outcome


def snooze(
    db: Connection, actor: Principal, job_id: int, until: Schedule | None = None, sent: int | None = None
) -> str:
    """Send the last one once more. Its schedule stays as it is."""
    job = _reminder(db, actor, job_id, sent)
    if not job.sent or job.state == "paused":
        raise UserError(tr("{label} is not waiting for an answer, so it cannot be snoozed.", label=job.label))
    if until and not isinstance(until, Once):
        raise UserError(tr("A reminder is snoozed to one time, such as in an hour."))
    again = until.at if isinstance(until, Once) else time.time() + PAUSE
    jobs.change(db, job, again=again, confirmed=False, nags=0)
    service.record(db, actor, "snooze", job)
    return tr(
        "💤 {label} comes again on {time}.",
        label=job.label,
        time=moment_in_words(again, actor.person.timezone or job.zone),
    )


def decline(db: Connection, actor: Principal, job_id: int) -> str:
    job = _reminder(db, actor, job_id)
    if not service.is_received(db, actor, job):
        raise UserError(
            tr(
                "{label} was set here, so there is nothing to decline. /jobs delete {id}",
                label=job.label,
                id=job.id,
            )
        )
    if actor.room:
        actor.require("admin")
    news = tr_noop("{name} has declined reminder {number}: {title}")
    tell_owner(db, job, actor.person.home_locale, news, actor.person.name)
    scheduled.stop_runs(db, job, english("its job was declined"))
    scheduled.delete(db, job)
    return tr("{label} is declined. I have told {name}.", label=job.label, name=service.owner_of(db, job))


def set_nag(db: Connection, actor: Principal, job_id: int, seconds: int) -> Job:
    """Have it repeated after so many seconds until it is confirmed; with 0, no longer."""
    job = service.changeable(db, actor, "change", _reminder(db, actor, job_id).id)
    is_open = job.sent and not job.confirmed and job.state != "paused"
    jobs.change(db, job, nag=seconds, nags=0, again=time.time() + seconds if seconds and is_open else None)
    service.record(db, actor, "change", job)
    return job


def nag_interval(words: str, locale: str) -> int:
    """In seconds. Zero for "off"."""
    if not words:
        return PAUSE
    if words == "off" or yes_or_no(words) is False:
        return 0
    if (seconds := phrases.interval(words, locale)) and seconds <= LONGEST_NAG:
        return seconds
    raise UserError(
        tr("A reminder is repeated {most} times, a minute to 12 hours apart, such as 20m.", most=MOST_NAGS)
    )


def until_confirmed(found: phrases.Found) -> tuple[phrases.Found, int]:
    """With the seconds between repeats. In "every 20 minutes until she confirms", the interval is that."""
    every = found.schedule
    if not isinstance(every, Every) or every.seconds > LONGEST_NAG:
        return found, PAUSE
    if every.first:
        start = Once(every.first, every.zone)
        return phrases.Found(start, str(start), found.rest), every.seconds
    first = Once(int(time.time()) + every.seconds, every.zone)
    return phrases.Found(first, f"in {every.seconds}s", found.rest), every.seconds


def _reminder(db: Connection, actor: Principal, job_id: int, sent: int | None = None) -> Job:
    if actor.room:
        actor.require("member")
    job = service.own_or_received(db, actor, job_id)
    if job.kind != service.MESSAGE.name or not job.origin:
        raise UserError(tr("{label} is not a reminder that was set in a chat.", label=job.label))
    if sent is not None and sent != round(job.sent or 0):
        raise UserError(tr("{label} has come again since. Please answer the newest one.", label=job.label))
    return job
