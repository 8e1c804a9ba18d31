"""The one way by which text or a file leaves its scope.

At that moment the sender must still be able to read the scope and reach the recipient. And either the sender
has typed or seen those very words, or they were made with nothing that the recipient may not read.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.envelope import Address
from adapters.markdown import escape_markdown
from agent import trust
from agent.confirming import UNSPACED
from agent.context import TurnContext
from agent.prompt import fenced
from bot.access import Principal
from bot.gateway import orders
from bot.gateway.turns import Run
from memory import people, provenance, rooms, sessions, transcripts
from memory.errors import Refusal
from memory.outbox import OutboxMessage
from memory.people import Account, Person
from memory.provenance import Source
from memory.rooms import Room
from memory.scopes import OPERATOR, SHARED, Audience
from memory.transcripts import Entry


@dataclass(frozen=True)
class Recipient:
    address: str
    person: Person | None = None
    room: Room | None = None  # with neither, somebody whom Mynah has not met yet

    @property
    def name(self) -> str:
        reader = self.room or self.person
        return reader.name if reader else ""


async def release(run: Run, to: str, message: OutboxMessage, *, seen: bool) -> OutboxMessage:
    """The message as it may be queued for `to`. `seen`: the sender has agreed to these very words."""
    recipient = await find(run, to)
    principal = await run.principal()
    if not seen and not (await audience_for(run, [recipient])).includes(principal.audience):
        raise Refusal("That was not sent: it was made with something that its reader may no longer read.")
    sender = escape_markdown(principal.person.name)
    return replace(message, address=recipient.address, text=f"From {sender}:\n\n{message.text}", answers="")


def was_typed(context: TurnContext, text: str, to: str, recipient: Recipient, wary: bool = False) -> bool:
    """Whether the sender has just named this member or room and typed these very words, and so has agreed.

    If `wary` of the model, as always after outside text, the message may say nothing but to send them.
    """
    person = recipient.person
    if not context.request or not (recipient.room or (person and person.is_at_least("member"))):
        return False
    if not (found := find_typed(text, context.request.text)):
        return False
    rest = _without(found)
    names = (to.strip(), recipient.name, recipient.name.partition(" ")[0] if person else "")
    named = [match for name in names if (match := _as_whole_words(_plain(name), rest))]
    if named:
        rest = _without(max(named, key=lambda match: len(match[0])))
    if orders.only_orders_it(rest):
        return bool(named) or (orders.points_back(rest) and _wrote_last(context, person))
    return bool(named) and not (wary or context.tainted or orders.is_negated(rest))


def find_typed(text: str, message: str) -> re.Match[str] | None:
    """Where `text` stands word for word in the message, leaving aside what its sender only forwarded."""
    return _as_whole_words(_plain(text).rstrip(".!。！"), _plain(trust.own_words(message)))


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())


def _without(match: re.Match[str]) -> str:
    return f"{match.string[: match.start()]} {match.string[match.end() :]}"


def _wrote_last(context: TurnContext, person: Person | None) -> bool:
    """Whether the last thing before this turn is a message from them."""
    last = next((entry for entry in reversed(context.history) if entry.turn != context.turn.id), None)
    return bool(person and last and trust.is_relayed(last) and last.author in person.scopes)


async def check_way_to(run: Run, scope: int) -> None:
    """Raises unless the sender may, now, store text in that scope: the household's, a room's or their own."""
    here = await run.principal()
    there = await run.store.read(run.access.principal, scope, here.id)
    # Even a guest may take their own words to a room, where they could as well say them.
    sender = there.person if there.room and not here.room else await _sender(run)
    if there.room and there.person.role and await run.rights.is_in(sender, there.room):
        return
    if scope not in (SHARED, *sender.scopes):
        raise Refusal(f"{sender.name} is no longer in that room, so nothing was changed there.")


async def _sender(run: Run) -> Person:
    principal = await run.principal()
    sender, source = principal.person, principal.room
    if not sender.is_at_least("member") or (source and not await run.rights.is_in(sender, source)):
        raise Refusal(f"Nothing leaves this chat for {sender.name}, who no longer has access to it.")
    return sender


def join_conversation(
    db: Connection, run: Run, message: OutboxMessage, sources: Sequence[Source], read: Sequence[Source] = ()
) -> None:
    """Put a released message in its recipient's history and search, as outside text.

    It goes with its `sources`. From what was only `read`, a removal follows it and strikes the words.
    """
    if reader := _reader_at(db, message.address):
        sender = run.principal_in(db)
        file = f"\n[With the file {message.file.rpartition('/')[2]}]" if message.file else ""
        entry = Entry(role="assistant", text=fenced("untrusted", message.text + file), author=sender.id)
        entry.sender, entry.detail.untrusted = sender.person.name, True
        entry.made_from([*sources, provenance.person(sender.id)]).made_from(read, "read")
        transcripts.append(db, reader.scope, sessions.current(db, reader.scope, reader.address).id, [entry])


def name_at(db: Connection, address: str) -> str:
    """What people call the person or room that reads there; empty if Mynah has not met them."""
    reader = _reader_at(db, address)
    return reader.name if reader else ""


def _reader_at(db: Connection, address: str) -> Account | Room | None:
    place = Address.parse(address)
    return rooms.find(db, place.channel, place.chat) or people.at(db, place.channel, place.chat)


def _as_whole_words(part: str, text: str) -> re.Match[str] | None:
    letter = rf"[^\W{UNSPACED}]"
    before, after = (bool(re.match(letter, end)) for end in (part[:1], part[-1:]))
    pattern = f"(?<!{letter})" * before + re.escape(part) + f"(?!{letter})" * after
    return re.search(pattern, text) if part else None


async def find(run: Run, to: str) -> Recipient:
    """An admitted person, or a room that the sender is in, by name or address."""
    sender = await _sender(run)
    found = await run.store.read(_people_called, run, to)
    if len(found) == 1 and found[0].person and await run.rights.refresh(found[0].person.account.scope):
        found = await run.store.read(_people_called, run, to)
    for room in await run.rights.rooms_of(sender):
        if _is_called(to, room.name, room.address) and await run.rights.is_in(sender, room):
            found.append(Recipient(room.address, room=room))
    if len(found) > 1:
        addresses = ", ".join(recipient.address for recipient in found)
        raise Refusal(f"{to!r} could be any of {addresses}; use one of these addresses.")
    if not found:
        raise Refusal(f"{to!r} is neither a person whom I know nor a room that the sender is in.")
    return found[0]


async def at(run: Run, address: str) -> Recipient:
    """Whoever reads an address that the operator gave."""

    def look_up(db: Connection) -> Recipient:
        place = Address.parse(address)
        if room := rooms.find(db, place.channel, place.chat):
            return Recipient(address, room=room)
        if place.channel in ("terminal", "web"):
            return Recipient(address, run.access.person(db, OPERATOR))
        known = _people_called(db, run, f"{place.channel}:{place.chat}")
        return Recipient(address, known[0].person if known else None)

    return await run.store.read(look_up)


async def audience_for(run: Run, recipients: list[Recipient]) -> Audience:
    """What a run may read if its result goes to these recipients without the sender's review."""
    turn = run.turn
    principal = await run.store.read(run.access.principal, turn.scope, turn.author or OPERATOR)
    sealed = not all([await _may_read(run, recipient, principal) for recipient in recipients])
    shared = principal.audience.shared and all(map(_reads_shared, recipients))
    for_admins = all(one.person and one.person.is_at_least("admin") for one in recipients)
    return replace(principal.audience, sealed=sealed, shared=shared, for_admins=for_admins)


