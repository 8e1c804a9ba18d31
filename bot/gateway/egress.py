"""The one way by which text or a file leaves its scope.

At that moment the sender must still be able to read the scope and reach the recipient. And either the sender
has typed or seen those very words, or they were made with nothing that the recipient may not read.
"""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.envelope import Address
from adapters.markdown import escape_markdown
from agent import trust
from agent.confirming import UNSPACED
from agent.context import TurnContext
from agent.prompt import fenced
from bot import names
from bot.access import Principal
from bot.gateway import addressing, orders
from bot.gateway.turns import Run
from bot.names import Recipient
from i18n import speaking, tr
from memory import people, provenance, rooms, sessions, transcripts
from memory.errors import Refusal
from memory.outbox import OutboxMessage
from memory.people import MESSAGE_GUESTS, Account, Person
from memory.provenance import Source
from memory.rooms import Room
from memory.scopes import OPERATOR, SHARED, Audience
from memory.transcripts import Entry

SAID_OF_A_READER = {
    "you": "she|he|they|her|him|them",
    "your": "her|his|their",
    "yours": "hers|his|theirs",
    "yourself": "herself|himself|themselves",
    **{f"dein{ending}": f"ihr{ending}|sein{ending}" for ending in ("", "e", "em", "en", "er")},
    **{f"t{ending}": f"s{ending}" for ending in ("u", "us", "on", "a", "es", "eu", "ua")},
    "你": "他|她",
}


async def release(run: Run, to: str, message: OutboxMessage, *, seen: bool) -> OutboxMessage:
    """The message as it may be queued for `to`. `seen`: the sender has agreed to these very words."""
    recipient = await find(run, to)
    principal = await run.principal()
    if not seen and not (await audience_for(run, [recipient])).includes(principal.audience):
        raise Refusal(tr("That was not sent: it was made with something that its reader may no longer read."))
    sender = escape_markdown(principal.person.name)
    with speaking(await run.store.read(run.access.locale_at, recipient.address)):
        heading = tr("From {sender}:", sender=sender)
    return replace(message, address=recipient.address, text=f"{heading}\n\n{message.text}", answers="")


def was_typed(context: TurnContext, text: str, recipients: Sequence[Recipient], wary: bool = False) -> bool:
    """Whether the sender has just named these members or rooms and typed these very words, and so agreed.

    If `wary` of the model, as always after outside text, the message may say nothing but to send them.
    """
    if not all(one.room or (one.person and one.person.is_at_least("member")) for one in recipients):
        return False
    if not (context.request and (found := find_typed(text, context.request.text))):
        return False
    rest = said = _without(found)
    named = [[name for name in map(_plain, one.called) if _as_whole_words(name, said)] for one in recipients]
    for name in sorted({name for each in named for name in each}, key=len, reverse=True):
        rest = _without(match) if (match := _as_whole_words(name, rest)) else rest
    if orders.only_orders_it(rest):
        return all(named) or (orders.points_back(rest) and _wrote_last(context, recipients))
    return all(named) and not (wary or context.tainted or orders.is_negated(rest))


def find_typed(text: str, message: str) -> re.Match[str] | None:
    """Where `text` stands word for word in the message, leaving aside what its sender only forwarded.

    It may say "your" for "her": a model turns "remind Gran to take her pills" towards its reader.
    """
    return _as_whole_words(_plain(text).rstrip(".!。！"), _plain(trust.own_words(message)), SAID_OF_A_READER)


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())


def _without(match: re.Match[str]) -> str:
    return f"{match.string[: match.start()]} {match.string[match.end() :]}"


def _wrote_last(context: TurnContext, recipients: Sequence[Recipient]) -> bool:
    """Whether the last thing before this turn is a message from them."""
    last = next((entry for entry in reversed(context.history) if entry.turn != context.turn.id), None)
    return bool(last and trust.is_relayed(last) and all(last.author in one.scopes for one in recipients))


async def check_way_to(run: Run, scope: int) -> None:
    """Raises unless the sender may, now, store text in that scope: the household's, a room's or their own."""
    here = await run.principal()
    there = await run.store.read(run.access.principal, scope, here.id)
    # Even a guest may take their own words to a room, where they could as well say them.
    sender = there.person if there.room and not here.room else await _sender(run)
    if there.room and there.person.role and await run.rights.is_in(sender, there.room):
        return
    if scope not in (SHARED, *sender.scopes):
        raise Refusal(tr("{name} is no longer in that room, so nothing was changed there.", name=sender.name))


async def _sender(run: Run) -> Person:
    principal = await run.principal()
    sender, source = principal.person, principal.room
    if not sender.is_at_least("member") or (source and not await run.rights.is_in(sender, source)):
        raise Refusal(
            tr("Nothing leaves this chat for {name}, who no longer has access to it.", name=sender.name)
        )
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
    return "" if not reader or (isinstance(reader, Account) and not reader.is_met) else reader.name


def _reader_at(db: Connection, address: str) -> Account | Room | None:
    place = Address.parse(address)
    return rooms.find(db, place.channel, place.chat) or people.at(db, place.channel, place.chat)


def _as_whole_words(part: str, text: str, variants: Mapping[str, str] = {}) -> re.Match[str] | None:
    letter = rf"[^\W{UNSPACED}]"
    before, after = (bool(re.match(letter, end)) for end in (part[:1], part[-1:]))
    pieces = re.findall(rf"{letter}+|.", part)
    words = "".join(f"(?:{one}|{variants[one]})" if one in variants else re.escape(one) for one in pieces)
    pattern = f"(?<!{letter})" * before + words + f"(?!{letter})" * after
    return re.search(pattern, text) if part else None


async def find_all(run: Run, to: str) -> list[Recipient]:
    """Admitted people, and rooms that the sender is in, by their names or an address."""
    sender = await _sender(run)
    found = await addressing.resolve(run, await run.principal(), to)
    has_guests = any(one.person and not one.person.is_at_least("member") for one in found)
    if has_guests and not sender.may_use("member", MESSAGE_GUESTS):
        raise Refusal(tr("{name} can send only to members, unless an admin allows more.", name=sender.name))
    return found


async def find(run: Run, to: str) -> Recipient:
    found, *others = await find_all(run, to)
    if others:
        raise Refusal(
            tr("That can be for only one of them: {listed}.", listed=names.listed([found, *others]))
        )
    return found


async def at(run: Run, address: str) -> Recipient:
    """Whoever reads an address that the operator gave."""

    def look_up(db: Connection) -> Recipient:
        place = Address.parse(address)
        if room := rooms.find(db, place.channel, place.chat):
            return Recipient(address, room=room)
        if place.channel == "terminal":
            return Recipient(address, run.access.person(db, OPERATOR))
        account = people.at(db, place.channel, place.chat) or people.find(db, place.channel, place.chat)
        person = account and run.access.person(db, account.scope)
        return Recipient(address, person if person and person.role else None)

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
