"""What Mynah remembers for a member, in their app."""

import asyncio

from aiohttp import web
from sqlalchemy import Connection

from bot.access import Principal
from bot.features.app.service import Addon, MenuEntry, Visit
from bot.features.facts import forgetting, service
from bot.features.facts.commands import ORIGINS
from bot.web.paging import Pager
from bot.web.visits import Missing
from i18n import tr, tr_noop
from memory.knowledge import facts
from memory.knowledge.facts import Fact
from memory.scopes import SHARED

LISTED = 50
NO_TURN = 0  # `None` would make it the operator's request

addon = Addon(command="memory", menu=MenuEntry(tr_noop("Memory"), "/memory", "M6 3h12v18l-6-4-6 4z", 50))


@addon.get("/memory")
async def show(visit: Visit) -> web.Response:
    words = visit.text("q").strip()
    read, audience = visit.app.store.read, visit.actor.audience
    found = await (read(facts.matching, audience, words) if words else read(facts.current, audience))
    paged = Pager(visit, LISTED).cut(found[::-1])
    copied = await read(facts.copied, paged.rows)

    def row(fact: Fact) -> tuple[Fact, str, bool]:
        origin = tr("shared") if fact.scope == SHARED or fact.id in copied else tr(ORIGINS[fact.origin])
        return fact, origin, service.may_change(visit.actor, fact)

    return await visit.render("facts/memory.html", facts=paged.showing(map(row, paged)), words=words)


@addon.post("/memory")
async def remember(visit: Visit) -> web.Response:
    visit.require("remember")
    await visit.perform(service.remember, visit.text("text"), "user", "command")
    return visit.done(tr("I will remember that."))


@addon.post("/memory/{id}")
async def edit(visit: Visit) -> web.Response:
    def change(db: Connection, actor: Principal) -> bool:
        old = _fact(db, actor, visit.number("id"))
        twin = facts.same(db, actor.audience, visit.text("text").strip())
        return service.edit(db, actor, old, visit.text("text")) == twin != old

    visit.require("remember")
    merged = await visit.perform(change)
    return visit.done(tr("I knew that already, so the two are now one.") if merged else tr("Saved."))


@addon.post("/memory/{id}/forget")
async def forget(visit: Visit) -> web.Response:
    visit.require("forget")
    fact = await visit.read(_fact, visit.number("id"))
    work = forgetting.forget(visit.app.store, visit.app.home, visit.actor, fact, turn=NO_TURN)
    return _forgotten(visit, await asyncio.shield(work))  # it goes on if the browser leaves


@addon.get("/memory/also/{offer}")
async def matches(visit: Visit) -> web.Response:
    visit.require("forget")
    left = await visit.read(forgetting.remaining_matches, visit.app.home, visit.number("offer"))
    shown = {number: (forgetting.in_words(what), passage) for number, (what, passage) in left.items()}
    return await visit.render("facts/matches.html", offer=visit.number("offer"), matches=shown)


@addon.post("/memory/also/{offer}/remove")
async def forget_matches(visit: Visit) -> web.Response:
    visit.require("forget")
    app, offer = visit.app, visit.number("offer")
    chosen = [visit.number("match")] if visit.text("match") else []
    work = forgetting.forget_matches(app.store, app.home, visit.actor, offer, chosen, NO_TURN)
    outcome = await asyncio.shield(work)
    return _forgotten(visit, outcome, offer if chosen else 0)


def _forgotten(visit: Visit, outcome: forgetting.Forgotten, open_offer: int = 0) -> web.Response:
    offer = outcome.offer or open_offer
    notice = " ".join([tr("Removed, with their copies."), *outcome.caveats])
    return visit.done(notice, f"/app/memory/also/{offer}" if offer else "/app/memory")


def _fact(db: Connection, actor: Principal, number: int) -> Fact:
    if not (found := facts.get(db, actor.audience, [number])):
        raise Missing(tr("That fact has changed, or is gone. Load the page again."))
    return found[0]
