"""Decides what becomes of each envelope, in the transaction that accepts it."""

import logging
from collections.abc import Callable, Mapping, Sequence

import msgspec
from sqlalchemy import Connection

from adapters.envelope import Envelope
from agent.prompt import fenced
from agent.tools.calls import storable
from bot.access import Access
from bot.commands import Commands, parse_command
from bot.config import ChatConfig
from memory import cursors, inbox, ledger, outbox, pairing, people, rooms, sessions, signals, transcripts
from memory.inbox import Turn
from memory.outbox import Letter
from memory.people import Account
from memory.rooms import Line, Room
from memory.transcripts import Detail, Entry, messages

log = logging.getLogger(__name__)

DELETION = "deletion"


class Ignored(Exception):
    """The envelope starts no turn. The text is the rule that says so; `notice` is sent to the chat."""

    def __init__(self, rule: str, notice: str = "", scope: int | None = None) -> None:
        super().__init__(rule)
        self.notice = notice
        self.scope = scope


def envelope_of(turn: Turn) -> Envelope:
    return msgspec.convert(turn.payload["envelope"], Envelope)


class Intake:
    def __init__(self, access: Access, commands: Commands, config: ChatConfig) -> None:
        self._access = access
        self._commands = commands
        self.config = config
        # Each may find that a room's message is for Mynah, although it does not mention it.
        self.summons: list[Callable[[Connection, Envelope, Room], bool]] = []

    def accept(
        self, db: Connection, channel: str, envelopes: Sequence[Envelope], positions: Mapping[str, str]
    ) -> None:
        for envelope in envelopes:
            if inbox.seen(db, channel, envelope.id):
                continue
            address = str(envelope.address)
            try:
                inbox.add(db, self._turn(db, _storable(envelope)))
            except Ignored as ignored:
                inbox.ignore(db, channel, envelope.id, address, str(ignored), ignored.scope)
                if ignored.notice:
                    outbox.add(
                        db, Letter(address=address, text=ignored.notice, answers=envelope.id, failed=True)
                    )
        cursors.save(db, channel, positions)

    def withdraw(self, db: Connection, channel: str, envelope_id: str) -> None:
        """Stop and hide a message that was deleted on its platform. A turn then removes it and its copies."""
        turn = inbox.find(db, channel, envelope_id)
        if turn is None or turn.scope is None:
            return
        for waiting in inbox.in_lane(db, turn.lane):
            if waiting.id == turn.id:
                inbox.stop(db, waiting, "the message was deleted")
        transcripts.hide(db, messages.c.scope == turn.scope, messages.c.source_id == envelope_id)
        removal = inbox.background(
            DELETION, turn.scope, turn.id, turn.scope, source_id=envelope_id, turn=turn.id
        )
        inbox.add(db, removal)

    def _turn(self, db: Connection, envelope: Envelope) -> Turn:
        address, config = envelope.address, self._access.channels.get(envelope.address.channel)
        if envelope.sender.is_bot:
            raise Ignored("it came from a bot")
        if ledger.predates_erasure(db, address.channel, envelope.sender.id, envelope.time):
            raise Ignored("its sender's data has been erased since")
        if envelope.edited and not (config and config.answer_edits):
            raise Ignored("it is an edit, and answer_edits is off")
        name, _ = parse_command(envelope.text) or ("", "")
        command = self._commands.get(name)
        if envelope.direct:
            account, room = self._admit_person(db, envelope, name), None
        else:
            account, room = self._admit_to_room(db, envelope, name)
        passed_by = room and room.mention_only and not (envelope.mentioned or command)
        if room and passed_by and not any(summons(db, envelope, room) for summons in self.summons):
            self._overhear(db, envelope, account, room)
            raise Ignored("Mynah was not mentioned", scope=room.scope)
        if len(envelope.text) > (limit := self.config.message_chars):
            notice = f"That message is too long: {len(envelope.text):,} characters, and I take {limit:,}."
            raise Ignored("it is too long", notice)
        if not (envelope.text.strip() or envelope.attachments or envelope.quote or envelope.mentioned):
            raise Ignored("it is empty")
        if not name:
            signals.announce(db, "message", str(address), str(account.scope))
        return Turn(
            source=address.channel,
            source_id=envelope.id,
            kind="command" if name else "message",
            lane=f"now:{address}" if command and command.immediate else str(address),
            scope=room.scope if room else account.scope,
            address=str(address),
            author=account.scope,
            payload={"envelope": msgspec.to_builtins(envelope)},
        )

    def _admit_person(self, db: Connection, envelope: Envelope, command_name: str) -> Account:
        channel, sender = envelope.address.channel, envelope.sender
        known = people.find(db, channel, sender.id)
        if known or self._access.configured_role(channel, sender.id, sender.in_workspace):
            account = _updated(db, envelope, known)
            person = self._access.person(db, account.scope)
            if person.role:
                return account
            if any(linked.blocked for linked in person.accounts):
                raise Ignored(f"user {sender.id} is blocked")
            if (command := self._commands.get(command_name)) and command.role is None:
                return account
        if self._commands.claims(db, envelope):
            return self._admit_person(db, envelope, command_name)
        log.warning("refused %s user %s: add that id to `allow` to admit them", channel, sender.id)
        code = self.config.pairing and pairing.offer(
            db, channel, sender.id, sender.name, envelope.address.chat
        )
        notice = f"I don't know you yet. Ask an admin to send me `/pair {code}` within a day." if code else ""
        raise Ignored(f"user {sender.id} is not allowed", notice)

    def _admit_to_room(
        self, db: Connection, envelope: Envelope, command_name: str
    ) -> tuple[Account, Room | None]:
        channel, chat, sender = envelope.address.channel, envelope.address.chat, envelope.sender
        room = rooms.find(db, channel, chat)
        known = people.find(db, channel, sender.id)
        if not (self._access.allows(db, room) if room else chat in self._access.listed_rooms(channel)):
            role = self._access.configured_role(channel, sender.id)
            role = self._access.person(db, known.scope).role if known else role
            if command_name == "room" and role == "admin":  # this is how a room comes to be allowed
                return _updated(db, envelope, known), None
            if envelope.mentioned:
                log.warning(
                    "ignored %s room %s: add that id to `rooms`, or send /room allow there", channel, chat
                )
            raise Ignored(f"room {chat} is not allowed")
        room = room or rooms.add(db, channel, chat, envelope.chat_name)
        if envelope.chat_name and envelope.chat_name != room.name:
            room = rooms.change(db, room.scope, name=envelope.chat_name)
        account = _updated(db, envelope, known)
        if any(linked.blocked for linked in people.linked(db, account.scope)):
            raise Ignored(f"user {sender.id} is blocked")
        rooms.sight(db, room.scope, account.scope, envelope.time)
        return account, room

    def _overhear(self, db: Connection, envelope: Envelope, account: Account, room: Room) -> None:
        address = str(envelope.address)
        files = (f"[{file.kind}: {file.name}]" for file in envelope.attachments)
        text = " ".join([marked_text(envelope, self.config.message_chars), *files]).strip()
        outside = bool(envelope.forwarded) or not self._access.person(db, account.scope).is_at_least("member")
        rooms.overhear(
            db,
            room.scope,
            address,
            envelope.id,
            envelope.time,
            Line(account.scope, account.name, text, outside=outside),
        )
        if room.recording:
            entry = entry_of(envelope, account.scope)
            entry.text = text
            entry.detail.outside = outside
            session = sessions.current(db, room.scope, rooms.recording_lane(address))
            transcripts.append(db, room.scope, session.id, [entry])


