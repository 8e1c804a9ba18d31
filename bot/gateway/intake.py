"""Decides what becomes of each envelope, in the transaction that accepts it."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.channel import Channel
from adapters.envelope import Envelope, Sender
from agent.prompt import fenced
from agent.tool_calls import storable
from bot.access import Access
from bot.config import ChatConfig
from bot.errors import UserError
from bot.gateway.incoming import (
    COMMAND,
    MESSAGE,
    CommandRules,
    Incoming,
    parse_command,
    with_space_after_command,
)
from bot.gateway.secrets import SecretFilter, queue_deletion
from i18n import language_of, speaking, tr, tr_noop
from memory import inbox, lanes, ledger, outbox, people, rooms, sessions, signals, transcripts
from memory.chats import cursors
from memory.identity import pairing, waiting_rooms
from memory.identity.pairing import Pairing
from memory.identity.waiting_rooms import WaitingRoom
from memory.inbox import Turn
from memory.lazy import lazy_imports
from memory.outbox import OutboxMessage
from memory.people import Account
from memory.reasons import Reason
from memory.rooms import Line, Room
from memory.transcripts import Detail, Entry

with lazy_imports():
    from bot.gateway import numbering

log = logging.getLogger(__name__)
LOCALE = re.compile(r"[a-zA-Z]{2,3}(?:-[a-zA-Z0-9]{2,8}){0,2}")


class Ignored(UserError):
    """The envelope starts no turn. The reason is stored, and `notice` is sent to the chat."""

    def __init__(
        self,
        reason: Reason,
        subject: str = "",
        *,
        notice: Callable[[], str] | None = None,
        scope: int | None = None,
    ) -> None:
        self.reason = reason.text(subject)
        super().__init__(notice() if notice else f"That message was ignored, because {self.reason}.")
        self.is_stranger = reason is Reason.STRANGER
        self.notice = notice
        self.scope = scope


class Intake:
    def __init__(
        self, access: Access, commands: Mapping[str, CommandRules], config: ChatConfig, secrets: SecretFilter
    ) -> None:
        self.access = access
        self.secrets = secrets
        self.config = config
        self._commands = commands
        # Each may find that a room's message is for Mynah, although it does not mention it.
        self.mention_matchers: list[Callable[[Connection, Envelope, Room], bool]] = []
        # Each is called once for a newcomer who waits, in the same transaction.
        self.on_stranger: list[Callable[[Connection, Pairing], None]] = []
        self.on_unknown_room: list[Callable[[Connection, WaitingRoom], None]] = []

    def accept(
        self,
        db: Connection,
        channel: str,
        envelopes: Sequence[Envelope],
        positions: Mapping[str, str],
        adapter: Channel,
    ) -> None:
        """For a platform, whose senders have yet to be admitted."""
        for envelope in map(self._tidied, envelopes):
            if inbox.seen(db, channel, envelope.id):
                continue
            if adapter.most_buttons is not None:
                envelope = numbering.as_press(db, envelope)
            address = str(envelope.address)
            try:
                account, room = self._admit(db, envelope)
                self._queue(db, Incoming(envelope), account, room)
            except Ignored as ignored:
                inbox.ignore(db, channel, envelope.id, address, ignored.reason, ignored.scope)
                if ignored.notice and (adapter.answers_strangers or not ignored.is_stranger):
                    with speaking(self._locale(db, envelope)):
                        notice = ignored.notice()
                    outbox.add(
                        db, OutboxMessage(address=address, text=notice, answers=envelope.id, failed=True)
                    )
        cursors.save(db, channel, positions)

    def submit(self, db: Connection, account: Account, incoming: Incoming, *, commands: bool) -> Turn | None:
        """For a sender who is signed in. `None` for a repeat. Without `commands`, `/new` is plain text."""
        if inbox.seen(db, incoming.envelope.address.channel, incoming.envelope.id):
            return None
        tidy = self._tidied if commands else as_storable
        return self._queue(db, replace(incoming, envelope=tidy(incoming.envelope)), account, None, commands)

    def check_length(self, text: str) -> None:
        if len(text) > (limit := self.config.message_chars):
            notice = tr_noop("That message is too long: {length:,} characters, and I take {limit:,}.")
            raise Ignored(Reason.TOO_LONG, notice=partial(tr, notice, length=len(text), limit=limit))

    def offer_code(self, db: Connection, channel: str, sender: Sender, chat: str) -> str | None:
        """A new pairing code, unless the stranger has one or is to get none."""
        known = people.find(db, channel, sender.id)
        if not self.config.pairing or (known and any(one.blocked for one in people.linked(db, known.scope))):
            return None
        if not (
            stranger := pairing.offer(db, channel, sender.id, _plain_name(sender), chat, _told_locale(sender))
        ):
            return pairing.reach(db, channel, sender.id, chat)
        for listener in self.on_stranger:
            listener(db, stranger)
        return stranger.code

    def note_unknown_room(self, db: Connection, channel: str, chat: str, name: str) -> None:
        """Nothing happens for one that is allowed, or that an admin has denied."""
        room = rooms.find(db, channel, chat)
        is_decided = room and (room.allowed is not None or self.access.allows(db, room))
        if is_decided or chat in self.access.listed_rooms(channel):
            return
        if waiting := waiting_rooms.add(db, channel, chat, storable(name)):
            for listener in self.on_unknown_room:
                listener(db, waiting)

    def _tidied(self, envelope: Envelope) -> Envelope:
        return as_storable(replace(envelope, text=with_space_after_command(envelope.text, self._commands)))

    def _locale(self, db: Connection, envelope: Envelope) -> str:
        """A stranger has no account yet, so only their platform can tell."""
        sender = envelope.sender
        if not envelope.direct:
            return self.access.locale_at(db, str(envelope.address))
        if known := people.find(db, envelope.address.channel, sender.id):
            return self.access.locale_of(db, known.scope)
        return language_of(sender.locale) or self.access.home_locale

    def _admit(self, db: Connection, envelope: Envelope) -> tuple[Account, Room | None]:
        channel = envelope.address.channel
        config = self.access.channels.get(channel)
        if envelope.sender.is_bot:
            raise Ignored(Reason.FROM_BOT)
        if ledger.predates_erasure(db, channel, envelope.sender.id, envelope.time):
            raise Ignored(Reason.ERASED)
        if envelope.edited and not (config and config.answer_edits):
            raise Ignored(Reason.EDIT)
        if envelope.direct:
            return self._admit_person(db, envelope), None
        name, _ = parse_command(envelope.text)
        account, room = self._admit_to_room(db, envelope, name)
        is_addressed = envelope.mentioned or name in self._commands
        if room and room.mention_only and not (is_addressed or self._matches_mention(db, envelope, room)):
            self._overhear(db, envelope, account, room)
            raise Ignored(Reason.NOT_MENTIONED, scope=room.scope)
        return account, room

    def _matches_mention(self, db: Connection, envelope: Envelope, room: Room) -> bool:
        return any(matches(db, envelope, room) for matches in self.mention_matchers)

    def _queue(
        self, db: Connection, incoming: Incoming, account: Account, room: Room | None, commands: bool = True
    ) -> Turn:
        envelope = incoming.envelope
        self.check_length(envelope.text)
        if not (envelope.text.strip() or envelope.attachments or envelope.quote or envelope.mentioned):
            raise Ignored(Reason.EMPTY)
        address = str(envelope.address)
        incoming = self.secrets.encrypted(db, account.scope, incoming) if commands else incoming
        name = parse_command(incoming.envelope.text)[0] if commands else ""
        command = self._commands.get(name)
        if not name:
            signals.announce(db, "message", address, str(account.scope))
        turn = (COMMAND if name else MESSAGE).turn(
            incoming,
            source=envelope.address.channel,
            source_id=envelope.id,
            lane=lanes.immediate(address) if command and command.immediate else address,
            scope=room.scope if room else account.scope,
            address=address,
            author=account.scope,
        )
        inbox.add(db, turn)
        if incoming.encrypted and envelope.address.channel in self.access.channels:
            queue_deletion(db, turn)
        return turn

    def _admit_person(self, db: Connection, envelope: Envelope) -> Account:
        channel = envelope.address.channel
        sender = envelope.sender
        name, argument = parse_command(envelope.text)
        command = self._commands.get(name)
        known = people.find(db, channel, sender.id)
        if known or self.access.configured_role(channel, sender.id, sender.in_workspace):
            account = _updated(db, envelope, known)
            person = self.access.person(db, account.scope)
            if person.role:
                return account
            if any(linked.blocked for linked in person.accounts):
                raise Ignored(Reason.BLOCKED, sender.id)
            if command and command.role is None:
                return account
        if command and command.admission_check and command.admission_check(db, argument):
            return _updated(db, envelope, known)
        log.warning("refused %s user %s: add that id to `allow` to admit them", channel, sender.id)
        code = self.offer_code(db, channel, sender, envelope.address.chat)
        notice = tr_noop("I don't know you yet. Ask an admin to send me `/pair {code}` within a day.")
        raise Ignored(Reason.STRANGER, sender.id, notice=partial(tr, notice, code=code) if code else None)

    def _admit_to_room(
        self, db: Connection, envelope: Envelope, command_name: str
    ) -> tuple[Account, Room | None]:
        channel = envelope.address.channel
        chat = envelope.address.chat
        sender = envelope.sender
        room = rooms.find(db, channel, chat)
        known = people.find(db, channel, sender.id)
        if not (self.access.allows(db, room) if room else chat in self.access.listed_rooms(channel)):
            role = self.access.configured_role(channel, sender.id)
            role = self.access.person(db, known.scope).role if known else role
            if command_name == "room" and role == "admin":  # this is how a room comes to be allowed
                return _updated(db, envelope, known), None
            if envelope.mentioned:
                log.warning(
                    "ignored %s room %s: add that id to `rooms`, or send /room allow there", channel, chat
                )
                self.note_unknown_room(db, channel, chat, envelope.chat_name)
            raise Ignored(Reason.UNKNOWN_ROOM, chat)
        room = room or rooms.add(db, channel, chat, envelope.chat_name)
        if envelope.chat_name and envelope.chat_name != room.name:
            room = rooms.change(db, room.scope, name=envelope.chat_name)
        account = _updated(db, envelope, known)
        if any(linked.blocked for linked in people.linked(db, account.scope)):
            raise Ignored(Reason.BLOCKED, sender.id)
        rooms.sight(db, room.scope, account.scope, envelope.time)
        return account, room

    def _overhear(self, db: Connection, envelope: Envelope, account: Account, room: Room) -> None:
        address = str(envelope.address)
        text = heard_text(envelope, self.config.message_chars)
        outside = bool(envelope.forwarded) or not self.access.person(db, account.scope).is_at_least("member")
        line = Line(account.scope, account.name, text, outside=outside, time=envelope.time)
        rooms.overhear(db, room.scope, address, envelope.id, line)
        if room.recording:
            entry = entry_of(envelope, account.scope)
            entry.text = text
            entry.detail.outside = outside
            session = sessions.current(db, room.scope, lanes.recording(address))
            transcripts.append(db, room.scope, session.id, [entry])


def heard_text(envelope: Envelope, limit: int | None = None) -> str:
    """For a message that starts no turn, so that its files are only named."""
    files = (f"[{file.kind}: {file.name}]" for file in envelope.attachments)
    return " ".join([marked_text(envelope, limit), *files]).strip()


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
    is_nameless = sender.name == sender.id  # as when the platform has not told it this time
    told = {
        "name": account.name if is_nameless and account.is_met else sender.name,
        "in_workspace": sender.in_workspace,
        "deactivated": sender.deactivated,
        "timezone": account.timezone or sender.timezone,
        "locale": _told_locale(sender) or account.locale,
        "direct_chat": envelope.address.chat if envelope.direct else account.direct_chat,
    }
    if envelope.address.channel in ("terminal", "api"):  # nobody is listening there later on
        del told["direct_chat"]
    changes = {key: value for key, value in told.items() if getattr(account, key) != value}
    if "direct_chat" in changes and not account.direct_chat:  # what others sent before it had a number
        sessions.move(db, account.scope, account.address, str(envelope.address))
    return people.change(db, account.scope, **changes) if changes else account


def _told_locale(sender: Sender) -> str:
    return sender.locale if LOCALE.fullmatch(sender.locale) else ""


def _plain_name(sender: Sender) -> str:
    return " ".join(storable(sender.name).split())[:100]


def as_storable(envelope: Envelope) -> Envelope:
    """Without characters that the database refuses, which would block the messages behind this one."""
    sender = replace(envelope.sender, name=_plain_name(envelope.sender))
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
