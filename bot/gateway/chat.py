"""The people at the other end of a turn, as the agent's tools reach them."""

import asyncio
import logging
import re
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.channel import ChannelError
from adapters.envelope import Address, Envelope, Quote
from agent.context import TurnContext
from agent.prompt import fenced
from agent.tools.base import ToolError
from bot.gateway import asking
from bot.gateway.intake import entry_of, envelope_of
from bot.gateway.turns import Run
from memory import files, inbox, outbox, people, quotes, rooms
from memory.inbox import Turn
from memory.people import Person
from memory.provenance import Source
from memory.questions import Question
from memory.rooms import Room
from memory.scopes import Audience
from memory.transcripts import Entry

log = logging.getLogger(__name__)
QUOTE_LENGTH = 4000


def stamp(when: float, person: Person) -> str:
    """The time and the sender travel with each message, so that the system prompt need never change."""
    local = datetime.fromtimestamp(when, ZoneInfo(person.timezone or "UTC"))
    zone = person.timezone or "UTC; the sender's zone is unknown"
    return f"[{local:%a %Y-%m-%d %H:%M} {zone}, {person.name}]"


class TurnChat:
    context: TurnContext

    def __init__(self, run: Run) -> None:
        self.steers = False
        self._run = run
        self._app = run.app
        self._one_question = asyncio.Lock()

    async def sender(self) -> Person:
        return (await self._run.standing()).person

    async def ask(self, question: Question) -> str | None:
        async with self._one_question:
            return await asking.ask(self._run, question)

    async def send(self, text: str = "", *, file: Path | None = None, to: str = "") -> None:
        letter = self._run.letter(text, file=str(file.relative_to(self._app.home)) if file else None)
        if to:
            letter.address = await self.destination(to)
            letter.text, letter.answers = f"From {self.context.person.name}:\n\n{text}", ""
        elif not letter.address:
            raise ToolError("This run has no chat of its own; name a recipient in `to`.")
        if letter.file:
            await self._run.step(_note_sent, self._run.turn, letter.file)
        await self._run.step(outbox.add, letter)

    async def searchable(self) -> Audience:
        if not self.context.direct:
            return self.context.audience
        present = await self._rooms()
        return replace(self.context.audience, rooms=tuple((room.scope, since) for room, since in present))

    async def steering(self) -> list[tuple[Turn, Entry]]:
        waiting = await self.waiting_messages() if self.steers else []
        return [(turn, await self.entry([envelope_of(turn)])) for turn in waiting]

    async def waiting_messages(self) -> list[Turn]:
        """The sender's messages that wait behind this turn, up to a command or one for another agent."""
        turn, roster, found = self._run.turn, self._app.agent.roster, []
        for waiting in (await self._app.store.read(inbox.in_lane, turn.lane))[1:]:
            if waiting.kind != "message":
                break
            if waiting.author == turn.author:
                if roster and roster.named_in(envelope_of(waiting).text) not in ("", self.context.agent):
                    break
                found.append(waiting)
        return found

    async def entry(self, envelopes: list[Envelope]) -> Entry:
        """One message for the model, from an envelope or from the pieces that a platform made of one."""
        first, context = envelopes[0], self.context
        entry = entry_of(first, context.turn.author)
        entry.text = "\n".join(envelope.text for envelope in envelopes if envelope.text)
        lines = [stamp(first.time, context.person)] if context.has_tools or not first.direct else []
        if first.edited:
            lines.append("[This corrects an earlier message.]")
        if quote := next((envelope.quote for envelope in envelopes if envelope.quote), None):
            lines.append(fenced("quote", f"{quote.sender.name}: {quote.text[:QUOTE_LENGTH]}"))
            entry.made_from(await self._app.store.read(self._quoted, first.address, quote), "quote")
        entry.detail.context = "\n".join(lines)
        for read in self._app.readers:
            for envelope in envelopes:
                await read(context, envelope, entry)
        return entry

    def _quoted(self, db: Connection, address: Address, quote: Quote) -> list[Source]:
        account = people.find(db, address.channel, quote.sender.id)
        sender = account.scope if account else None
        return quotes.sources(db, self.context.turn.scope, str(address), sender, quote.text[:QUOTE_LENGTH])

    async def _rooms(self) -> list[tuple[Room, float]]:
        """The allowed rooms that the platforms say the sender is in now."""

        def sighted(db: Connection) -> list[tuple[str, Room, float]]:
            return [
                (account.user_id, room, since)
                for account in self.context.person.accounts
                for room, since in rooms.sighted(db, account.scope)
                if self._app.access.allows(db, room)
            ]

        async def present(user_id: str, room: Room) -> bool:
            try:
                return await self._app.channel(room.channel).is_member(room.chat, user_id)
            except ChannelError as error:
                log.warning("who is in %s could not be checked: %s", room.address, error)
                return False

        seen = await self._app.store.read(sighted)
        answers = await asyncio.gather(*(present(user_id, room) for user_id, room, _ in seen))
        return [(room, since) for (_, room, since), yes in zip(seen, answers, strict=True) if yes]

    async def destination(self, to: str) -> str:
        """An admitted person, or a room that the sender is in, by name or address."""

        def admitted(db: Connection) -> list[people.Account]:
            return [
                account
                for account in people.everyone(db)
                if _is_called(to, account.name, account.address, f"{account.channel}:{account.user_id}")
                and self._app.access.person(db, account.scope).role
            ]

        found = {account.person: account.address for account in await self._app.store.read(admitted)}
        found |= {
            room.scope: room.address
            for room, _ in await self._rooms()
            if _is_called(to, room.name, room.address)
        }
        channel, _, user_id = to.partition(":")
        listed = self._app.access.configured_role(channel, user_id)
        if listed and not await self._app.store.read(people.find, channel, user_id):
            return f"{channel}:~{user_id}"  # they have not written yet
        if len(found) > 1:
            raise ToolError(
                f"{to!r} could be any of {', '.join(found.values())}; use one of these addresses."
            )
        if not found:
            raise ToolError(f"{to!r} is neither a person whom I know nor a room that the sender is in.")
        return next(iter(found.values()))


def _note_sent(db: Connection, turn: Turn, copy: str) -> None:
    files.add(db, turn, "sent", [copy], files.named_in(db, turn.scope, copy))


def _is_called(wanted: str, name: str, *addresses: str) -> bool:
    plain = re.sub(r"^[@#]", "", wanted.strip()).casefold()
    return wanted in addresses or plain in (name.casefold(), name.casefold().partition(" ")[0])
