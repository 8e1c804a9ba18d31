"""The tools for calendars. Those that change an event can be made again after a crash."""

import dataclasses
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from adapters.markdown import escape_markdown
from agent import approvals, trust
from agent.context import TurnContext
from agent.tools.base import Approval, Result, Tool, ToolError
from bot.app import App
from bot.features.calendars import free_time, reminding, times, wording
from bot.features.calendars.events import Create, Event, Times
from bot.features.calendars.service import CALENDAR, Calendars
from bot.features.jobs.service import Dialogue
from bot.gateway.chat import actor_of
from i18n import english, tr
from memory.search import words
from scheduler import phrases
from scheduler.schedules import Once

FREE = r"\b(free|available|availability|frei|zeit|libres?|livres?|dispo\w*)\b|свобод|有空|空闲|空いて|都合"
MOST_FREE_DAYS = 31
LONGEST_TITLE = 300


class Target(Struct):
    """What a change has settled on."""

    connection: int
    url: str
    occurrence: str | None
    times: Times | None


@dataclasses.dataclass
class CalendarTools:
    _app: App
    _calendars: Calendars

    def all(self) -> Sequence[Tool]:
        connected: dict[str, Any] = {"when": lambda context: context.has_connection(CALENDAR)}
        changing: dict[str, Any] = connected | {"resumable": True, "delegable": False}
        return (
            Tool(self.show_calendar, "read", untrusted=True, **connected),
            Tool(self.add_event, "write", **changing),
            Tool(self.move_event, "write", untrusted=True, **changing),
            Tool(self.cancel_event, "write", untrusted=True, **changing),
            Tool(self.remind_before_events, "write", rare=True, delegable=False, **connected),
            Tool(self.find_free_time, "read", rare=True, cue=FREE, when=lambda c: not c.audience.sealed),
        )

    async def show_calendar(
        self, context: TurnContext, day: str = "", days: int = 0, containing: str = ""
    ) -> Result:
        """Show the calendar for a day ("friday", "next week", 2027-03-01), or for `days` from it."""
        zone = await Dialogue.of(context).known_zone()
        days = days or (times.LONGEST_DAYS if containing and not day else 0)
        first, end = times.window(day, days, zone, time.time(), context.person.locale)
        agenda = await self._calendars.agenda(await actor_of(context), first, end, zone)
        agenda.events = _matching(agenda.events, containing) if containing else agenda.events
        text = agenda.text(first, end, zone, in_detail=True)
        return Result(text, agenda.sources, failed=not agenda.sources)

    async def add_event(
        self,
        context: TurnContext,
        title: str,
        when: str,
        end: str = "",
        location: str = "",
        calendar: str = "",
    ) -> Result:
        """Add a calendar event, once or repeating. With no time it is all-day; with no end, an hour."""
        if not 0 < len(title := " ".join(title.split())) <= LONGEST_TITLE or len(location) > LONGEST_TITLE:
            raise ToolError(f"A title and a location may have {LONGEST_TITLE} characters.")
        dialogue, locale = Dialogue.of(context), context.person.locale
        zone = await dialogue.known_zone()
        now = float(context.pinned or time.time())  # so that "in an hour" means the same after a restart
        all_day = not phrases.has_clock(when, locale)
        when = f"{when} 23:59" if all_day else when
        schedule = (
            await dialogue.when(lambda zone, _, locale: phrases.find(when, zone, now, locale))
        ).schedule
        new = times.of_new(schedule, all_day, end, 60, zone, now, locale)
        repeats = "" if isinstance(schedule, Once) else f" · {tr('repeats')}"
        shown = f"{title}{f' ({location})' * bool(location)} · {wording.when(new, zone)}{repeats}"
        if context.tainted and not _was_said(context, f"{title} {location}", every_word=True):
            await self._consent(context, "add_event", english("May I add this to the calendar?"), shown)
        uid = f"mynah-{approvals.digest(context.turn.received, context.turn.id, context.call)}"
        await context.pin(str(now))
        event = Create(uid, title, location, new, times.rule_of(schedule, new))
        name, source = await self._calendars.add(await actor_of(context), event, calendar)
        text = tr("Added to {calendar}: {event}", calendar=name, event=shown)
        return Result(f"✅ {escape_markdown(text)}", [source], confirms=True)

    async def move_event(
        self, context: TurnContext, event: str, to: str, end: str = "", on: str = ""
    ) -> Result:
        """Move one calendar event, named by its title. `on` is the day that it has now."""
        if not context.pinned:
            found, zone = await self._find(context, event, on)
            new = times.of_moved(found, to, end, zone, time.time(), context.person.locale)
            done = f"{found.title}: {wording.when(found, zone)} → {wording.when(new, zone)}"
            if found.has_guests or not _is_asked_for(context, found):
                await self._consent(
                    context, "move_event", _question(found, english("May I move this event?")), done
                )
            await self._settle(context, Target(found.connection, found.url, found.occurrence, new))
            return await self._apply(
                context, f"Moved {done}" + " (only this one of its series)" * bool(found.occurrence)
            )
        return await self._apply(context, "It is moved.")

    async def cancel_event(
        self, context: TurnContext, event: str, on: str = "", whole_series: bool = False
    ) -> Result:
        """Delete one calendar event, named by its title. `on` is its day."""
        if not context.pinned:
            found, zone = await self._find(context, event, on)
            done = f"{found.title}: {wording.when(found, zone)}"
            is_series = whole_series and bool(found.occurrence)
            if is_series or found.has_guests or not _is_asked_for(context, found):
                question = (
                    english("May I delete this event's whole series?")
                    if is_series
                    else english("May I delete this event?")
                )
                await self._consent(context, "cancel_event", _question(found, question), done)
            occurrence = found.occurrence if found.occurrence and not is_series else None
            await self._settle(context, Target(found.connection, found.url, occurrence, None))
            extent = (
                " (with its whole series)"
                if is_series
                else " (only this one of its series)" * bool(occurrence)
            )
            return await self._apply(context, f"Deleted {done}{extent}")
        return await self._apply(context, "It is deleted.")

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

    async def _find(self, context: TurnContext, title: str, on: str) -> tuple[Event, str]:
        """Of a series, the next occurrence."""
        zone, now = await Dialogue.of(context).known_zone(), time.time()
        first, end = times.window(on, 0 if on else times.LONGEST_DAYS, zone, now, context.person.locale)
        agenda = await self._calendars.agenda(await actor_of(context), first, end, zone)
        found = _matching([event for event in agenda.events if on or event.end >= now], title, in_title=True)
        distinct = list({event.uid: event for event in reversed(found)}.values())[::-1]
        if len(distinct) != 1:
            raise ToolError(_not_found(len(distinct), is_partial=bool(agenda.problems)))
        if not distinct[0].url:
            raise ToolError("Nothing was changed: that event's calendar can only be read.")
        return distinct[0], zone

    async def _consent(self, context: TurnContext, tool: str, question: str, action: str) -> None:
        approval = Approval(action, question, f"one change ({approvals.digest(action)})", needs=(tool,))
        await approvals.require(self._app.agent.config.approvals, context, tool, approval)
        context.person = await context.chat.sender()

    async def _settle(self, context: TurnContext, target: Target) -> None:
        await context.pin(msgspec.json.encode(target).decode())

    async def _apply(self, context: TurnContext, done: str) -> Result:
        target = msgspec.json.decode(context.pinned or "", type=Target)
        change = partial(self._calendars.change, await actor_of(context))
        return Result(done, [await change(*msgspec.structs.astuple(target))])