def marked_text(envelope: Envelope, limit: int | None = None) -> str:
    """With what it forwards fenced off as outside text."""
    if not envelope.forwarded:
        return envelope.text[:limit]
    own = envelope.text.removesuffix(envelope.forwarded)
    return f"{own[:limit]}{fenced('untrusted', envelope.forwarded[:limit])}"


def entry_of(envelope: Envelope, author: int | None) -> Entry:
    return Entry(
        role="user",
        text=envelope.text,
        sender=envelope.sender.name,
        author=author,
        time=envelope.time,
        source_id=envelope.id,
        detail=Detail(link=envelope.link),
    )


def _updated(db: Connection, envelope: Envelope, account: Account | None) -> Account:
    """The sender's account, with what this envelope tells of them."""
    sender = envelope.sender
    account = account or people.add(db, envelope.address.channel, sender.id, sender.name)
    told = {
        "name": sender.name,
        "in_workspace": sender.in_workspace,
        "deactivated": sender.deactivated,
        "timezone": account.timezone or sender.timezone,
        "direct_chat": envelope.address.chat if envelope.direct else account.direct_chat,
    }
    if envelope.address.channel in ("terminal", "api"):  # nobody is listening there later on
        del told["direct_chat"]
    changes = {key: value for key, value in told.items() if getattr(account, key) != value}
    return people.change(db, account.scope, **changes) if changes else account


def _storable(envelope: Envelope) -> Envelope:
    """One message that the database refused would hold up all that follow it. A name stays on one line."""
    replace = msgspec.structs.replace
    sender = replace(envelope.sender, name=" ".join(storable(envelope.sender.name).split())[:100])
    quote = envelope.quote and replace(envelope.quote, text=storable(envelope.quote.text))
    name = storable(envelope.chat_name)
    return replace(
        envelope,
        text=storable(envelope.text),
        forwarded=storable(envelope.forwarded),
        sender=sender,
        quote=quote,
        chat_name=name,
    )
