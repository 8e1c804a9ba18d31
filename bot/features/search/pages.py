"""Everyone's conversations: a list, a search, and each turn as a timeline."""

from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from bot.features.search.timelines import timelines_of, without_messages
from bot.web.paging import Paged, Pager
from bot.web.templating import query
from bot.web.visits import Page, Visit, found
from memory import people, sessions
from memory.reports import dashboard, searching
from memory.reports.dashboard import NEWEST, StoredMessage
from memory.scopes import Audience
from memory.search.excerpts import excerpt
from memory.search.query import Query

LISTED = 30
MESSAGES = 60
LEAD = 6  # messages shown before one that was searched for

page = Page("Conversations", "/conversations", "M3 5h13v9H8l-5 3zM19 9h2v12l-4-3h-7v-1", position=30)


@page.get()
async def show(visit: Visit) -> web.Response:
    words = visit.text("q").strip()
    owner = visit.number("owner")
    pager = Pager(visit, LISTED)
    if words:
        hits = await _search(visit, words, owner, pager)
        return await visit.render("conversations.html", rows=hits, words=words, owner=owner)
    rows = await visit.app.store.read(dashboard.conversations, owner, pager.skip, LISTED + 1)
    return await visit.render("conversations.html", rows=pager.cut(rows, pager.skip), words="", owner=owner)


async def _search(visit: Visit, words: str, owner: int, pager: Pager) -> Paged[StoredMessage]:
    store, searcher = visit.app.store, visit.app.searcher
    if owner:
        accounts = await store.read(people.linked, owner)
        audience = Audience(owner, tuple(one.scope for one in accounts if one.scope != owner))
    else:
        audience = await searcher.everything()
    asked = Query(words)
    ranked = await searcher.messages(audience, words, LISTED)
    ids = pager.cut(await store.read(searching.message_ids, audience.scopes, asked, ranked, pager.limit))
    hits = await store.read(dashboard.messages_with_ids, ids.rows)
    for hit in hits:
        hit.text = excerpt(hit.text, asked, 280)
    return ids.showing(hits)


@page.get("/turn/{id}")
async def find_turn(visit: Visit) -> web.Response:
    store = visit.app.store
    number = visit.number("id")
    turn = found((await store.read(dashboard.turns, [number])).get(number), "turn")
    if not (place := await store.read(dashboard.place_of_turn, turn)):
        return await visit.render("turn.html", timeline=await store.read(without_messages, turn))
    session, message = place
    return web.Response(status=303, headers={"Location": f"{page.path}/{session}?at={message}#m{message}"})


@page.get("/{id}")
async def transcript(visit: Visit) -> web.Response:
    """Its pages go by messages' ids, so that they stay as they are while the conversation grows."""

    def read(db: Connection) -> dict[str, Any]:
        session = found(sessions.get(db, visit.number("id")), "conversation")
        if at := visit.number("at"):
            said = dashboard.messages_before(db, session.id, at, LEAD)
            said += dashboard.messages_from(db, session.id, at, MESSAGES)
        elif first := visit.number("from"):
            said = dashboard.messages_from(db, session.id, first, MESSAGES)
        else:
            said = dashboard.messages_before(db, session.id, visit.number("before", NEWEST), MESSAGES)
        timelines = Paged(timelines_of(db, said))
        if said and dashboard.messages_before(db, session.id, said[0].id, 1):
            timelines.back = query(before=said[0].id)
        if said and (later := dashboard.messages_from(db, session.id, said[-1].id + 1, 1)):
            timelines.forward = query(**{"from": later[0].id})
        return {"session": session, "timelines": timelines}

    return await visit.render("conversation.html", **await visit.app.store.read(read))
