"""Puts the briefing together, with no model. A source that fails is named, and the rest still comes."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.access import Principal
from bot.app import App
from bot.errors import UserError
from bot.features.briefing.config import WeatherConfig
from bot.features.calendars.service import CALENDAR, Calendars, wording
from bot.features.connections.service import Connections, Unreachable
from bot.features.jobs import service as jobs
from bot.features.jobs.service import JobKind, Occurrence
from bot.features.mail.service import MAIL, Mail
from bot.gateway.turns import Reply
from i18n import english, tr, tr_noop
from memory import provenance
from memory.errors import Outage, Refusal
from memory.identity.connections import connections
from memory.lazy import lazy_imports
from memory.provenance import Source

with lazy_imports():
    from bot.features.briefing import weather
    from bot.features.lists import service as lists
    from scheduler import schedules
    from scheduler.phrases import Found

SOURCE_SECONDS = 60
MOST_MAILS = 8
MOST_REMINDERS = 30
NO_PLACE = tr_noop("For the weather, name your town, as in `/briefing daily 7:00 Lisbon`.")
Section = tuple[str, Sequence[Source]]  # Markdown, and what it was made from


@dataclass
class Briefing:
    app: App
    actor: Principal
    zone: str
    place: str

    async def reply(self) -> Reply:
        sources = (
            (tr("Weather"), self._weather),
            (tr("Calendar"), self._calendar),
            (tr("Reminders"), self._reminders),
            (tr("Lists"), self._lists),
            (tr("Mail"), self._mail),
        )
        sections = await asyncio.gather(*(_guarded(title, read) for title, read in sources))
        blocks = [text for text, _ in sections if text] or [tr("Nothing is planned for today.")]
        read = [source for _, made_from in sections for source in made_from]
        return Reply(
            "\n\n".join([f"**{wording.day_name(self._today)}**", *blocks]),
            sources=read,
            outside=any(source.table == connections.name for source in read),
        )

    @property
    def _today(self) -> date:
        return datetime.now(ZoneInfo(self.zone)).date()

    async def _weather(self) -> Section:
        if not self.place:
            return "", ()
        config = self.app.settings("weather", WeatherConfig)
        place = await weather.find_place(config, self.place)
        today = "".join((await weather.forecast(config, place, 1)).values())
        return escape_markdown(f"{place.name}: {today} ({weather.CREDIT})"), ()

    async def _calendar(self) -> Section:
        if not await self.app.get(Connections).usable(self.actor, CALENDAR):
            return "", ()
        today, zone = self._today, self.zone
        agenda = await self.app.get(Calendars).agenda(self.actor, today, today + timedelta(1), zone)
        lines = "\n".join(wording.line(event, today, zone) for event in agenda.events)
        lines = lines or (tr("No events.") if agenda.is_whole else "")
        return "\n\n".join(filter(None, [lines, *map(escape_markdown, agenda.problems)])), agenda.sources

    async def _reminders(self) -> Section:
        end = datetime.combine(
            self._today + timedelta(1), datetime.min.time(), ZoneInfo(self.zone)
        ).timestamp()
        due = await self.app.store.read(jobs.reminders_before, self.actor, end)
        lines = [
            f"- {wording.clock(at, self.zone)}: {escape_markdown(job.title)}"
            for at, job in due[:MOST_REMINDERS]
        ]
        lines += (
            [f"- {tr('and {count} more', count=len(due) - MOST_REMINDERS)}"] if due[MOST_REMINDERS:] else []
        )
        return "\n".join(lines), provenance.rows("jobs", [job for _, job in due[:MOST_REMINDERS]])

    async def _lists(self) -> Section:
        outcome = await lists.for_the_day(self.app, self.actor, self._today)
        return outcome.text, outcome.sources

    async def _mail(self) -> Section:
        if not await self.app.get(Connections).usable(self.actor, MAIL):
            return "", ()
        return await self.app.get(Mail).unread(self.actor, days=1, most=MOST_MAILS)


async def _guarded(title: str, read: Callable[[], Awaitable[Section]]) -> Section:
    try:
        async with asyncio.timeout(SOURCE_SECONDS):
            text, sources = await read()
    except (Refusal, Outage) as cause:
        text, sources = tr("That is missing today: {cause}", cause=escape_markdown(str(cause))), ()
    except TimeoutError:
        text, sources = tr("That is missing today: {cause}", cause=tr("It took too long.")), ()
    return text and f"**{title}**\n{text}", sources


async def _run(occurrence: Occurrence[None]) -> Reply:
    job = occurrence.job
    reply = await Briefing(occurrence.app, await occurrence.run.principal(), job.zone, job.text).reply()
    reply.series = f"briefing:{job.id}"
    return reply


BRIEFING = JobKind(
    "briefing", _run, label=english("Briefing"), instant=True, if_late="run", needs=("/briefing",)
)


async def subscription(
    app: App, actor: Principal, chat: str, when: Found, place: str
) -> Callable[[Connection], str]:
    """The write that saves it. With no place, it keeps that of the briefing that it replaces."""
    schedule = when.schedule
    if isinstance(schedule, schedules.Once):
        raise UserError(
            tr("Say how often, as in `/briefing daily 7:00` or `/briefing weekdays 6:30 Lisbon`.")
        )
    note = ""
    try:
        place = place and (await weather.find_place(app.settings("weather", WeatherConfig), place)).full_name
    except Unreachable as cause:
        note = escape_markdown(str(cause))

    def store(db: Connection) -> str:
        earlier = jobs.subscription(db, actor, BRIEFING)
        text = place or (earlier.text if earlier else "")
        saved = jobs.subscribe(
            db, app, actor, BRIEFING, chat, schedule=when.phrase, zone=schedule.zone, text=text
        )
        return "\n\n".join(filter(None, [saved, note, "" if text else tr(NO_PLACE)]))

    return store
