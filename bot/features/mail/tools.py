"""The tools for reading mail. All that they return is text from outside."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from agent import file_records, workspace
from agent.approvals import digest
from agent.context import TurnContext
from agent.shares import downloads
from agent.tools.base import Result, Tool, ToolError
from agent.web.fetch import Download
from agent.web.reader import DocumentReader
from bot.app import App
from bot.features.connections.service import whose
from bot.features.mail import watching
from bot.features.mail.service import MAIL, Mail, stamp
from bot.gateway.chat import actor_of
from memory.identity.connections import PersonalConnection

CONNECTED: dict[str, Any] = {"when": lambda context: context.has_connection(MAIL)}
MAIL_BYTES = 35 << 20
READ_SECONDS = 60
MOST_ATTACHMENTS = 30


async def locate(mail: Mail, context: TurnContext, id: str) -> tuple[PersonalConnection, str, int]:
    """The connection, the folder and the UID."""
    match = re.fullmatch(r"(\d{1,18}):(.+):(\d{1,10})", id.strip("[] "))
    usable = await mail.connected(await actor_of(context))
    if not (match and (connection := next((one for one in usable if one.id == int(match[1])), None))):
        raise ToolError("Give a mail's id as search_mail shows it, such as 1:INBOX:42.")
    return connection, match[2], int(match[3])


@dataclass
class ReadingTools:
    _app: App
    _mail: Mail
    reader: DocumentReader = field(default_factory=DocumentReader)

    def all(self) -> Sequence[Tool]:
        return (
            Tool(self.search_mail, "read", untrusted=True, **CONNECTED),
            Tool(self.read_mail, "read", untrusted=True, **CONNECTED),
            Tool(self.save_mail_attachments, "write", rare=True, untrusted=True, **CONNECTED),
            Tool(self.watch_mail, "write", rare=True, delegable=False, **CONNECTED),
        )

    async def search_mail(
        self,
        context: TurnContext,
        words: str = "",
        sender: str = "",
        days: int = 0,
        unread: bool = False,
        folder: str = "",
    ) -> Result:
        """List the newest e-mails with all the words, in the inbox and archive or in a folder ("sent")."""
        from adapters.mailbox.imap import Query

        zone = context.person.zone
        since = datetime.now(zone).date() - timedelta(min(days, 36_500)) if days > 0 else None
        query = Query(words=words, sender=sender, since=since, unread=unread, folder=folder)
        listing = await self._mail.search(await self._mail.connected(await actor_of(context)), query)
        lines = [
            f"[{one.id}] {stamp(one, zone)}{' unread' * one.unread} · {one.sender}"
            f"{f' to {one.to}' * bool(folder)} · {one.subject}"
            for one in listing.found
        ]
        if listing.total > len(lines):
            lines.append(
                f"These are the newest {len(lines)} of {listing.total}. Narrow the search for older ones."
            )
        lines = lines or ["No mail matches."] * bool(listing.sources)
        return Result(
            "\n".join([await whose(context, MAIL), *lines, *listing.problems]),
            listing.sources,
            failed=not listing.sources,
        )

    async def read_mail(self, context: TurnContext, id: str) -> Result:
        """Read an e-mail, with the text of its attachments. It stays unread."""
        connection, folder, uid = await locate(self._mail, context, id)
        scope = context.audience.scope
        async with downloads.memory_for(scope, MAIL_BYTES):
            raw = await self._mail.with_mailbox(connection, lambda mailbox: mailbox.whole(folder, uid))
            text = await self.reader.text(Download("", "message/rfc822", None, raw), READ_SECONDS, scope)
        return Result(text, [connection.source])

    async def save_mail_attachments(self, context: TurnContext, id: str) -> Result:
        """Save an e-mail's attached files in the workspace, to send them or work on them."""
        connection, folder, uid = await locate(self._mail, context, id)
        paths = []
        async with downloads.memory_for(context.audience.scope, MAIL_BYTES):
            raw = await self._mail.with_mailbox(connection, lambda mailbox: mailbox.whole(folder, uid))
            found = await asyncio.to_thread(_attachments, raw)
            for place, (name, content) in enumerate(found[:MOST_ATTACHMENTS], 1):
                name = f"mail-{digest(id)[:6]}-{place}/{name}"
                paths.append(await file_records.save_result(context, name, content, [connection.source]))
        more = [f"{len(found) - len(paths)} more are left out."] if found[MOST_ATTACHMENTS:] else []
        return Result("\n".join([*paths, *more]) or "It has no attached files.", [connection.source])

    async def watch_mail(self, context: TurnContext, words: str) -> Result:
        """Tell this chat whenever an e-mail comes whose sender or subject has these words. Commas separate
        alternatives. For somebody's mail, find their address or domain with search_mail first.
        """
        if context.scheduled:
            raise ToolError("A scheduled run cannot add jobs.")
        actor = await actor_of(context)
        await self._mail.connected(actor)
        told = await context.step(watching.add, self._app, actor, context.turn.address, words, False)
        return Result(told, confirms=True)


def _attachments(raw: bytes) -> list[tuple[str, bytes]]:
    import email.policy

    found = []
    for part in email.message_from_bytes(raw, policy=email.policy.default).walk():
        if (name := part.get_filename()) and isinstance(content := part.get_payload(decode=True), bytes):
            found.append((workspace.safe_name(name), content))
    return found
