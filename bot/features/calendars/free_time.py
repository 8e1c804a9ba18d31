"""When several people are all free, by the busy times of those who allow it."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from agent.context import TurnContext
from agent.tools.base import Result
from bot.app import App
from bot.features.calendars import wording
from bot.features.calendars.service import CALENDAR, Calendars
from bot.features.calendars.times import midnight
from bot.gateway.chat import actor_of, chat_of
from memory.identity import connections
from memory.people import Person

Span = tuple[float, float]
NOT_COUNTED = (
    "Not counted (each can allow it with /connect calendar and `/calendar busy on`, in their direct chat)"
)
UNREAD = "Perhaps busy at any time below, as a calendar of theirs cannot be read just now"


def gaps(busy: Iterable[Span], start: float, end: float, seconds: float) -> Iterator[Span]:
    for begins, ends in [*sorted(span for span in busy if span[1] > span[0]), (end, end)]:
        if min(begins, end) - start >= seconds:
            yield start, min(begins, end)
        start = max(start, ends)


async def people_meant(app: App, context: TurnContext, names: str) -> list[Person]:
    """With the sender. A room stands for the members who are in it."""
    room = (await actor_of(context)).room
    recipients = await chat_of(context).recipients(names) if names.strip() else []
    everyone = [one for one in await app.store.read(app.access.everyone) if one.is_at_least("member")]
    found = [one.person for one in recipients if one.person]
    for place in [one.room for one in recipients if one.room] if recipients else [room]:
        found += [one for one in everyone if not place or await app.rights.is_in(one, place)]
    reachable = (one for one in found if any(map(app.access.reaches, one.accounts)))
    return list({one.id: one for one in [*reachable, context.person]}.values())


async def report(
    app: App,
    context: TurnContext,
    people: Sequence[Person],
    days: tuple[date, date],
    hours: range,
    minutes: int,
) -> Result:
    zone = context.person.zone.key
    start, end = (midnight(day, zone) for day in days)
    shown = await app.store.read(connections.showing_busy)
    shown += [
        one for one in context.connections if one.kind == CALENDAR and context.direct and not one.shows_busy
    ]
    theirs = [
        [c for c in shown if c.scope in one.scopes and one.may_use("member", "/connect")] for one in people
    ]
    reading = (
        app.get(Calendars).read(own, start, end, one.zone.key)
        for one, own in zip(people, theirs, strict=True)
    )
    agendas = await asyncio.gather(*reading)
    busy = [(event.start, event.end) for agenda in agendas for event in agenda.events if event.busy]
    groups: dict[str, list[str]] = {}
    for person, own, agenda in zip(people, theirs, agendas, strict=True):
        state = NOT_COUNTED if not own else "Counted"
        groups.setdefault(UNREAD if agenda.problems else state, []).append(person.name)
    lines = [f"{state}: {', '.join(names)}." for state, names in groups.items()]
    if any(agenda.sources for agenda in agendas):
        lines.append(f"Free for {minutes} minutes or more ({zone}):")
        for day in (days[0] + timedelta(offset) for offset in range((days[1] - days[0]).days)):
            lines.append(f"{wording.day_name(day)}: {_free_on(day, busy, hours, minutes, zone) or 'never'}")
    return Result("\n".join(lines))


def _free_on(day: date, busy: Sequence[Span], hours: range, minutes: int, zone: str) -> str:
    opening = datetime.combine(day, time(), ZoneInfo(zone))
    start, end = ((opening + timedelta(hours=hour)).timestamp() for hour in (hours.start, hours.stop))
    free = gaps(busy, max(start, datetime.now(opening.tzinfo).timestamp()), end, 60 * minutes)
    return ", ".join(f"{wording.clock(begins, zone)}–{wording.clock(ends, zone)}" for begins, ends in free)
