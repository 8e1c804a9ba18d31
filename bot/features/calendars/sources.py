"""Reads and changes the events of one connection."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TypeVar

import msgspec
from yarl import URL

from agent.parsers import ParserPool
from agent.processes import Hung
from agent.shares import downloads
from bot.features.calendars.caldav import CalDav, Calendar
from bot.features.calendars.events import Change, Create, Edit, Expand, Expanded
from bot.features.connections.service import Connections, LoginRefused, SiteLogin, Unreachable, bad_status
from i18n import tr
from memory.errors import Refusal
from memory.identity.connections import PersonalConnection
from memory.schema import batches

PARSE_SECONDS = 30
MOST_BYTES = 30 << 20
AT_ONCE = 4  # calendars of one account
T = TypeVar("T")


def is_feed(connection: PersonalConnection) -> bool:
    return "url" not in connection.settings  # a feed's address is its secret


class Sources:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._parsers = ParserPool("The calendar reader", Path(__file__).with_name("ical.py"))

    async def close(self) -> None:
        await self._parsers.close()

    async def events(self, connection: PersonalConnection, start: float, end: float, zone: str) -> Expanded:
        window = Expand([], start, end, zone, connection.settings.get("user", ""))
        if is_feed(connection):
            found = await self.feed(self._connections.secret(connection), window, connection.scope)
            places = [(connection.name, "")]
        else:
            places = []
            async for calendar, documents in self._search(connection, start, end):
                window.documents += documents.values()
                places += [(calendar.name or connection.name, url * calendar.writable) for url in documents]
                if sum(map(len, window.documents)) > MOST_BYTES:
                    raise Refusal(
                        tr("{host} sent more than {size} MB.", host=connection.name, size=MOST_BYTES >> 20)
                    )
            found = await self._ask(window, Expanded, connection.scope) if places else Expanded([], 0)
        for event in found.events:
            event.connection, (event.calendar, event.url) = connection.id, places[event.document]
        return found

    async def feed(self, address: str, window: Expand, scope: int) -> Expanded:
        async with downloads.memory_for(scope, MOST_BYTES):
            response = await self._connections.network.request("GET", URL(address))
            if response.status in (401, 403, 404, 410):
                raise LoginRefused(bad_status(response.url, response.status))
            if b"BEGIN:VCALENDAR" not in response.body[:1000].replace(b"\0", b"").upper():
                raise Unreachable(
                    tr(
                        "{host} sent no calendar. A feed's address usually ends in .ics.",
                        host=response.url.host,
                    )
                )
            window.documents = [response.body]
            return await self._ask(window, Expanded, scope)

    async def writable(self, connection: PersonalConnection) -> list[Calendar]:
        server = await self._server(connection)
        found = await server.calendars(URL(connection.settings["home"], encoded=True))
        return [calendar for calendar in found if calendar.writable]

    async def create(self, connection: PersonalConnection, calendar: str, event: Create) -> None:
        """Its UID names its resource, so a repeat makes no second event."""
        document = await self._ask(event, bytes, connection.scope)
        await (await self._server(connection)).put(f"{calendar.rstrip('/')}/{event.uid}.ics", document)

    async def change(self, connection: PersonalConnection, edit: Edit) -> None:
        server = await self._server(connection)
        if old := await server.get(edit.url):
            await server.put(
                edit.url, await self._ask(Change(old.body, edit), bytes, connection.scope), old.etag
            )
        elif edit.times:
            raise Refusal(tr("That event is no longer in the calendar."))

    async def _search(
        self, connection: PersonalConnection, start: float, end: float
    ) -> AsyncIterator[tuple[Calendar, dict[str, bytes]]]:
        server = await self._server(connection)
        for some in batches(await server.calendars(URL(connection.settings["home"], encoded=True)), AT_ONCE):
            answers = await asyncio.gather(*(server.search(calendar, start, end) for calendar in some))
            for pair in zip(some, answers, strict=True):
                yield pair

    async def _server(self, connection: PersonalConnection) -> CalDav:
        login = SiteLogin(await self._connections.login(connection), URL(connection.settings["url"]))
        return CalDav(self._connections.network, login)

    async def _ask(self, request: Expand | Create | Change, shape: type[T], scope: int) -> T:
        try:
            answer = await self._parsers.ask(msgspec.msgpack.encode(request), PARSE_SECONDS, scope)
            return msgspec.msgpack.decode(answer, type=shape)
        except (TimeoutError, MemoryError, Hung, EOFError, ConnectionError, msgspec.DecodeError):
            raise Unreachable(tr("That calendar is damaged, or too complex to read.")) from None
