"""Commands about oneself: who I am, my time zone, and my other accounts."""

from contextlib import suppress
from datetime import datetime
from functools import partial

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.gateway.turns import Reply
from memory import inbox, outbox, people
from memory.errors import Outage
from memory.identity import linking
from memory.outbox import OutboxMessage
from memory.people import Account
from memory.store import BRIEFLY
from scheduler.zones import find_zone

NO_SUCH_CODE = "That code is unknown, used or expired. Send /link from your other account to get a new one."


def named(account: Account) -> str:
    return escape_markdown(f"{account.name} ({account.channel}:{account.user_id})")


async def whoami(call: Call[App]) -> str:
    person = call.person
    lines = [
        f"Person number {person.id}, with {f'the {person.role}' if person.role else 'no'} role",
        f"Accounts: {', '.join(map(named, person.accounts))}",
        f"Time zone: {escape_markdown(person.timezone) or 'not set; /timezone sets it'}",
    ]
    return "\n".join(f"- {line}" for line in lines)


async def timezone(call: Call[App]) -> str | Reply:
    if not call.argument:
        known = escape_markdown(call.person.timezone) or "not set"
        return f"Your time zone is {known}. To change it, write something like /timezone Europe/Berlin."
    zone = find_zone(call.argument)

    def store(db: Connection) -> None:
        for account in call.person.accounts:
            people.change(db, account.scope, timezone=zone.key)

    text = f"Your time zone is now {escape_markdown(zone.key)}, where it is {datetime.now(zone):%H:%M}."
    return Reply(text, store=store)


async def link(call: Call[App]) -> Reply:
    if not call.envelope.direct:
        raise UserError("Send /link in our direct chat: its code must stay between us.")
    me = call.person.account
    match call.argument.split():
        case []:
            return Reply.written(lambda db: _instructions(linking.offer(db, me.scope)))
        case [code]:
            return Reply(store=lambda db: _enter(db, me, code))
        case [decision, code] if decision.lower() in ("confirm", "cancel"):
            return Reply.written(lambda db: _decide(db, me, code, decision.lower() == "confirm"))
    raise UserError("Write /link to get a code, or /link CODE to enter one.")


def _instructions(code: str) -> str:
    return f"Within {linking.LIFETIME // 60} minutes, send me `/link {code}` from your other account."


def _enter(db: Connection, me: Account, code: str) -> None:
    """Both sides confirm, since either could have been talked into this by the other."""
    offer = linking.find(db, code)
    if offer is None or offer.second is not None:
        raise UserError(NO_SUCH_CODE)
    other = people.get(db, offer.first)
    if other.person == me.person:
        raise UserError("Send that code from an account that is not linked to this one yet.")
    linking.change(db, offer.code, author=me.scope)
    buttons = [("Link", f"/link confirm {offer.code}"), ("Cancel", f"/link cancel {offer.code}")]
    for reader, about in ((me, other), (other, me)):
        text = f"Is {named(about)} you? If you link, that account can read all that I know about you."
        outbox.add(db, OutboxMessage(address=reader.address, text=text, buttons=buttons, scope=reader.scope))


def _decide(db: Connection, me: Account, code: str, agrees: bool) -> str:
    offer = linking.find(db, code)
    if offer is None or offer.second is None or me.scope not in (offer.first, offer.second):
        raise UserError(NO_SUCH_CODE)
    first = me.scope == offer.first
    if agrees and not (offer.second_agrees if first else offer.first_agrees):
        linking.change(db, offer.code, **{"first_agrees" if first else "second_agrees": True})
        return "Now confirm it in the other chat too."
    linking.withdraw(db, offer.code)
    if agrees:
        linking.link(db, offer.first, offer.second)
    text = "Your accounts are linked, and share one memory." if agrees else "The link was cancelled."
    other = people.get(db, offer.second if first else offer.first)
    outbox.add(db, OutboxMessage(address=other.address, text=text, scope=other.scope))
    return text


async def unlink(call: Call[App]) -> str:
    from agent import removing
    from memory.removal import withdrawal

    app, turn, me = call.app, call.run.turn, [call.person.account.scope]
    others = turn.payload.get("others") or [a.scope for a in call.person.accounts if a.scope not in me]
    if not others:
        raise UserError("This account is not linked to any other.")

    def part(db: Connection) -> None:
        linking.unlink(db, me[0])
        inbox.change(db, turn, payload=turn.payload | {"others": others})

    if "others" not in turn.payload:
        await call.run.step(part)
    for scopes, lost in ((me, others), (others, me)):
        own_rooms = await _present_in(app, scopes[0])
        copies = partial(withdrawal.unlinked, scopes=scopes, others=lost, own_rooms=own_rooms)
        await removing.remove(app.store, app.home, copies, sparing=turn.id)
    done = "This account now stands alone. Each account keeps what was said through it, and only that."
    return done if await app.store.scrub(BRIEFLY) else f"{done} {removing.NOT_YET_SCRUBBED}"


async def _present_in(app: App, account: int) -> set[int]:
    """The rooms that the person is in now. One that they have left may have been read through the link."""
    person, present = await app.store.read(app.access.person, account), set()
    for room in await app.rights.rooms_of(person):
        with suppress(Outage):  # when in doubt, the copies go
            if await app.rights.is_in(person, room):
                present.add(room.scope)
    return present


def is_open_offer(db: Connection, code: str) -> bool:
    """A member's second account is a stranger until it is linked."""
    offer = linking.find(db, code)
    return offer is not None and offer.second is None


def install(app: App) -> None:
    add = app.commands.add
    add("whoami", "Show your role, accounts and time zone", whoami, role=None, immediate=True, private=True)
    add("timezone", "Show or set your time zone", timezone, usage="[ZONE]", role="guest")
    add(
        "link",
        "Join your accounts on several platforms",
        link,
        usage="[CODE]",
        role=None,
        immediate=True,
        admission_check=is_open_offer,
    )
    add("unlink", "Take this account out of your linked ones", unlink, role=None, private=True)
