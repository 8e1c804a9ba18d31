"""A person's time zone, linking the accounts that they have on several platforms, and unlinking one."""

from collections.abc import Sequence
from functools import partial

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.access import Access, Principal
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.limits import service as limits
from i18n import speaking, tr, tr_noop
from memory import inbox, outbox, people, provenance
from memory.identity import linking
from memory.outbox import OutboxMessage
from memory.people import Account
from memory.store import SCRUB_TIMEOUT

NO_SUCH_CODE = tr_noop(
    "That code is unknown, used or expired. Send /link from your other account to get a new one."
)


def named(account: Account) -> str:
    return escape_markdown(f"{account.name} ({account.channel}:{account.user_id})")


def set_timezone(db: Connection, actor: Principal, zone: str) -> None:
    for scope in actor.person.scopes:
        people.change(db, scope, timezone=zone)


def enter_code(db: Connection, actor: Principal, access: Access, code: str) -> None:
    """Asks both accounts to confirm, since either could have been talked into this by the other."""
    me = actor.person.account
    offer = linking.find(db, code)
    if offer is None or offer.author is not None:
        raise UserError(tr(NO_SUCH_CODE))
    other = people.get(db, offer.scope)
    if other.person == me.person:
        raise UserError(tr("Send that code from an account that is not linked to this one yet."))
    limits.check_link(access.person(db, me.scope), access.person(db, other.scope))
    linking.change(db, offer.code, author=me.scope)
    for reader, about in ((me, other), (other, me)):
        with speaking(access.locale_of(db, reader.scope)):
            text = tr(
                "Is {account} you? If you link, that account can read all that I know about you.",
                account=named(about),
            )
            buttons = [
                (tr("Link"), f"/link confirm {offer.code}"),
                (tr("Cancel"), f"/link cancel {offer.code}"),
            ]
        outbox.add(db, OutboxMessage(address=reader.address, text=text, buttons=buttons, scope=reader.scope))


def decide(db: Connection, actor: Principal, access: Access, code: str, agrees: bool) -> str:
    offer = linking.find(db, code)
    if offer is None or offer.author is None or actor.id not in (offer.scope, offer.author):
        raise UserError(tr(NO_SUCH_CODE))
    first = actor.id == offer.scope
    if agrees and not (offer.second_agrees if first else offer.first_agrees):
        linking.change(db, offer.code, **{"first_agrees" if first else "second_agrees": True})
        return tr("Now confirm it in the other chat too.")
    linking.withdraw(db, offer.code)
    if agrees:
        limits.check_link(access.person(db, offer.scope), access.person(db, offer.author))
        linking.link(db, offer.scope, offer.author)
        limits.linked(db, access.person(db, offer.scope))
    text = (
        tr_noop("Your accounts are linked, and share one memory.")
        if agrees
        else tr_noop("The link was cancelled.")
    )
    other = people.get(db, offer.author if first else offer.scope)
    with speaking(access.locale_of(db, other.scope)):
        outbox.add(db, OutboxMessage(address=other.address, text=tr(text), scope=other.scope))
    return tr(text)


async def unlink(call: Call[App]) -> str:
    """The turn's payload keeps the other accounts, so that an attempt after a crash finishes the removal."""
    from agent import removing
    from memory.removal import withdrawal

    app = call.app
    turn = call.run.turn
    me = [call.principal.id]
    others = turn.payload.get("others") or [scope for scope in call.person.scopes if scope not in me]
    if not others:
        raise UserError(tr("This account is not linked to any other."))

    def part(db: Connection) -> None:
        limits.unlinked(db, app.access.person(db, call.principal.id), call.principal.id)
        linking.unlink(db, call.principal.id)
        inbox.change(db, turn, payload=turn.payload | {"others": others})

    if "others" not in turn.payload:
        await call.run.step(part)
    for scopes, lost in ((me, others), (others, me)):
        # Not a room that they have left, which they may have read only through the link.
        person = await app.store.read(app.access.person, scopes[0])
        own_rooms = {room.scope for room in await app.rights.current_rooms(person)}
        copies = partial(withdrawal.unlinked, scopes=scopes, others=lost, own_rooms=own_rooms)
        await removing.remove(app.store, app.home, copies, sparing=turn.id)
    await call.run.step(_note_shared_past, call.principal.id, others)
    done = tr("This account now stands alone. Each account keeps what was said through it, and only that.")
    return done if await app.store.scrub(SCRUB_TIMEOUT) else f"{done} {tr(removing.NOT_YET_SCRUBBED)}"


def _note_shared_past(db: Connection, me: int, others: Sequence[int]) -> None:
    """A third person's words may have come through the other's facts, and must go if they are erased."""
    provenance.note_reader(db, me, map(provenance.person, others))
    for other in others:
        provenance.note_reader(db, other, [provenance.person(me)])


def is_open_offer(db: Connection, code: str) -> bool:
    """A member's second account is a stranger until it is linked."""
    offer = linking.find(db, code)
    return offer is not None and offer.author is None
