"""The operations on mailboxes, the same for commands, tools, watches and the briefing."""

import asyncio
import socket
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from zoneinfo import ZoneInfo

import msgspec

from adapters.markdown import escape_markdown
from bot.access import Principal
from bot.errors import UserError
from bot.features.connections.service import Connections, Login, could_not_read
from bot.features.mail.presets import Server
from i18n import tr, tr_noop
from memory.errors import Refusal
from memory.identity.connections import PersonalConnection
from memory.provenance import Source

if TYPE_CHECKING:  # the mail libraries are imported on first use
    from bot.features.mail.composing import Letter
    from bot.features.mail.headers import Summary
    from bot.features.mail.imap import Mailbox, Query
    from bot.features.mail.sessions import Sessions
    from bot.features.mail.smtp import Submission

MAIL = "mail"
NONE = tr_noop("No mailbox is connected here. `/connect mail ADDRESS` adds yours, in our direct chat.")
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
        from bot.features.mail.imap import Query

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
        async with self._known.using(connection, unattended):
            login = await self._known.login(connection)
            return await self.imap(connection.scope, connection.settings, login, work)

    async def imap(
        self, scope: int, settings: dict[str, Any], login: Login, work: Callable[["Mailbox"], T]
    ) -> T:
        server = msgspec.convert(settings["imap"], Server)

        def session(ready: socket.socket, tls: ssl.SSLContext) -> T:
            from bot.features.mail import imap

            with imap.opened(server, login, ready, tls) as mailbox:
                return work(mailbox)

        return await self._sessions.run(server, scope, session)

    async def smtp(
        self, scope: int, settings: dict[str, Any], login: Login, work: Callable[["Submission"], T]
    ) -> T:
        server = msgspec.convert(settings["smtp"], Server)

        def session(ready: socket.socket, tls: ssl.SSLContext) -> T:
            from bot.features.mail import smtp

            with smtp.opened(server, login, ready, tls) as submission:
                return work(submission)

        return await self._sessions.run(server, scope, session)

    async def send(self, connection: PersonalConnection, letter: "Letter") -> bool:
        """Whether a copy is in the Sent folder. After any refusal but `MaybeSent`, none has left."""
        raw = await asyncio.to_thread(letter.as_bytes)
        answers: list[int | None] = []

        def submit(submission: "Submission") -> None:
            submission.address(letter.sender, [*letter.to, *letter.cc])
            answers.append(None)
            answers.append(submission.data(raw)[0])

        try:
            async with self._known.using(connection):
                await self.smtp(
                    connection.scope, connection.settings, await self._known.login(connection), submit
                )
        except Refusal:
            if answers == [None]:
                raise MaybeSent(
                    tr("The connection broke while the mail was leaving, so it may have been sent.")
                ) from None
            if not answers:
                raise
        if answers[-1] != 250:
            host = connection.settings["smtp"]["host"]
            raise Refusal(tr("{host} refuses the mail (SMTP {status}).", host=host, status=answers[-1]))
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
