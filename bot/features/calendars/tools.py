"""The tools that read calendars, and the one that sets reminders before events."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from agent.context import TurnContext
from agent.tools.base import Result, Tool, ToolError
from bot.app import App
from bot.features.calendars import reminding, titles
from bot.features.calendars.changing import CONNECTED
from bot.features.calendars.service import CALENDAR, Calendars
from bot.features.connections.service import whose
from bot.features.jobs.service import Dialogue
from bot.gateway.chat import actor_of
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.calendars import free_time, times

FREE = r"\b(free|available|availability|frei|zeit|libres?|livres?|dispo\w*)\b|свобод|有空|空闲|空いて|都合"
MOST_FREE_DAYS = 31


@dataclass
class CalendarTools:
    _app: App
    _calendars: Calendars

    def all(self) -> Sequence[Tool]:
        return (
            Tool(self.show_calendar, "read", untrusted=True, **CONNECTED),
            Tool(self.remind_before_events, "write", rare=True, delegable=False, **CONNECTED),
            Tool(self.find_free_time, "read", rare=True, cue=FREE, when=lambda c: not c.audience.sealed),
        )

    async def show_calendar(
        self, context: TurnContext, day: str = "", days: int = 0, containing: str = ""
    ) -> Result:
        """Show the calendar for a day ("friday", "next week", 2027-03-01), or for `days` from it.
        For other people, use the tool find_free_time.
        """
        zone = await Dialogue.of(context).known_zone()
        days = days or (times.LONGEST_DAYS if containing and not day else 0)
        first, end = times.window(day, days, zone, time.time(), context.person.locale)
        agenda = await self._calendars.agenda(await actor_of(context), first, end, zone)
        agenda.events = titles.containing(agenda.events, containing) if containing else agenda.events
        text = f"{await whose(context, CALENDAR)}\n{agenda.text(first, end, zone, in_detail=True)}"
        return Result(text, agenda.sources, failed=not agenda.sources)

    async def remind_before_events(
        self, context: TurnContext, minutes: int = 15, off: bool = False
    ) -> Result:
        """Remind this chat so many minutes before every calendar event, from now on."""
        if context.scheduled:
            raise ToolError("A scheduled run cannot add jobs.")
        actor, chat = await actor_of(context), context.turn.address
        told = await context.step(reminding.subscribe, self._app, actor, chat, None if off else minutes)
        return Result(told, confirms=True)

    async def find_free_time(
        self,
        context: TurnContext,
        people: str = "",
        day: str = "",
        days: int = 0,
        minutes: int = 60,
        from_hour: int = 8,
        to_hour: int = 22,
    ) -> Result:
        """Find when the sender and other members (all, by default) are free, by their calendars."""
        zone = await Dialogue.of(context).known_zone()
        context.person = await context.chat.sender()
        first, end = times.window(day, days, zone, time.time(), context.person.locale)
        if (end - first).days > MOST_FREE_DAYS or not 0 <= from_hour < to_hour <= 24 or minutes < 1:
            raise ToolError(f"Give up to {MOST_FREE_DAYS} days, hours from 0 to 24, and some minutes.")
        meant = await free_time.people_meant(self._app, context, people)
        return await free_time.report(
            self._app, context, meant, (first, end), range(from_hour, to_hour), minutes
        )
