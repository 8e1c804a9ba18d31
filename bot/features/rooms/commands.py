"""`/room`."""

from sqlalchemy import Connection

from adapters.envelope import Address
from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call, bullets
from bot.errors import UserError
from bot.features.rooms import service
from bot.gateway.turns import Reply
from i18n import tr, tr_noop
from memory import outbox, rooms
from memory.identity import waiting_rooms
from memory.identity.waiting_rooms import WaitingRoom
from memory.rooms import Room

SWITCHES = {"mention": "mention_only", "shared": "shared", "recording": "recording"}
NOT_WAITING = tr_noop("That room no longer waits. Mention me there again, or send `/room allow` there.")
# By switch: the question, and the labels of yes and no.
QUESTIONS = {
    "recording": (
        tr_noop("Shall I keep all the room's talk, so that I can search it and sum it up later?"),
        (tr_noop("Keep all its talk"), tr_noop("Keep only what is said to me")),
    ),
    "shared": (
        tr_noop(
            "May the room read the facts and skills that members share with the household? Its "
            "guests could too."
        ),
        (tr_noop("Let it read them"), tr_noop("Do not let it")),
    ),
}


async def room(call: Call[App]) -> str | Reply:
    app = call.app
    words = call.argument.split()
    address = None if call.envelope.direct else call.envelope.address
    if words and (":" in words[-1] or words[-1].startswith("#")) and call.envelope.direct:
        address = await app.store.read(_address, words.pop())
    if address is None and not words:
        return await app.store.read(_listing, app)
    if address is None or address.channel not in app.access.channels:
        raise UserError(
            tr("Send that in the room, or end it with the room's address, such as telegram:-1001234.")
        )
    match [word.lower() for word in words]:
        case []:
            found = await app.store.read(rooms.find, address.channel, address.chat)
            if found is None:
                return tr("This room is not allowed. `/room allow` lets me take part.")
            return escape_markdown(await app.store.read(_described, app, found))
        case ["allow" | "deny" as decision]:
            return _changing(call, address, {"allowed": decision == "allow"})
        case [switch, "on" | "off" as state] if switch in SWITCHES:
            return _changing(call, address, {SWITCHES[switch]: state == "on"})
    raise UserError(tr("Write `{command}`.", command=f"/room {tr(call.usage)}"))


def _address(db: Connection, word: str) -> Address:
    if word.startswith("#"):
        known: list[Room | WaitingRoom] = [*rooms.every(db), *waiting_rooms.pending(db)]
        if not (found := next((one for one in known if waiting_rooms.code(one.address) == word), None)):
            raise UserError(tr(NOT_WAITING))
        return Address(found.channel, found.chat)
    try:
        return Address.parse(word)
    except ValueError as error:
        raise UserError(escape_markdown(str(error))) from None


def _changing(call: Call[App], address: Address, values: dict[str, bool]) -> Reply:
    """Allowing a room asks each open question in a message of its own."""
    place = (address.channel, address.chat, "" if call.envelope.direct else call.envelope.chat_name)

    def store(db: Connection) -> None:
        changed, news = service.change_quietly(db, call.principal, call.app.access, *place, **values)
        text = escape_markdown(_described(db, call.app, changed, is_here=call.lane == changed.address))
        if call.lane == changed.address:
            text = f"{text}\n\n{news}".strip()
        else:
            service.announce(db, changed, news)
        asked = [switch for switch in QUESTIONS if values.get("allowed") and not getattr(changed, switch)]
        if not service.hears_all(call.app.access, address.channel):
            asked = [switch for switch in asked if switch != "recording"]
        reply.text = text
        for switch in asked:
            outbox.add(db, call.run.message(reply.text, reply.buttons))
            reply.text, reply.buttons = _question(call, changed, switch)

    reply = Reply(store=store)
    return reply


def _question(call: Call[App], asked_of: Room, switch: str) -> tuple[str, list[tuple[str, str]]]:
    question, (yes, no) = QUESTIONS[switch]
    where = f" {waiting_rooms.code(asked_of.address)}" if call.envelope.direct else ""
    return tr(question), [(tr(yes), f"/room {switch} on{where}"), (tr(no), f"/room {switch} off{where}")]


def _listing(db: Connection, app: App) -> str:
    known = [_described(db, app, found) for found in rooms.every(db)]
    waiting = [
        f"{one.name or tr('Room')} ({one.address}): {tr('waits to be allowed')}"
        for one in waiting_rooms.pending(db)
    ]
    return bullets([*known, *waiting], tr("None yet."))


def _described(db: Connection, app: App, found: Room, *, is_here: bool = False) -> str:
    states = [
        tr("allowed") if app.access.allows(db, found) else tr("not allowed"),
        tr("answers mentions") if found.mention_only else tr("answers everything"),
        *([tr("reads shared memory")] if found.shared else []),
        *([tr("all messages are recorded")] if found.recording else []),
    ]
    address = "" if is_here else f" ({found.address})"
    return f"{found.name or tr('Room')}{address}: {', '.join(states)}"
