"""The tools that write mail. Nothing leaves before its sender has seen all of it."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from adapters.mailbox.accounts import FILE_BYTES
from adapters.markdown import escape_markdown
from agent import approvals, file_records
from agent.context import TurnContext
from agent.shares import downloads
from agent.tools.base import Approval, Result, Tool, ToolError
from bot.app import App
from bot.features.mail.service import Mail, MaybeSent
from bot.features.mail.tools import CONNECTED, locate
from bot.gateway.chat import actor_of
from i18n import english, tr
from memory.errors import Refusal
from memory.identity.connections import PersonalConnection

if TYPE_CHECKING:
    from bot.features.mail.composing import Letter

MOST_FILES = 10
UNKNOWN = "Mynah restarted while this mail was leaving, so it may have been sent. Say so; do not resend it."


@dataclass
class WritingTools:
    _app: App
    _mail: Mail

    def all(self) -> Sequence[Tool]:
        return [Tool(self.write_mail, "send", resumable=True, delegable=False, **CONNECTED)]

    async def write_mail(
        self,
        context: TurnContext,
        text: str,
        to: str = "",
        subject: str = "",
        cc: str = "",
        reply_to: str = "",
        files: list[str] | None = None,
        sender: str = "",
        draft: bool = False,
    ) -> Result:
        """Send an e-mail, which the user is shown and asked about first, or only save it as a draft.
        reply_to: a mail's id, which gives to and subject. files: workspace paths.
        """
        connection, letter = await self._letter(context, text, to, subject, cc, reply_to, files or [], sender)
        if draft:
            raw = await asyncio.to_thread(letter.as_bytes)
            await self._mail.with_mailbox(connection, lambda box: box.file("drafts", letter.message_id, raw))
            return Result(f"Saved in the drafts of {connection.name}. Nothing was sent.")
        if not letter.to:
            raise ToolError("Nothing was sent: give `to`, or `reply_to`.")
        sent = f"✅ {tr('The mail to {addresses} is sent.', addresses=escape_markdown(', '.join(letter.to)))}"
        if context.pinned:
            if await self._mail.with_mailbox(connection, lambda box: box.holds("sent", letter.message_id)):
                return Result(sent, confirms=True)
            raise ToolError(UNKNOWN)
        await self._get_consent(context, letter)
        connection = await self._own(context, connection.name)  # the question may have taken long
        await context.pin("leaving")
        try:
            async with downloads.memory_for(context.audience.scope, 2 * FILE_BYTES * bool(letter.files) or 1):
                is_filed = await self._mail.send(connection, letter)
        except MaybeSent:
            raise
        except Refusal as cause:
            raise ToolError(f"Nothing was sent. {cause}") from None
        return Result(
            sent if is_filed else f"{sent} {tr('I could put no copy in the Sent folder.')}", confirms=True
        )

    async def _letter(
        self,
        context: TurnContext,
        text: str,
        to: str,
        subject: str,
        cc: str,
        reply_to: str,
        files: list[str],
        sender: str,
    ) -> tuple[PersonalConnection, "Letter"]:
        from bot.features.mail.composing import Letter, addresses

        thread = ""
        if reply_to:
            origin, folder, uid = await locate(self._mail, context, reply_to)
            original = await self._mail.with_mailbox(origin, lambda mailbox: mailbox.summary(folder, uid))
            sender, thread = sender or origin.name, original.thread
            is_own = origin.name == _last_address(original.sender).lower()
            to = to or _last_address(original.to if is_own else original.reply_to or original.sender)
            subject = subject or f"Re: {re.sub(r'(?i)^((re|aw|回复)[:：] *)+', '', original.subject)}"
        connection = await self._own(context, sender)
        if len(files) > MOST_FILES:
            raise ToolError(f"A mail may have {MOST_FILES} files.")
        copies = [await asyncio.to_thread(file_records.snapshot, context, path, FILE_BYTES) for path in files]
        if sum(copy.stat().st_size for copy in copies) > FILE_BYTES:
            raise ToolError(f"A mail's files may have {FILE_BYTES >> 20} MB together.")
        return connection, Letter(
            sender=connection.name,
            sender_name=context.person.name.replace("=?", ""),
            to=addresses(to),
            cc=addresses(cc),
            subject=" ".join(subject.split()),
            text=text,
            files=copies,
            thread=thread,
            key=approvals.digest(context.turn.received, context.turn.id, context.call),
        )

    async def _own(self, context: TurnContext, address: str) -> PersonalConnection:
        """A lent mailbox is read by the room, but nobody else writes in its owner's name."""
        context.person = await context.chat.sender()
        usable = await self._mail.connected(await actor_of(context))
        own = [one for one in usable if one.scope in context.person.scopes]
        wanted = _last_address(address).lower().strip()
        # A part, such as its domain, will do. A whole address that is part of a longer one will not.
        is_whole = "@" in wanted[1:]
        if not (found := [one for one in own if one.name == wanted or (wanted in one.name and not is_whole)]):
            choices = f"`sender` can be {', '.join(one.name for one in own)}." if own else ""
            raise ToolError(f"Nothing was written: only its owner writes from a mailbox. {choices}".strip())
        return found[0]

    async def _get_consent(self, context: TurnContext, letter: "Letter") -> None:
        """A standing approval covers this very message, and nothing else."""
        mode, shown = self._app.agent.config.approvals, letter.in_full()
        if len(shown) > approvals.ACTION_LIMIT and mode != "off":
            raise ToolError(
                "Nothing was sent: it is too long to show for approval. Shorten it, or set draft=true."
            )
        for file in letter.files if mode != "off" and not context.spender.job else ():
            await context.chat.send(file=file, call=context.call)
        grant = f"one mail ({approvals.digest(shown, letter.files)})"
        approval = Approval(shown, english("May I send this mail?"), grant, in_person=True)
        await approvals.require(mode, context, "write_mail", approval)


def _last_address(header: str) -> str:
    """A display name comes first, and may hold anything."""
    return [header, *re.findall(r"<([^<>]*)>", header)][-1]
