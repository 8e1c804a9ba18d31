"""The part of CalDAV (RFC 4791) that Mynah needs, under the private-address guard."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from msgspec import Struct
from yarl import URL

from bot.features.connections.service import (
    LoginRefused,
    Network,
    Response,
    SiteLogin,
    Unreachable,
    bad_status,
)
from i18n import tr
from memory.errors import Refusal

NAMES = {"d": "DAV:", "c": "urn:ietf:params:xml:ns:caldav"}
XMLNS = " ".join(f'xmlns:{short}="{name}"' for short, name in NAMES.items())
XML = {"Content-Type": "application/xml; charset=utf-8"}
ABOUT = (
    "<d:resourcetype/><d:displayname/><d:current-user-privilege-set/><c:supported-calendar-component-set/>"
    "<d:current-user-principal/><c:calendar-home-set/>"
)
MOST_CALENDARS = 30


class Calendar(Struct, frozen=True):
    url: str
    name: str
    writable: bool


class Conflict(Refusal):
    """Somebody else changed the event meanwhile."""


@dataclass
class CalDav:
    _network: Network
    _login: SiteLogin

    async def discover(self, url: URL) -> URL:
        """The collection that holds the calendars, or the one calendar that `url` is."""
        for start in (url, url.origin() / ".well-known" / "caldav"):
            for place, found in await self._about(start, depth=0):
                if _is_calendar(found):
                    return place
                principal = _link(place, found, "d:current-user-principal")
                for there, about in await self._about(principal, depth=0) if principal else [(place, found)]:
                    if home := _link(there, about, "c:calendar-home-set"):
                        return home
        raise Refusal(tr("I found no CalDAV calendars at that address of {host}.", host=url.host))

    async def calendars(self, home: URL) -> list[Calendar]:
        found = [
            Calendar(str(url), about.findtext(".//d:displayname", "", NAMES).strip(), _is_writable(about))
            for url, about in await self._about(home, depth=1)
            if _is_calendar(about)
        ]
        if not 0 < len(found) <= MOST_CALENDARS:
            raise Refusal(
                tr(
                    "That account has {count} calendars, and I take 1 to {most}.",
                    count=len(found),
                    most=MOST_CALENDARS,
                )
            )
        return found

    async def search(self, calendar: Calendar, start: float, end: float) -> dict[str, bytes]:
        """By URL. A day is added at each end, since a server may put dates in another zone."""
        first, last = (
            f"{datetime.fromtimestamp(at, UTC):%Y%m%dT%H%M%SZ}" for at in (start - 86400, end + 86400)
        )
        query = (
            f"<c:calendar-query {XMLNS}><d:prop><d:getetag/><c:calendar-data/></d:prop><c:filter>"
            '<c:comp-filter name="VCALENDAR"><c:comp-filter name="VEVENT">'
            f'<c:time-range start="{first}" end="{last}"/></c:comp-filter></c:comp-filter></c:filter>'
            "</c:calendar-query>"
        )
        response = await self._send("REPORT", calendar.url, XML | {"Depth": "1"}, query.encode())
        if response.status != 207:
            raise Unreachable(bad_status(response.url, response.status))
        found = {str(url): one.findtext(".//c:calendar-data", "", NAMES) for url, one in _responses(response)}
        return {url: text.encode() for url, text in found.items() if text.strip()}

    async def get(self, url: str) -> Response | None:
        response = await self._send("GET", url)
        return None if response.status in (404, 410) else _checked(response)

    async def put(self, url: str, document: bytes, etag: str = "") -> None:
        """An empty document deletes."""
        headers = {"If-Match": etag} if etag and not etag.startswith("W/") else {}
        if document:
            _checked(
                await self._send(
                    "PUT", url, headers | {"Content-Type": "text/calendar; charset=utf-8"}, document
                )
            )
        elif (response := await self._send("DELETE", url, headers)).status != 404:
            _checked(response)

    async def _about(self, url: URL, depth: int) -> list[tuple[URL, Element]]:
        body = f"<d:propfind {XMLNS}><d:prop>{ABOUT}</d:prop></d:propfind>".encode()
        response = await self._send("PROPFIND", str(url), XML | {"Depth": str(depth)}, body)
        return list(_responses(response)) if response.status == 207 else []

    async def _send(
        self, method: str, url: str, headers: Mapping[str, str] = {}, body: bytes | None = None
    ) -> Response:
        response = await self._network.request(method, URL(url, encoded=True), self._login, headers, body)
        if response.status == 401:
            raise LoginRefused(
                tr("{host} does not accept that user name and password.", host=response.url.host)
            )
        return response


def _checked(response: Response) -> Response:
    if response.status == 412:
        raise Conflict(tr("Somebody has just changed that event. Look at it, and try again."))
    if response.status == 403:
        raise Refusal(tr("That calendar cannot be changed with this account."))
    if response.status >= 300:
        raise Refusal(bad_status(response.url, response.status))
    return response


def _responses(response: Response) -> Iterator[tuple[URL, Element]]:
    try:
        for one in ElementTree.fromstring(response.body).iterfind("d:response", NAMES):
            yield _joined(response.url, one.findtext("d:href", "", NAMES)), one
    except (ElementTree.ParseError, ValueError):
        raise Unreachable(tr("{host} gave an answer that I cannot read.", host=response.url.host)) from None


def _joined(base: URL, href: str) -> URL:
    return base.join(URL(href.strip().replace(" ", "%20"), encoded=href.isascii()))


def _link(base: URL, about: Element, name: str) -> URL | None:
    href = about.findtext(f".//{name}/d:href", "", NAMES)
    return _joined(base, href) if href else None


def _is_calendar(about: Element) -> bool:
    """Lists of tasks are calendars too, but hold no events."""
    holds = {one.get("name") for one in about.iterfind(".//c:supported-calendar-component-set/c:comp", NAMES)}
    return about.find(".//d:resourcetype/c:calendar", NAMES) is not None and (not holds or "VEVENT" in holds)


def _is_writable(about: Element) -> bool:
    given = {one.tag.removeprefix("{DAV:}") for one in about.iterfind(".//d:privilege/*", NAMES)}
    return not given or bool(given & {"all", "write", "write-content", "bind"})
