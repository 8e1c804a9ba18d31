"""The member's calendars in their app, a week at a time."""

import time
from datetime import date, timedelta

from aiohttp import web

from bot.features.app.service import Addon, MenuEntry, Visit
from bot.features.calendars import wording
from bot.features.calendars.connector import CALENDAR
from bot.features.calendars.service import Calendars
from bot.features.calendars.times import day_of
from bot.features.connections.service import Connections
from bot.web.visits import Missing
from i18n import tr, tr_noop

ICON = "M6 5h12a2 2 0 0 1 2 2v11a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2zM4 10h16M8 3v4M16 3v4"
WEEK = timedelta(7)

addon = Addon(command="calendar", menu=MenuEntry(tr_noop("Calendar"), "/calendar", ICON, 30))


@addon.get("/calendar")
async def show(visit: Visit) -> web.Response:
    if not await visit.app.get(Connections).usable(visit.actor, CALENDAR):
        return await visit.render("calendars/none.html")
    zone = visit.person.zone.key
    first = _day(visit.text("from")) if visit.text("from") else day_of(time.time(), zone)
    agenda = await visit.app.get(Calendars).agenda(visit.actor, first, first + WEEK, zone)
    days = {
        wording.day_name(day): [(wording.time_of(event, first, zone), event) for event in events]
        for day, events in wording.in_days(agenda.events, first, zone).items()
    }
    return await visit.render(
        "calendars/week.html",
        days=days,
        problems=agenda.problems,
        nothing=wording.nothing(first, first + WEEK) if agenda.is_whole else "",
        earlier=first - WEEK,
        later=first + WEEK,
    )


def _day(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        day = date.min
    if not 1900 < day.year < 2200:
        raise Missing(tr("There is no such page."))
    return day
