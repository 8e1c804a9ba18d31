"""The operations on calendars, the same for commands, tools, reminders and the briefing."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.access import Principal
from bot.errors import UserError
from bot.features.calendars.connector import CALENDAR
from bot.features.calendars.events import Create, Edit, Event
from bot.features.connections.service import Connections, could_not_read
from i18n import tr, tr_noop
from memory.errors import Refusal
from memory.identity import connections
from memory.identity.connections import PersonalConnection
from memory.lazy import lazy_imports
from memory.provenance import Source
from memory.store import Store

with lazy_imports():
    from bot.features.calendars import wording
    from bot.features.calendars.times import midnight

if TYPE_CHECKING:
    from bot.features.calendars.sources import Sources

__all__ = ["CALENDAR", "Agenda", "Calendars", "wording"]
MOST_SHOWN = 150
NONE = tr_noop("No calendar is connected here. `/connect calendar` adds yours, in our direct chat.")


@dataclass
class Agenda:
    events: list[Event] = field(default_factory=list)  # by their start
    problems: list[str] = field(default_factory=list)  # a sentence for each calendar that is not all there
    sources: list[Source] = field(default_factory=list)  # the connections that were read

    @property
    def is_whole(self) -> bool:
        return bool(self.sources) and not self.problems

    def text(self, first: date, end: date, zone: str, in_detail: bool = False) -> str:
        shown = wording.by_day(self.events[:MOST_SHOWN], first, zone, in_detail)
        more = (
            [tr("and {count} more", count=len(self.events) - MOST_SHOWN)] if self.events[MOST_SHOWN:] else []
        )
        shown = shown or (wording.nothing(first, end) if self.is_whole else "")
        return "\n\n".join(filter(None, [shown, *more, *map(escape_markdown, self.problems)]))


@dataclass(frozen=True)
class Writable:
    connection: PersonalConnection
    url: str
    name: str


class Calendars:
    def __init__(self, known: Connections, store: Store) -> None:
        self._store = store
        self._known = known

    @cached_property
    def sources(self) -> "Sources":
        from bot.features.calendars.sources import Sources

        return Sources(self._known)

    async def close(self) -> None:
        if "sources" in vars(self):
            await self.sources.close()

    async def connected(self, actor: Principal) -> list[PersonalConnection]:
        if not (found := await self._known.usable(actor, CALENDAR)):
            raise UserError(tr(NONE))
        return found

    async def agenda(self, actor: Principal, first: date, end: date, zone: str) -> Agenda:
        return await self.read(await self.connected(actor), midnight(first, zone), midnight(end, zone), zone)

    async def read(
        self,
        wanted: Sequence[PersonalConnection],
        start: float,
        end: float,
        zone: str,
        unattended: bool = False,
    ) -> Agenda:
        """A calendar that fails is named, and the others are still read."""
        agenda = Agenda()

        async def add(connection: PersonalConnection) -> None:
            try:
                async with self._known.using(connection, unattended):
                    found = await self.sources.events(connection, start, end, zone)
            except Refusal as cause:
                agenda.problems.append(could_not_read(connection, cause))
                return
            agenda.events += found.events
            agenda.sources.append(connection.source)
            if found.unreadable:
                count = found.unreadable
                agenda.problems.append(
                    tr("Unreadable events in {name}: {count}.", name=connection.name, count=count)
                )

        await asyncio.gather(*map(add, wanted))
        # A shared calendar can come through two connections. The copy that can be changed is kept.
        distinct = {
            (one.uid, one.start, one.title): one for one in sorted(agenda.events, key=lambda e: e.url)
        }
        agenda.events = sorted(distinct.values(), key=lambda one: (one.start, not one.all_day, one.title))
        return agenda

    async def writable(self, actor: Principal, name: str = "") -> list[Writable]:
        """The first of that name. With none, the preferred one, or else all."""
        choices = []
        for connection in (one for one in await self.connected(actor) if "url" in one.settings):
            async with self._known.using(connection):
                found = await self.sources.writable(connection)
            choices += [Writable(connection, one.url, one.name or connection.name) for one in found]
        if not choices:
            raise Refusal(tr("The calendars here can only be read. To change events, connect one by CalDAV."))
        if not (wanted := name.casefold().strip()):
            return [one for one in choices if one.url == one.connection.settings.get("preferred")][
                :1
            ] or choices
        named = [one for one in choices if wanted == one.name.casefold()]
        named += [one for one in choices if wanted in f"{one.name} {one.connection.name}".casefold()]
        if not named:
            names = ", ".join(one.name for one in choices)
            raise Refusal(tr("No calendar has that name. There are: {names}.", names=names))
        return named[:1]

    async def prefer(self, actor: Principal, name: str) -> Writable:
        """Make it the one for new events, if it is the actor's own."""
        chosen, *_ = await self.writable(actor, name)

        def store(db: Connection) -> None:
            for own in connections.owned_by(db, actor.person.scopes):
                preferred = chosen.url if own.id == chosen.connection.id else ""
                if own.kind == CALENDAR and chosen.connection.scope in actor.person.scopes:
                    connections.change(db, own.id, settings=own.settings | {"preferred": preferred})

        await self._store.write(store)
        return chosen

    async def add(self, actor: Principal, calendar: Writable, event: Create) -> None:
        async with self._known.using(connection := await self._current(actor, calendar.connection.id)):
            await self.sources.create(connection, calendar.url, event)

    async def change(self, actor: Principal, edit: Edit) -> Source:
        async with self._known.using(connection := await self._current(actor, edit.connection)):
            await self.sources.change(connection, edit)
        return connection.source

    async def _current(self, actor: Principal, number: int) -> PersonalConnection:
        """A question may have taken long."""
        if not (found := next((one for one in await self.connected(actor) if one.id == number), None)):
            raise UserError(tr(NONE))
        return found


def show_busy(db: Connection, actor: Principal, allowed: bool, number: str = "") -> str:
    """For all of the actor's calendars, or the one with that number."""
    own = [one for one in connections.owned_by(db, actor.person.scopes) if one.kind == CALENDAR]
    if not (own := [one for one in own if number.lstrip("#") in ("", str(one.id))]):
        raise UserError(tr(NONE))
    for connection in own:
        connections.change(db, connection.id, shows_busy=allowed)
    if not allowed:
        return tr("Nobody else can see when you are busy by {names}.", names=_names(own))
    return tr(
        "Members can now ask when you are free by {names}, also in groups. They never see what an event is.",
        names=_names(own),
    )


def _names(own: Sequence[PersonalConnection]) -> str:
    return escape_markdown(", ".join(one.name for one in own))
