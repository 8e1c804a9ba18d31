"""The facts that Mynah keeps: by owner, time and relevance, each with its history, sources and neighbours."""

import math
from dataclasses import dataclass
from itertools import chain, combinations

from aiohttp import web
from msgspec.structs import replace
from sqlalchemy import Connection

from bot.access import Principal
from bot.errors import UserError
from bot.features.facts import forgetting, service
from bot.web.paging import Pager
from bot.web.visits import Page, Visit, found
from memory.knowledge import facts
from memory.knowledge.facts import Fact
from memory.reports import dashboard, searching
from memory.scopes import SHARED, Audience
from memory.search.query import Query

LISTED = 50
SOURCES = 20
NEIGHBOURS = 8
ALIKE = 0.1  # the least score of a neighbour in the drawing; low, so that weak matches show too

page = Page("Memory", "/memory", "M6 3h12v18l-6-4-6 4z", position=40)


@dataclass
class Node:
    fact: Fact
    x: float  # per cent
    y: float
    linked: bool  # a review compared the two; otherwise they are only alike


@page.get()
async def show(visit: Visit) -> web.Response:
    app = visit.app
    words = visit.text("q").strip()
    owner = visit.number("owner")
    order = visit.text("order")
    pager = Pager(visit, LISTED)
    scores = {}
    if words:
        audience = await app.searcher.everything()
        if owner:
            audience = found(Audience(owner) if owner in audience.scopes else None, "owner")
        scores = dict(await app.searcher.related("fact", audience, words, LISTED))
        ids = pager.cut(
            await app.store.read(searching.fact_ids, audience.scopes, Query(words), scores, order)
        )
        listed = ids.showing(await app.store.read(facts.get, audience, ids.rows))
    else:
        rows = await app.store.read(dashboard.current_facts, owner, order == "oldest", pager.skip, LISTED + 1)
        listed = pager.cut(rows, pager.skip)
    return await visit.render(
        "memory.html",
        facts=listed,
        scores=scores,
        counts=await app.store.read(dashboard.fact_counts),
        words=words,
        owner=owner,
        order=order,
    )


@page.get("/{id}")
async def detail(visit: Visit) -> web.Response:
    store = visit.app.store
    fact = found(await store.read(dashboard.fact, visit.number("id")), "fact")
    if fact.replaced_by:
        return web.Response(status=303, headers={"Location": f"{page.path}/{fact.replaced_by}"})
    audience = replace(await store.read(service.with_linked, fact.scope), shared=fact.scope != SHARED)
    alike = await visit.app.searcher.related("fact", audience, fact.text, NEIGHBOURS + 1)
    ids = dict.fromkeys([*fact.related, *(other for other, score in alike if score >= ALIKE)])
    near = (await store.read(facts.get, audience, [other for other in ids if other != fact.id]))[:NEIGHBOURS]
    nodes = [_node(fact, other, 2 * math.pi * number / len(near)) for number, other in enumerate(near)]
    history = await store.read(facts.history, audience, fact.id)
    sources = list(chain(*(await store.read(facts.sources, [v.id for v in (fact, *history)])).values()))
    ids_of_sources = Pager(visit, SOURCES, "sources").cut(sorted(set(sources)))
    return await visit.render(
        "fact.html",
        fact=fact,
        history=Pager(visit, SOURCES, "history").cut(history),
        sources=ids_of_sources.showing(await store.read(dashboard.messages_with_ids, ids_of_sources.rows)),
        nodes=nodes,
        edges=[(a, b) for a, b in combinations(nodes, 2) if _are_linked(a.fact, b.fact)],
    )


@page.post("/{id}")
async def edit(visit: Visit) -> web.Response:
    def save(db: Connection, actor: Principal) -> tuple[Fact, str]:
        old = _current(db, visit)
        twin = facts.same(db, Audience(old.scope), visit.text("text").strip())
        new = service.edit(db, actor, old, visit.text("text"))
        if new.id == old.id:
            return new, "Nothing was changed."
        if twin and twin.id == new.id:
            return new, f"Fact {new.id} already says that, so fact {old.id} is merged into it."
        return new, "Saved."

    fact, outcome = await visit.perform(save)
    return visit.done(outcome, f"{page.path}/{fact.id}")


@page.post("/{id}/forget")
async def forget(visit: Visit) -> web.Response:
    app = visit.app
    fact = await app.store.read(_current, visit)
    outcome = await forgetting.forget(app.store, app.home, await app.store.read(app.access.operator), fact)
    return _forgotten(visit, "That fact is forgotten.", outcome)


@page.get("/also/{id}")
async def matches(visit: Visit) -> web.Response:
    app = visit.app
    offer = visit.number("id")
    actor = await app.store.read(app.access.operator)
    left = await app.store.read(forgetting.remaining_matches, actor, app.home, offer)
    return await visit.render("matches.html", offer=offer, matches=left)


@page.post("/also/{id}")
@page.post("/also/{id}/{match}")
async def forget_matches(visit: Visit) -> web.Response:
    app = visit.app
    actor = await app.store.read(app.access.operator)
    chosen = [visit.number("match")] if visit.number("match") else []
    outcome = await forgetting.forget_matches(app.store, app.home, actor, visit.number("id"), chosen)
    return _forgotten(visit, "Those words are removed, with their copies.", outcome)


def _forgotten(visit: Visit, done: str, outcome: forgetting.Forgotten) -> web.Response:
    done = " ".join([done, *outcome.caveats])
    return visit.done(done, f"{page.path}/also/{outcome.offer}" if outcome.offer else page.path)


def _current(db: Connection, visit: Visit) -> Fact:
    fact = found(dashboard.fact(db, visit.number("id")), "fact")
    if fact.replaced_by:
        raise UserError("This fact has changed since you opened it. Load the page again to see how.")
    return fact


def _are_linked(one: Fact, other: Fact) -> bool:
    return one.id in other.related or other.id in one.related


def _node(centre: Fact, fact: Fact, angle: float) -> Node:
    x, y = 50 + 38 * math.sin(angle), 50 - 38 * math.cos(angle)
    return Node(fact, round(x, 1), round(y, 1), _are_linked(centre, fact))
