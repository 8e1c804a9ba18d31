"""The operations on mailboxes, the same for commands, tools, watches and the briefing."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from zoneinfo import ZoneInfo

import msgspec

from adapters.mailbox.accounts import Account, Server
from adapters.markdown import escape_markdown
from bot.access import Principal
from bot.errors import UserError
from bot.features.connections.service import Connections, Login, could_not_read
from i18n import tr, tr_noop
from memory.errors import Refusal
from memory.identity.connections import PersonalConnection
from memory.provenance import Source

if TYPE_CHECKING:  # the mail libraries are imported on first use
    from adapters.mailbox.headers import Summary
    from adapters.mailbox.imap import Mailbox, Query
    from adapters.mailbox.sessions import Opener
    from bot.features.mail.composing import Letter
    from bot.features.mail.sessions import Sessions

MAIL = "mail"
NONE = tr_noop("No mailbox is connected here. `/connect mail ADDRESS` adds yours, in our direct chat.")
C = TypeVar("C")
T = TypeVar("T")


class MaybeSent(Refusal):
    pass


@dataclass
class Listing:
    found: list["Summary"] = field(default_factory=list)  # the newest first
    total: int = 0
    problems: list[str] = field(default_factory=list)  # a sentence for each mailbox that is missing
    sources: list[Source] = field(default_factory=list)  # the connections that were read


class Mail:
    def __init__(self, known: Connections) -> None:
        self._known = known

    async def connected(self, actor: Principal) -> list[PersonalConnection]:
        if not (found := await self._known.usable(actor, MAIL)):
            raise UserError(tr(NONE))
        return found

    async def search(self, wanted: Sequence[PersonalConnection], query: "Query") -> Listing:
        """A mailbox that fails is named, and the others are still read."""
        listing = Listing()

        async def add(connection: PersonalConnection) -> None:
            try:
                found, total = await self.with_mailbox(connection, lambda mailbox: mailbox.find(query))
            except Refusal as cause:
                listing.problems.append(could_not_read(connection, cause))
                return
            listing.found += [msgspec.structs.replace(one, connection=connection.id) for one in found]
            listing.total += total
            listing.sources.append(connection.source)

        await asyncio.gather(*map(add, wanted))
        listing.found = sorted(listing.found, key=lambda one: -one.received)[: query.limit]
        return listing

    async def unread(self, actor: Principal, days: int, most: int) -> tuple[str, list[Source]]:
        """As Markdown. Newsletters are only counted."""
        from adapters.mailbox.imap import Query

        start = time.time() - days * 86400
        since = datetime.fromtimestamp(start - 86400, actor.person.zone).date()  # a server's day is its own
        query = Query(unread=True, since=since, folder="INBOX", limit=200)
        listing = await self.search(await self.connected(actor), query)
        recent = [one for one in listing.found if one.received >= start]
        shown = [one for one in recent if not one.bulk][:most]
        lines = [f"- {heading(one)}" for one in shown]
        if others := len(recent) - len(shown):
            lines.append(f"- {tr('Other unread mail, such as newsletters: {count}', count=others)}")
        text = "\n".join(lines) or (tr("No new unread mail.") if not listing.problems else "")
        return "\n\n".join(filter(None, [text, *map(escape_markdown, listing.problems)])), listing.sources

    async def with_mailbox(
        self, connection: PersonalConnection, work: Callable[["Mailbox"], T], unattended: bool = False
    ) -> T:
        from adapters.mailbox import imap

        async with self._known.using(connection, unattended):
            login = await self._known.login(connection)
            return await self.run(imap.opened, connection.settings["imap"], connection.scope, login, work)

    async def run(
        self, opener: "Opener[C]", server: dict[str, Any], scope: int, login: Login, work: Callable[[C], T]
    ) -> T:
        """One session, by IMAP or SMTP."""
        account = Account(msgspec.convert(server, Server), login.user, login.secret, login.is_token)
        return await self._sessions.run(opener, account, scope, work)

    async def send(self, connection: PersonalConnection, letter: "Letter") -> bool:
        """Whether a copy is in the Sent folder. After any refusal but `MaybeSent`, none has left."""
        from adapters.mailbox import smtp

        raw, delivery = await asyncio.to_thread(letter.as_bytes), smtp.Delivery()

        def submit(submission: smtp.Submission) -> None:
            submission.submit(letter.sender, [*letter.to, *letter.cc], raw, delivery)

        try:
            async with self._known.using(connection):
                login = await self._known.login(connection)
                await self.run(smtp.opened, connection.settings["smtp"], connection.scope, login, submit)
        except Refusal:
            if delivery.may_have_left:
                raise MaybeSent(
                    tr("The connection broke while the mail was leaving, so it may have been sent.")
                ) from None
            raise
        try:
            if not connection.settings.get("files_sent"):
                await self.with_mailbox(
                    connection, lambda mailbox: mailbox.file("sent", letter.message_id, raw)
                )
        except Refusal:
            return False
        return True

    @cached_property
    def _sessions(self) -> "Sessions":
        from bot.features.mail.sessions import Sessions

        return Sessions(self._known.network)


def heading(mail: "Summary") -> str:
    """As Markdown."""
    return escape_markdown(
        f"{mail.sender.replace('<', '(').replace('>', ')')}: {mail.subject or tr('No title')}"
    )


def stamp(mail: "Summary", zone: ZoneInfo) -> str:
    return f"{datetime.fromtimestamp(mail.received, zone):%a %Y-%m-%d %H:%M}"
