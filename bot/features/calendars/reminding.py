"""Reminders before events: a job that reads the calendars regularly, and wakes for each reminder."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec import Struct
from sqlalchemy import Connection

from agent.approvals import digest
from bot.access import Principal
from bot.errors import UserError
from bot.features.calendars.events import Event
from bot.features.calendars.service import Calendars
from bot.features.jobs import service as jobs_service
from bot.features.jobs.service import JobKind, JobKinds, Occurrence
from bot.gateway.turns import Reply
from i18n import english, tr
from memory.identity.connections import PersonalConnection
from memory.lazy import lazy_imports
from memory.work import jobs

with lazy_imports():
    from bot.features.calendars import wording

if TYPE_CHECKING:
    from bot.app import App

EVERY = "every 10m"
MOST_MINUTES = 7 * 1440
FEED_SECONDS = 1800  # a feed comes whole each time, and its publisher renews it seldom
KEPT_SECONDS = 86400  # so far ahead, what was last read stands in for a calendar that is away
NAME = "events"


class Options(Struct):
    minutes: int = 15


@dataclass
class Reminders:
    _calendars: Calendars
    # By job and connection: when it was read, and what it had.
    _read: dict[tuple[int, int], tuple[float, list[Event]]] = field(default_factory=dict)

    @property
    def kind(self) -> JobKind:
        label = english("Event reminders")
        return JobKind(
            NAME, self._run, Options, label=label, instant=True, if_late="run", needs=("/calendar",)
        )

    async def forget(self, _: object) -> None:
        self._read.clear()

    async def _run(self, occurrence: Occurrence[Options]) -> Reply:
        job, lead = occurrence.job, 60 * occurrence.options.minutes
        actor = await occurrence.run.principal()
        zone = actor.person.timezone or job.zone
        connected = await self._calendars.connected(actor)
        events = [event for one in connected for event in await self._upcoming(job.id, one, lead, zone)]
        now = time.time()
        # One that began during an outage is still told, while it lasts.
        coming = {
            digest(e.uid, e.start): e
            for e in events
            if e.start > job.created and max(e.end, e.start + 60) > now
        }
        due = {key: event for key, event in coming.items() if event.start - lead <= now + 1}
        new = sorted(
            (e for key, e in due.items() if key not in job.last_output), key=lambda event: event.start
        )
        wake = min((event.start - lead for key, event in coming.items() if key not in due), default=None)
        is_whole = all((job.id, one.id) in self._read for one in connected)
        told = " ".join(due if is_whole else {*due, *job.last_output.split()})

        def store(db: Connection) -> None:
            if current := jobs.get(db, job.id):
                sooner = {"next_run": wake} if wake and wake < (current.next_run or 0) else {}
                jobs.change(db, current, last_output=told, **sooner)

        text = "\n".join(f"📅 {wording.title(event)}: {wording.when(event, zone)}" for event in new)
        sources = [one.source for one in connected if any(event.connection == one.id for event in new)]
        return Reply(text, outside=True, sources=sources, store=store)

    async def _upcoming(self, job: int, connection: PersonalConnection, lead: int, zone: str) -> list[Event]:
        now = time.time()
        self._read = {key: read for key, read in self._read.items() if read[0] > now - KEPT_SECONDS}
        when, events = self._read.get((job, connection.id), (0, []))
        is_fresh = "url" not in connection.settings and max(now - FEED_SECONDS, connection.created) < when
        if is_fresh or connection.state == "expired":
            return events
        agenda = await self._calendars.read(
            [connection], now - 60, now + lead + KEPT_SECONDS, zone, unattended=True
        )
        if agenda.sources:
            events = [event for event in agenda.events if not event.all_day]
            self._read[job, connection.id] = now, events
        return events


def subscribe(db: Connection, app: "App", actor: Principal, chat: str, minutes: int | None) -> str:
    """`None` ends the reminders."""
    kind = app.get(JobKinds).named(NAME)
    if minutes is None:
        return jobs_service.unsubscribe(db, app, actor, kind)
    if not 0 <= minutes <= MOST_MINUTES:
        raise UserError(tr("Write it like this: {usage}", usage="`/calendar remind 15m`"))
    zone = actor.person.zone.key
    jobs_service.subscribe(
        db, app, actor, kind, chat, schedule=EVERY, zone=zone, options={"minutes": minutes}
    )
    look_again(db, app, actor)
    return "✅ " + tr(
        "I will remind you {minutes} min before each event that has a time. "
        "`/calendar remind off` ends that.",
        minutes=minutes,
    )


def look_again(db: Connection, app: "App", actor: Principal) -> None:
    """For an event that may be due before the next regular look."""
    job = jobs_service.subscription(db, actor, app.get(JobKinds).named(NAME))
    if job and job.next_run:
        jobs.change(db, job, next_run=time.time())
