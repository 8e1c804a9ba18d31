"""Sends a reminder, repeats it until it is confirmed, and tells whoever set it how that went."""

import time

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.features.jobs.kinds import Occurrence
from bot.gateway import egress
from bot.gateway.turns import Reply
from i18n import speaking, tr, tr_noop
from memory import locales, outbox, provenance, sessions, transcripts
from memory.outbox import OutboxMessage
from memory.transcripts import Entry
from memory.work import jobs
from memory.work.jobs import Job
from scheduler import schedules
from scheduler.zones import moment_in_words

LATE_AFTER = 120  # seconds
PAUSE = 600  # of a snooze and between repeats, unless another is given
MOST_NAGS = 6


async def remind(occurrence: Occurrence[None]) -> Reply:
    job, again, home = occurrence.job, occurrence.again, occurrence.app.access.home_locale
    if again and (job.confirmed or job.again):  # since this run was queued
        return Reply()
    if again and job.nags >= MOST_NAGS:
        return Reply(store=lambda db: _tell_unconfirmed(db, job, home))
    text = f"⏰ {job.text}"
    if time.time() - occurrence.due > LATE_AFTER:
        text += "\n\n" + tr(
            "(I am late: this was due on {time}.)", time=moment_in_words(occurrence.due, job.zone)
        )
    if not job.origin:  # the operator's announcement
        return Reply(text, series=job.lane)
    sent = job.sent if again and job.sent else occurrence.due
    sources = [provenance.as_read("jobs", job.id, job.text)] if job.is_for_others else []

    def store(db: Connection) -> None:
        if current := jobs.get(db, job.id):
            _note_sent(db, current, sent, again, home)

    return Reply(text, _buttons(job, sent), series=job.lane, sources=sources, store=store)


def tell_owner(db: Connection, job: Job, home_locale: str, news: str, name: str) -> None:
    """In the chat where it was set, and in that conversation. `news` is plain text."""
    with speaking(locales.at(db, job.origin, home_locale, job.scope)):
        text = escape_markdown(tr(news, name=name or tr("Its reader"), number=job.id, title=job.title))
    outbox.add(db, OutboxMessage(address=job.origin, text=text, scope=job.scope, author=job.author))
    entry = Entry(role="assistant", text=text, author=job.author, searchable=False)
    entry.made_from(provenance.rows("jobs", [job]))
    transcripts.append(db, job.scope, sessions.current(db, job.scope, job.origin).id, [entry])


def _note_sent(db: Connection, job: Job, sent: float, again: bool, home_locale: str) -> None:
    if again and (job.confirmed or job.again):
        return
    if not again and job.again and job.nag:  # the next one has come first
        _tell_unconfirmed(db, job, home_locale)
    nags = job.nags + 1 if again else 0
    goes_on = job.nag and (nags < MOST_NAGS or job.is_for_others)  # the wait after the last ends in a report
    jobs.change(
        db, job, sent=sent, confirmed=False, nags=nags, again=time.time() + job.nag if goes_on else None
    )


def _tell_unconfirmed(db: Connection, job: Job, home_locale: str) -> None:
    if job.is_for_others:
        news = tr_noop("{name} has not confirmed reminder {number}: {title}")
        tell_owner(db, job, home_locale, news, egress.name_at(db, job.address) or "")


def _buttons(job: Job, sent: float) -> list[tuple[str, str]]:
    """Those of a repeating reminder name their occurrence, so that yesterday's cannot confirm today's."""
    is_once = isinstance(schedules.stored(job.schedule, job.zone), schedules.Once)
    which = str(job.id) if is_once else f"{job.id} {sent:.0f}"
    buttons = [(tr("Done"), f"/reminded done {which}"), (tr("Snooze"), f"/reminded snooze {which}")]
    can_decline = job.is_for_others and (job.nag or not is_once)
    return [*buttons, (tr("Decline"), f"/reminded decline {job.id}")] if can_decline else buttons