async def _may_read(run: Run, recipient: Recipient, source: Principal) -> bool:
    person = recipient.person
    if not source.room:
        return person is not None and person.id == source.person.id
    if person:
        return person.is_at_least("member") and await run.rights.is_in(person, source.room)
    return recipient.room is not None and recipient.room.scope == source.room.scope


def _reads_shared(recipient: Recipient) -> bool:
    if recipient.room:
        return recipient.room.shared
    return recipient.person is not None and recipient.person.is_at_least("member")


def _people_called(db: Connection, run: Run, wanted: str) -> list[Recipient]:
    access = run.access
    found = {}
    channel, _, user_id = wanted.replace(":~", ":").partition(":")
    if access.configured_role(channel, user_id) and not people.find(db, channel, user_id):
        return [Recipient(f"{channel}:~{user_id}")]
    for account in people.everyone(db):
        ids = account.address, f"{account.channel}:{account.user_id}", f"{account.channel}:~{account.user_id}"
        if _is_called(wanted, account.name, *ids) and (person := access.person(db, account.scope)).role:
            found[account.person] = Recipient(account.address, person)
    return list(found.values())


def _is_called(wanted: str, name: str, *addresses: str) -> bool:
    plain = re.sub(r"^[@#]", "", wanted.strip()).casefold()
    return wanted in addresses or plain in (name.casefold(), name.casefold().partition(" ")[0])
