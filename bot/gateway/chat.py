"""The people at the other end of a turn, as the agent's tools reach them."""

import asyncio
import dataclasses
from datetime import datetime
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.envelope import Address, Envelope, Quote
from adapters.markdown import escape_markdown
from agent import approvals
from agent.context import TurnContext
from agent.conversation import Profile
from agent.prompt import fenced
from agent.tools.base import Approval, ToolError
from bot import names
from bot.access import Principal
from bot.events import Event
from bot.gateway.incoming import SPOKEN, envelope_of
from bot.gateway.intake import entry_of, marked_text
from bot.gateway.turns import Run
from bot.names import Directory, Recipient
from i18n import english
from memory import inbox, outbox, people, rooms
from memory.chats import files, outside, quotes
from memory.chats.questions import Question
from memory.inbox import Turn
from memory.lazy import lazy_imports
from memory.outbox import OutboxMessage
from memory.people import Person
from memory.provenance import Source
from memory.scopes import Audience
from memory.transcripts import Entry

with lazy_imports():
    from bot.gateway import addressing, egress
    from bot.gateway.asking import Asker

QUOTE_LENGTH = 4000


async def actor_of(context: TurnContext) -> Principal:
    """For a tool that calls a feature's operation."""
    room = None if context.direct else await context.store.read(rooms.get, context.audience.scope)
    return Principal(context.person, room, context.audience)


def chat_of(context: TurnContext) -> "TurnChat":
    """For a tool that needs more of the gateway than `Chat` offers."""
    assert isinstance(context.chat, TurnChat)
    return context.chat


def stamp(when: float, person: Person) -> str:
    """The time and the sender travel with each message, so that the system prompt need never change."""
    local = datetime.fromtimestamp(when, person.zone)
    zone = person.timezone or "UTC; the sender's zone is unknown"
    return f"[{local:%a %Y-%m-%d %H:%M} {zone}, {person.name}]"


class AgentRouter(Protocol):
    """Chooses among several agents that answer in one home."""

    def profile_for(self, address: str, text: str) -> Profile | None:
        """`None` if Mynah itself answers."""

    def named_in(self, text: str) -> str:
        """The agent that the text addresses, if any."""


