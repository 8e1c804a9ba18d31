"""People and their roles, strangers who wait, rooms, today's budgets, API tokens, and the audit log."""

from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from bot.access import Principal
from bot.features.people import service
from bot.features.rooms import service as room_service
from bot.features.tokens import service as tokens
from bot.features.usage.service import raise_caps, todays_totals
from bot.web.visits import Page, Visit, found
from memory import rooms
from memory.identity import audit, pairing
from memory.models import usage
from memory.scopes import OPERATOR

LISTED = 100
SHOWN_BUDGETS = 12
SHOWN_ACTIONS = 12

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
    skip = visit.number("skip")

    def read(db: Connection) -> dict[str, Any]:
        totals = todays_totals(db, budget)
        everyone = sorted(access.everyone(db), key=lambda person: person.role is None)
        return {
            "people": [service.described(person) for person in everyone[skip : skip + LISTED]],
            "following": skip + LISTED if len(everyone) > skip + LISTED else 0,
            "strangers": pairing.pending(db),
            "rooms": [(room, access.allows(db, room)) for room in rooms.every(db)],
            "totals": [(total, usage.account_name(db, total.account)) for total in totals[:SHOWN_BUDGETS]],
            "tokens": tokens.listed(db),
            "actions": audit.latest(db, SHOWN_ACTIONS),
        }

    context = await visit.app.store.read(read)
    return await visit.render("people.html", budget=budget, operator=OPERATOR, **context)


@page.post("/pair")
async def pair(visit: Visit) -> web.Response:
    return visit.done(await visit.perform(service.pair, visit.text("code"), visit.text("role")))


@page.post("/{id}/{action:role|block|unblock}")
async def change(visit: Visit) -> web.Response:
    access = visit.app.access

    def write(db: Connection, actor: Principal) -> str:
        person = access.person(db, visit.number("id"))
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
    await visit.perform(raise_caps, visit.app.models.budget, visit.text("account"))
    return visit.done("That cap has one more day's allowance, for today only.")


@page.post("/tokens/{id}/revoke")
async def revoke(visit: Visit) -> web.Response:
    await visit.perform(tokens.revoke, visit.number("id"))
    return visit.done("That token is revoked.")
