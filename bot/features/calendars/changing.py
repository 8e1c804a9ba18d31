"""The tools that change events. Each stores what it has settled on, so it can be made again after a crash."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from adapters.markdown import escape_markdown
from agent import approvals, trust
from agent.context import TurnContext
from agent.tools.base import Approval, Result, Tool, ToolError
from bot.app import App
from bot.features.calendars import reminding, titles
from bot.features.calendars.events import Create, Edit, Event, Times
from bot.features.calendars.service import CALENDAR, Calendars, Writable
from bot.features.jobs.service import Dialogue
from bot.gateway.chat import actor_of
from i18n import english, tr
from memory.chats.questions import Question
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.calendars import times, wording

CONNECTED: dict[str, Any] = {"when": lambda context: context.has_connection(CALENDAR)}
LONGEST_TITLE = 300
MOST_OPTIONS = 5
MOST_CANDIDATES = 10


@dataclass
class ChangingTools:
    _app: App
    _calendars: Calendars

    def all(self) -> Sequence[Tool]:
        options: dict[str, Any] = CONNECTED | {"resumable": True, "delegable": False}
        return [Tool(one, "write", **options) for one in (self.add_event, self.move_event, self.cancel_event)]

    async def add_event(
        self,
        context: TurnContext,
        title: str,
        when: str,
        end: str = "",
        location: str = "",
        calendar: str = "",
    ) -> Result:
        """Add a calendar event. when: as in "friday 15:00" or "every monday 9:00 until 3 May"; with no time
        it is all-day. It lasts an hour, or until `end`. Give `calendar` only if the user names one.
        """
        if not 0 < len(title := " ".join(title.split())) <= LONGEST_TITLE or len(location) > LONGEST_TITLE:
            raise ToolError(f"A title and a location may have {LONGEST_TITLE} characters.")
        zone = await Dialogue.of(context).known_zone()
        now = float(context.pinned or time.time())  # so that "in an hour" means the same after a restart
        new, schedule = times.of_new(when, end, zone, now, context.person.locale)
        uid = f"mynah-{approvals.digest(context.turn.received, context.turn.id, context.call)}"
        event = Create(uid, title, location, new, times.rule_of(schedule, new))
        target = await self._calendar(context, calendar)
        parts = [f"{title} ({location})" if location else title, wording.when(new, zone)]
        shown = " · ".join([*parts, *filter(None, [wording.repeating(schedule, new)])])
        typed = " ".join(trust.own_words(one.text) for one in context.history if one.role == "user")
        if context.tainted and not (
            context.request and titles.terms(f"{title} {location}") <= titles.terms(typed)
        ):
            await self._consent(
                context, "add_event", english("May I add this to the calendar?"), f"{target.name}: {shown}"
            )
        await context.pin(str(now))
        await self._calendars.add(await actor_of(context), target, event)
        await context.step(reminding.look_again, self._app, await actor_of(context))
        text = tr("Added to {calendar}: {event}", calendar=target.name, event=shown)
        return Result(f"✅ {escape_markdown(text)}", [target.connection.source], confirms=True)

    async def move_event(
        self, context: TurnContext, event: str, to: str, end: str = "", on: str = ""
    ) -> Result:
        """Move one calendar event, named by its title. `on` is the day that it has now."""
        if context.pinned:
            return await self._apply(context, "It is moved.")
        zone = await Dialogue.of(context).known_zone()
        if isinstance(found := await self._find(context, event, on, zone), Result):
            return found
        new = times.of_moved(found, to, end, zone, time.time(), context.person.locale)
        done = f"{found.title}: {wording.when(found, zone)} → {wording.when(new, zone)}"
        await self._settle(context, "move_event", found, new, english("May I move this event?"), done)
        rest = " The rest of its series stays. To change that too, cancel it with and_later and add it anew."
        return await self._apply(context, f"Moved {done}.{rest * bool(found.occurrence)}")

    async def cancel_event(
        self, context: TurnContext, event: str, on: str = "", and_later: bool = False
    ) -> Result:
        """Delete one calendar event, named by its title. `on` is its day. and_later ends its series there."""
        if context.pinned:
            return await self._apply(context, "It is deleted.")
        zone = await Dialogue.of(context).known_zone()
        if isinstance(found := await self._find(context, event, on, zone), Result):
            return found
        done, onward = f"{found.title}: {wording.when(found, zone)}", and_later and bool(found.occurrence)
        question = english("May I delete this event?")
        if onward:
            question = english("May I delete this event, and all later ones of its series?")
        await self._settle(context, "cancel_event", found, None, question, done, onward)
        rest = (
            "So are all later ones." if onward else "The rest of its series stays." * bool(found.occurrence)
        )
        return await self._apply(context, f"Deleted {done}. {rest}".strip())

    async def _calendar(self, context: TurnContext, name: str) -> Writable:
        """With several and no name, the sender is asked once."""
        actor = await actor_of(context)
        choices = await self._calendars.writable(actor, name)
        if len(choices) == 1 or context.scheduled:
            return choices[0]
        text = tr("Which calendar is for new events, unless you name another?")
        options = list(dict.fromkeys(one.name for one in choices))[:MOST_OPTIONS]
        answer = await context.chat.ask(Question(key=f"{context.call}:calendar", text=text, options=options))
        if answer is None:
            raise ToolError(f"Nothing was added. Give `calendar`: {', '.join(options)}.")
        return await self._calendars.prefer(actor, answer)

    async def _find(self, context: TurnContext, title: str, on: str, zone: str) -> Event | Result:
        """Of a series, the next occurrence. Otherwise a failure that lists the candidates."""
        now = time.time()
        first, end = times.window(on, 0 if on else times.LONGEST_DAYS, zone, now, context.person.locale)
        agenda = await self._calendars.agenda(await actor_of(context), first, end, zone)
        events = [event for event in agenda.events if on or event.end >= now]
        found = _first_of_each(titles.called(events, title))
        if len(found) == 1 and found[0].url:
            return found[0]
        if len(found) == 1:
            raise ToolError("Nothing was changed: that event's calendar can only be read.")
        fault = "Several events have that title" if found else "No event has that title. There is"
        lines = [f"{one.title}, {wording.when(one, zone)}" for one in found or _first_of_each(events)]
        text = "\n".join([f"Nothing was changed. {fault}:", *lines[:MOST_CANDIDATES], *agenda.problems])
        return Result(text, agenda.sources, failed=True, untrusted=True)

    async def _settle(
        self,
        context: TurnContext,
        tool: str,
        event: Event,
        new: Times | None,
        question: str,
        action: str,
        onward: bool = False,
    ) -> None:
        """After outside text, such as an invitation's notes, only an event that the sender has just named."""
        said = trust.own_words(context.request.text) if context.request else ""
        is_named = titles.is_named_in(said, event)
        if event.has_guests:
            question = english("Its guests may be told. {question}", question=question)
        if onward or event.has_guests or (context.tainted and not is_named):
            await self._consent(context, tool, question, action)
        edit = Edit(event.connection, event.url, event.occurrence, new, onward)
        await context.pin(msgspec.json.encode(edit).decode())

    async def _consent(self, context: TurnContext, tool: str, question: str, action: str) -> None:
        approval = Approval(
            action, question, f"one change ({approvals.digest(question, action)})", needs=(tool,)
        )
        await approvals.require(self._app.agent.config.approvals, context, tool, approval)
        context.person = await context.chat.sender()

    async def _apply(self, context: TurnContext, done: str) -> Result:
        actor = await actor_of(context)
        source = await self._calendars.change(actor, msgspec.json.decode(context.pinned or "", type=Edit))
        await context.step(reminding.look_again, self._app, actor)
        return Result(done, [source], untrusted=True)


def _first_of_each(events: Sequence[Event]) -> list[Event]:
    return sorted({event.uid: event for event in reversed(events)}.values(), key=lambda event: event.start)
