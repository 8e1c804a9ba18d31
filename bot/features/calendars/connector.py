"""`/connect calendar`."""

import hashlib
import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from yarl import URL

from adapters.markdown import escape_markdown
from bot.commands import first_word
from bot.errors import UserError
from bot.features.connections import service as connections
from bot.features.connections.service import Connections, Connector, Draft, LoginRefused
from i18n import tr, tr_noop
from i18n.formats import all_of
from memory.errors import Refusal

if TYPE_CHECKING:
    from bot.features.calendars.sources import Sources

CALENDAR = "calendar"
GOOGLE = "https://apidata.googleusercontent.com/caldav/v2/{address}/user"
SERVERS = {
    "icloud.com me.com mac.com": "https://caldav.icloud.com/",
    "fastmail.com fastmail.fm": "https://caldav.fastmail.com/",
    "yahoo.com": "https://caldav.calendar.yahoo.com/",
    "mailbox.org": "https://dav.mailbox.org/",
    "posteo.de posteo.net": "https://posteo.de:8443/",
    "qq.com foxmail.com": "https://dav.qq.com/",
    "gmail.com googlemail.com": GOOGLE,
}
ADDRESS = re.compile(r"(?:https?|webcals?)://", re.I)
HOW = tr_noop(
    "Send `/connect calendar FEED` with the calendar's secret address in iCal format, which Google and "
    "Outlook show in its settings. To change events too, send `/connect calendar SERVER USER` with a "
    "CalDAV address."
)
NEXT = tr_noop(
    "/calendar shows your week, `/calendar remind 15m` reminds you before events, "
    "and `/calendar busy on` lets members ask when you are free."
)


class CalendarConnector(Connector):
    kind = CALENDAR
    aliases = ("caldav", "ics", "ical", "kalender", "calendario", "calendário", "agenda", "日历", "календарь")
    cue = r"[ck]alend|agenda|календар|日历|日程|カレンダー"
    note = "No calendar is connected here. A member adds theirs with /connect calendar in a direct chat."

    def __init__(self, known: Connections, sources: Callable[[], "Sources"]) -> None:
        self._known = known
        self._sources = sources

    def usage(self) -> str:
        return tr(
            "`/connect calendar ann@icloud.com`, `/connect calendar SERVER USER` for CalDAV, "
            "or `/connect calendar FEED` to read an .ics address"
        )

    def claims(self, word: str) -> bool:
        return bool(ADDRESS.match(word))

    def parse(self, words: str) -> Draft:
        first, rest = first_word(words)
        if ADDRESS.match(first):
            url = _url(first)
            user, secret = first_word(rest)
            if not user:
                return Draft(name=url.host or "", secret=str(url))
            settings = {"url": str(url.with_user(None)), "user": user}
            if secret == "via=google":
                return Draft(name=user, settings=settings | {"oauth": "google"})
            return Draft(name=f"{user} ({url.host})", settings=settings, secret=secret)
        domain = first.partition("@")[2].lower()
        server = next((server for domains, server in SERVERS.items() if domain in domains.split()), "")
        if (server is GOOGLE or rest == "via=google") and domain and "google" in self._known.oauth.clients:
            settings = {"url": GOOGLE.format(address=first), "user": first, "oauth": "google"}
            return Draft(name=first, settings=settings, secret=rest if rest != "via=google" else "")
        if server in ("", GOOGLE):
            raise UserError(tr(HOW))
        return Draft(name=first, settings={"url": server, "user": first}, secret=rest)

    async def ask(self, draft: Draft) -> str:
        if "oauth" in draft.settings:
            return self._known.oauth.start(draft, CALENDAR)
        if "url" not in draft.settings:
            return tr("Send the feed's address as your next message.")
        return f"{tr(connections.ASK_PASSWORD)} {tr(connections.APP_PASSWORD)}"

    async def verify(self, draft: Draft) -> str:
        from bot.features.calendars.caldav import CalDav

        if "url" not in draft.settings:
            return await self._verify_feed(draft)
        login = connections.SiteLogin(await self._known.first_login(draft), URL(draft.settings["url"]))
        server = CalDav(self._known.network, login)
        home = await server.discover(login.address)
        draft.settings["home"] = str(home)
        names = all_of(escape_markdown(one.name or draft.name) for one in await server.calendars(home))
        return f"{tr('It has {calendars}.', calendars=names)} {tr(NEXT)}"

    async def _verify_feed(self, draft: Draft) -> str:
        from bot.features.calendars.events import Expand

        url = _url(draft.secret)
        draft.secret, now = str(url), time.time()
        try:
            found = await self._sources().feed(
                draft.secret, Expand([], now, now + 30 * 86400, "UTC", ""), draft.owner
            )
        except LoginRefused as refusal:
            raise Refusal(
                f"{refusal} {tr('If it is a CalDAV server, add your user name after the address.')}"
            ) from None
        if draft.name == url.host:  # two feeds may have one name
            draft.name = f"{found.name or url.host} ({hashlib.sha256(draft.secret.encode()).hexdigest()[:3]})"
        count = tr("Events in the next 30 days: {count}. A feed can only be read.", count=len(found.events))
        return f"{count} {tr(NEXT)}"


def _url(text: str) -> URL:
    try:
        url = URL(re.sub(r"(?i)^webcals?:", "https:", text))
    except ValueError:
        url = URL()
    if not (ADDRESS.match(text) and url.host):
        raise UserError(tr(HOW))
    return url
