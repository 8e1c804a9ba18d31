"""House rules, each person's tools, and oversight of children."""

from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from bot.access import Principal
from bot.features.limits import oversight, permissions, rules
from bot.web.paging import Pager
from bot.web.visits import Page, Visit
from memory.scopes import OPERATOR

LISTED = 100

page = Page("Limits", "/limits", "M12 3 5 6v6c0 4 3 7 7 9 4-2 7-5 7-9V6z", position=95)


@page.get()
async def show(visit: Visit) -> web.Response:
    def read(db: Connection) -> dict[str, Any]:
        everyone = visit.app.access.everyone(db)
        members = [one for one in everyone if one.is_at_least("member") and OPERATOR not in one.scopes]
        members.sort(key=lambda person: not person.is_child)
        shown = Pager(visit, LISTED).cut(members)
        return {
            "rules": rules.listed(db),
            "people": shown.showing(
                (one, permissions.describe(one), oversight.is_on(db, one)) for one in shown
            ),
        }

    context = await visit.app.store.read(read)
    return await visit.render("limits.html", groups=permissions.GROUPS, longest=rules.LONGEST, **context)


@page.post("/rules")
async def add_rule(visit: Visit) -> web.Response:
    return visit.done(await visit.perform(rules.add, visit.text("text")))


@page.post("/rules/{id}/remove")
async def remove_rule(visit: Visit) -> web.Response:
    return visit.done(await visit.perform(rules.remove, visit.number("id")))


@page.post("/{id}/tools")
async def change_tools(visit: Visit) -> web.Response:
    def write(db: Connection, actor: Principal) -> str:
        person, action = visit.app.access.person(db, visit.number("id")), visit.text("action")
        return permissions.change(db, actor, visit.app, person, action, visit.text("names"))

    return visit.done(await visit.perform(write))


@page.post("/{id}/oversight/{state:on|off}")
async def change_oversight(visit: Visit) -> web.Response:
    def write(db: Connection, actor: Principal) -> str:
        person = visit.app.access.person(db, visit.number("id"))
        return oversight.change(db, actor, person, visit.text("state") == "on")

    return visit.done(await visit.perform(write))