def _terms(text: str) -> set[str]:
    return set(words.telling(words.terms(text)))


def _matching(events: Sequence[Event], text: str, in_title: bool = False) -> list[Event]:
    """Those with this very title, or else with all of these words."""
    same = [event for event in events if event.title.casefold() == text.strip().casefold()]
    wanted = _terms(text)
    texts = (event.title if in_title else f"{event.title} {event.location} {event.notes}" for event in events)
    having = [
        event for event, own in zip(events, texts, strict=True) if wanted and wanted <= set(words.terms(own))
    ]
    return same if in_title and same else having


def _was_said(context: TurnContext, text: str, every_word: bool) -> bool:
    said = set(words.terms(trust.own_words(context.request.text))) if context.request else set()
    return _terms(text) <= said if every_word else bool(_terms(text) & said)


def _is_asked_for(context: TurnContext, event: Event) -> bool:
    """After outside text, such as an invitation's notes, only an event that the sender has just named."""
    return not context.tainted or _was_said(context, event.title, every_word=False)


def _question(event: Event, question: str) -> str:
    return english("Its guests may be told. {question}", question=question) if event.has_guests else question


def _not_found(count: int, is_partial: bool) -> str:
    if is_partial and not count:
        return "Nothing was changed: it was not found, but a calendar cannot be read whole just now."
    fault = "Several events have that title" if count else "No event has that title"
    return f"Nothing was changed. {fault}. Look with show_calendar, then give its exact title and day."
