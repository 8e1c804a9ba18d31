"""People and their roles, strangers who wait, rooms, today's budgets, API tokens, and the audit log."""

from collections.abc import Sequence
from typing import Any, TypeVar

from aiohttp import web
from msgspec.structs import replace
from sqlalchemy import Connection

from bot.access import Access, Principal
from bot.errors import UserError
from bot.features.people import service
from bot.features.rooms import service as room_service
from bot.features.tokens import service as tokens
from bot.features.usage.service import raise_caps, reset_cap, todays_totals
from bot.web.paging import Paged, Pager
from bot.web.visits import Page, Visit, found
from memory import rooms
from memory.identity import audit, pairing
from memory.models.usage import Total
from memory.people import Account
from memory.reports import dashboard, naming
from memory.scopes import OPERATOR

T = TypeVar("T")
LISTED = 100
LISTED_IN_CARD = 12

page = Page(
    "People",
    "/people",
    "M9 4a3 3 0 1 0 0 7 3 3 0 0 0 0-7zM3 20a6 6 0 0 1 12 0M16 4a3.6 3.6 0 0 1 0 7M18 15q3 2 3 5",
    position=90,
)


@page.get()
async def show(visit: Visit) -> web.Response:
    access = visit.app.access
    budget = visit.app.models.budget

    def paged(name: str, rows: Sequence[T]) -> Paged[T]:
        return Pager(visit, LISTED_IN_CARD, name).cut(rows)

    def read(db: Connection) -> dict[str, Any]:
        totals = paged("totals", todays_totals(db, budget))
        actions = paged("actions", audit.latest(db, Pager(visit, LISTED_IN_CARD, "actions").limit))
        owners = dashboard.owners(db)
        return {
            "people": Pager(visit, LISTED, "people").cut(_everyone(db, access)),
            "strangers": paged("strangers", pairing.pending(db)),
            "rooms": paged("rooms", [(room, access.allows(db, room)) for room in rooms.every(db)]),
            "totals": totals.showing((total, naming.of_account(db, total.account)) for total in totals),
            "tokens": paged("tokens", tokens.listed(db)),
            "actions": actions.showing((one, naming.of_action(db, one, owners)) for one in actions),
        }

    context = await visit.app.store.read(read)
    return await visit.render("people.html", budget=budget, operator=OPERATOR, **context)


def _everyone(db: Connection, access: Access) -> list[dict[str, Any]]:
    """With those whom only the config knows of. `configured` is the role that it alone would give."""
    known = access.everyone(db)
    met = {(account.channel, account.user_id) for person in known for account in person.accounts}
    unmet = [
        Account(0, 0, channel, user, f"{channel}:{user}")
        for channel, config in access.channels.items()
        for user in dict.fromkeys([*config.admins, *(() if config.allow == "workspace" else config.allow)])
        if (channel, user) not in met
    ]
    rows = []
    for person in [*known, *(access.persons([account])[0] for account in unmet)]:
        [as_configured] = access.persons([replace(account, role=None) for account in person.accounts])
        rows.append(
            service.described(person) | {"configured": as_configured.role, "met": person.account.is_met}
        )
    return sorted(rows, key=lambda row: row["role"] in ("none", "blocked"))


@page.post("/pair")
async def pair(visit: Visit) -> web.Response:
    return visit.done(await visit.perform(service.pair, visit.text("code"), visit.text("role")))


@page.post("/turn-down")
async def turn_down(visit: Visit) -> web.Response:
    return visit.done(await visit.perform(service.turn_down, visit.app.access, visit.text("code")))


@page.post("/{id}/{action:role|block|unblock}")
async def change(visit: Visit) -> web.Response:
    access = visit.app.access

    def write(db: Connection, actor: Principal) -> str:
        if scope := visit.number("id"):
            person = access.person(db, scope)
        else:  # only the config knows of them
            person = access.find_person(db, visit.text("account"), create=True)
        if visit.text("action") == "role":
            service.set_role(db, actor, access, person, visit.text("role"))
        else:
            service.block(db, actor, person, visit.text("action") == "block")
        role = service.described(access.person(db, person.id))["role"]
        state = {"blocked": "is blocked", "none": "has no role"}.get(role, f"has the {role} role")
        return f"{person.name} {state}."

    return visit.done(await visit.perform(write))


@page.post("/rooms/{id}/{action:allow|deny}")
async def change_room(visit: Visit) -> web.Response:
    allowed = visit.text("action") == "allow"
    room = found(await visit.app.store.read(rooms.get, visit.number("id")), "room")
    await visit.perform(
        room_service.change_room, visit.app.access, room.channel, room.chat, room.name, allowed=allowed
    )
    return visit.done("Mynah takes part in that room." if allowed else "Mynah ignores that room.")


@page.post("/budgets/raise")
async def raise_budget(visit: Visit) -> web.Response:
    budget = visit.app.models.budget
    await visit.perform(lambda db, actor: raise_caps(db, actor, budget, _cap_as_seen(db, visit).account))
    return visit.done("That cap has one more day's allowance, for today only.")


@page.post("/budgets/lower")
async def lower_budget(visit: Visit) -> web.Response:
    await visit.perform(lambda db, actor: reset_cap(db, actor, _cap_as_seen(db, visit)))
    return visit.done("That cap is back at what the config says.")


def _cap_as_seen(db: Connection, visit: Visit) -> Total:
    totals = {total.account: total for total in todays_totals(db, visit.app.models.budget)}
    total = found(totals.get(visit.text("account")), "cap today")
    if total.allowances != visit.number("seen", 1):
        raise UserError("That cap has changed since you opened this page. Load it again to see how.")
    return total


@page.post("/tokens/{id}/revoke")
async def revoke(visit: Visit) -> web.Response:
    await visit.perform(tokens.revoke, visit.number("id"))
    return visit.done("That token is revoked.")