@dataclasses.dataclass
class TurnChat:
    _run: Run
    _asker: Asker
    _approval_mode: str
    _message_event: Event[[TurnContext, Envelope, Entry], object]
    _router: AgentRouter | None
    context: TurnContext = dataclasses.field(init=False)
    steers: bool = False
    _one_question: asyncio.Lock = dataclasses.field(default_factory=asyncio.Lock)

    async def sender(self) -> Person:
        return (await self._run.principal()).person

    async def ask(self, question: Question) -> str | None:
        async with self._one_question:
            return await self._asker.ask(self._run, question, self.context.history)

    async def send(self, text: str = "", *, file: Path | None = None, to: str = "", call: str = "") -> str:
        run = self._run
        message = run.message(text, file=str(file.relative_to(self.context.home)) if file else None)
        if call or to:
            message.key = approvals.digest(run.turn.id, call, to, text, message.file)
        if message.file:
            await run.step(_note_sent, run.turn, message.file)
        recipients = await self.recipients(to) if to else []  # nobody is asked about one who is out of reach
        if all(one.address == message.address for one in recipients):
            if not message.address:
                raise ToolError("This run has no chat of its own; name a recipient in `to`.")
            await run.step(outbox.add_once, message)
            return ""
        if message.file or not egress.was_typed(self.context, text, recipients, self.context.small_model):
            await self._get_consent(message, recipients, call)
        released = [await egress.release(run, one.address, message, seen=True) for one in recipients]
        await run.step(self._pass_on, released)
        return names.listed(recipients)

    def _pass_on(self, db: Connection, released: list[OutboxMessage]) -> None:
        calling = [entry for entry in self.context.history if entry.detail.tool_calls][-1:]
        read = [entry.source for entry in calling if entry.id]
        for message in released:
            message.key = approvals.digest(message.key, message.address)
            if outbox.add_once(db, message) and message.address != self._run.turn.address:
                egress.join_conversation(db, self._run, message, (), read)

    async def _get_consent(self, message: OutboxMessage, recipients: list[Recipient], call: str) -> None:
        """A standing approval covers these words to this recipient, and nothing else."""
        mode = self._approval_mode
        content = message.text
        if message.file:
            content = f"{message.file.rpartition('/')[2]}\n\n{content}".rstrip()
        if message.file and message.address and mode != "off" and not self.context.spender.job:
            shown = replace(message, text="", key=approvals.digest(message.key))
            await self._run.step(outbox.add_once, shown)
        to = names.listed(recipients)
        exactly = approvals.digest([one.address for one in recipients], message.text, message.file)
        grant = english("one text to {to} ({exactly})", to=to, exactly=exactly)
        question = (
            english("May I send this file to {names}?")
            if message.file
            else english("May I send this to {names}?")
        )
        approval = Approval(content, question.format(names=escape_markdown(to)), grant, in_person=True)
        context = dataclasses.replace(self.context, call=call or message.key)
        await approvals.require(mode, context, "send_file" if message.file else "send_message", approval)

    async def share(self, text: str, *, scope: int, tool: str, call: str, typed: bool) -> None:
        await egress.check_way_to(self._run, scope)
        if not typed:
            question, _, words = text.partition("\n")
            grant = f"one text that leaves this chat ({approvals.digest(scope, text)})"
            approval = Approval(words, escape_markdown(question), grant, in_person=True)
            context = dataclasses.replace(self.context, call=call)
            await approvals.require(self._approval_mode, context, tool, approval)
            await egress.check_way_to(self._run, scope)

    async def recipients(self, to: str) -> list[Recipient]:
        return await egress.find_all(self._run, to)

    async def directory(self) -> Directory:
        return await addressing.directory(self._run, await self._run.principal())

    async def searchable(self) -> Audience:
        audience = self.context.audience
        if not self.context.direct or audience.sealed:
            return audience
        current = await self._run.rights.current_rooms(self.context.person)
        return replace(audience, rooms=tuple((room.scope, since) for room, since in current.items()))

    async def steering(self) -> list[tuple[Turn, Entry]]:
        waiting = await self.waiting_messages() if self.steers else []
        return [(turn, await self.entry([envelope_of(turn)])) for turn in waiting]

    async def waiting_messages(self) -> list[Turn]:
        """The sender's messages that wait behind this turn, up to a command or one for another agent."""
        turn = self._run.turn
        found = []
        for waiting in (await self._run.store.read(inbox.in_lane, turn.lane))[1:]:
            if waiting.kind not in SPOKEN:
                break
            if waiting.author == turn.author:
                named = self._router.named_in(envelope_of(waiting).text) if self._router else ""
                if named not in ("", self.context.agent):
                    break
                found.append(waiting)
        return found

    async def entry(self, envelopes: list[Envelope]) -> Entry:
        """One message for the model, from an envelope or from the pieces that a platform made of one."""
        first = envelopes[0]
        context = self.context
        entry = entry_of(first, context.turn.author)
        entry.text = "\n".join(marked_text(envelope) for envelope in envelopes if envelope.text)
        is_guest = not context.person.is_at_least("member")
        entry.detail.by_guest = is_guest
        entry.detail.outside = is_guest or any(envelope.forwarded for envelope in envelopes)
        lines = [stamp(first.time, context.person)] if context.has_tools or not first.direct else []
        if first.edited:
            lines.append("[This corrects an earlier message.]")
        if quote := next((envelope.quote for envelope in envelopes if envelope.quote), None):
            sources, is_outside = await self._run.store.read(self._quoted, first.address, quote)
            said = f"{quote.sender.name}: {quote.text[:QUOTE_LENGTH]}"
            lines.append(fenced("quote", fenced("untrusted", said) if is_outside else said))
            entry.made_from(sources, "quote")
            entry.detail.untrusted = is_outside
        entry.detail.context = "\n".join(lines)
        for envelope in envelopes:
            await self._message_event.emit(context, envelope, entry)
        return entry

    def _quoted(self, db: Connection, address: Address, quote: Quote) -> tuple[list[Source], bool]:
        """Its sources, and whether it is from outside."""
        account = people.find(db, address.channel, quote.sender.id)
        sender = account.scope if account else None
        sources = quotes.sources(db, self.context.turn.scope, str(address), sender, quote.text[:QUOTE_LENGTH])
        access = self._run.access
        role = (
            access.person(db, sender).role
            if sender
            else access.configured_role(address.channel, quote.sender.id, quote.sender.in_workspace)
        )
        by_a_guest = not quote.sender.is_bot and role in (None, "guest")
        return sources, quote.outside or by_a_guest or outside.is_among(db, sources)


def _note_sent(db: Connection, turn: Turn, copy: str) -> None:
    files.add(db, turn, "sent", [copy], files.named_in(db, turn.scope, copy))
