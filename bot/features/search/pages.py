"""Everyone's conversations: a list, a search, and each turn as a timeline."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from aiohttp import web
from sqlalchemy import Connection, Row

from bot.web.visits import Page, Visit, found
from memory import sessions
from memory.reports import dashboard
from memory.reports.dashboard import NEWEST, StoredMessage
from memory.scopes import Audience
from memory.search.excerpts import excerpt
from memory.search.query import Query

LISTED = 30
MESSAGES = 60
LEAD = 6  # messages shown before one that was searched for

page = Page("Conversations", "/conversations", "M3 5h13v9H8l-5 3zM19 9h2v12l-4-3h-7v-1", position=30)


@dataclass(eq=False)
class Step:
    time: float
    kind: str  # a message's role, "model" or "question"
    what: Any
    arguments: str = ""  # of a tool


@dataclass
class Timeline:
    """One turn, or a stretch of messages that had none, as imported ones do."""

    turn: Row[Any] | None
    steps: list[Step]
    cost: float
    tokens: int


@page.get()
async def show(visit: Visit) -> web.Response:
    app = visit.app
    words = visit.text("q").strip()
    owner = visit.number("owner")
    if words:
        audience = Audience(owner) if owner else await app.searcher.everything()
        asked = Query(words)
        hits = [
            (h, excerpt(h.text, asked, 280)) for h in await app.searcher.messages(audience, words, LISTED)
        ]
        return await visit.render("conversations.html", hits=hits, words=words, owner=owner)
    rows = await app.store.read(dashboard.conversations, owner, visit.number("before", NEWEST), LISTED + 1)
    older = rows[LISTED - 1].last if len(rows) > LISTED else 0
    return await visit.render("conversations.html", rows=rows[:LISTED], older=older, words="", owner=owner)


@page.get("/turn/{id}")
async def find_turn(visit: Visit) -> web.Response:
    def place(db: Connection) -> tuple[int, int] | None:
        turn = dashboard.turns(db, [visit.number("id")]).get(visit.number("id"))
        return turn and dashboard.place_of_turn(db, turn)

    session, message = found(await visit.app.store.read(place), "turn in any transcript")
    return web.Response(status=303, headers={"Location": f"{page.path}/{session}?at={message}#m{message}"})


@page.get("/{id}")
async def transcript(visit: Visit) -> web.Response:
    def read(db: Connection) -> dict[str, Any]:
        session = found(sessions.get(db, visit.number("id")), "conversation")
        if at := visit.number("at"):
            said = dashboard.messages_before(db, session.id, at, LEAD)
            said += dashboard.messages_from(db, session.id, at, MESSAGES)
        else:
            said = dashboard.messages_before(db, session.id, visit.number("before", NEWEST), MESSAGES)
        later = dashboard.messages_from(db, session.id, said[-1].id + 1, 1) if said else []
        return {
            "session": session,
            "timelines": _timelines(db, said),
            "earlier": said[0].id if said and dashboard.messages_before(db, session.id, said[0].id, 1) else 0,
            "later": later[0].id if later else 0,
        }

    return await visit.render("conversation.html", **await visit.app.store.read(read))


def _timelines(db: Connection, said: list[StoredMessage]) -> list[Timeline]:
    ids = {message.turn for message in said if message.turn}
    turns = dashboard.turns(db, ids)
    calls = dashboard.model_calls(db, ids)
    questions = dashboard.asked(db, ids)
    timelines = []
    for turn, messages in groupby(said, key=lambda message: message.turn):
        own = [call for call in calls if call.turn == turn]
        events = [Step(call.time, "model", call) for call in own]
        events += [Step(asked.asked, "question", asked) for asked in questions if asked.turn == turn]
        cost = sum(call.cost or 0 for call in own)
        tokens = sum(call.input + call.output for call in own)
        timelines.append(Timeline(turns.get(turn or 0), _interleaved(messages, events), cost, tokens))
    return timelines


def _interleaved(messages: Iterable[StoredMessage], events: list[Step]) -> list[Step]:
    waiting = sorted(events, key=lambda step: step.time)
    steps = []
    arguments: dict[str, str] = {}
    for message in messages:
        due = [step for step in waiting if step.time <= message.time]
        # A call may be recorded a moment after its answer, but belongs before it.
        if message.role == "assistant" and not any(step.kind == "model" for step in due):
            due += [step for step in waiting if step.kind == "model"][:1]
        waiting = [step for step in waiting if step not in due]
        arguments |= {call.id: call.arguments for call in message.detail.tool_calls}
        called_with = arguments.get(message.detail.tool_call_id, "")
        steps += [*due, Step(message.time, message.role, message, called_with)]
    return steps + waiting
