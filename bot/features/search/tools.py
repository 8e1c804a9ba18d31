"""The tool with which the model searches past chats and facts."""

import math
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from agent.context import TurnContext
from agent.tools.base import Result, Tool, ToolError, tool
from memory import rooms
from memory.knowledge import facts
from memory.scopes import Audience
from memory.search import RELEVANT, Filter, Hit, Message, Searcher
from memory.search.excerpts import excerpt, heading
from memory.search.query import Query

HITS = 8
FACTS = 5
BROWSED = 30
HIT_LENGTH = 700
NEIGHBOUR_LENGTH = 240
NOTHING = "Nothing was found. Other words, or fewer filters, may find it."
NOT_KEPT = (
    "[In {where}, talk that was not said to you is not kept, so no search finds it. Try the tool read_room, "
    "and if that has nothing, say that you do not keep it.]"
)


def session_search_tool(searcher: Searcher) -> Tool:
    @tool("read", role="child")
    async def session_search(
        context: TurnContext, query: str, sender: str = "", after: str = "", before: str = ""
    ) -> Result:
        """Search past chats and facts. after, before: ISO dates; an empty query lists all between."""
        zone = context.person.zone
        this_turn = [entry.id for entry in context.history if entry.turn == context.turn.id and entry.id]
        only = Filter(
            sender=sender.strip(),
            after=_moment(after, zone, -math.inf),
            before=_moment(before, zone, math.inf),
            in_view=(context.session, this_turn[0]) if this_turn else (0, 0),
        )
        if only.after >= only.before:
            raise ToolError("`before` must be later than `after`. For one day, give it and the next.")
        asked = Query(query)
        audience = await context.chat.searchable()
        gaps = (
            await context.store.read(_gaps, context, audience) if audience.rooms or not context.direct else ""
        )
        is_filtered = bool(sender or after or before)
        if not asked.terms or (asked.is_empty_talk and is_filtered):
            passages = [await searcher.latest(audience, only, BROWSED)]
            return _result(context, asked, [], passages, set(), gaps)
        hits = await searcher.messages(audience, query, HITS, only, neighbours=1)
        related = [] if is_filtered else await searcher.related("fact", context.audience, query, FACTS)
        ids = [item for item, score in related if score >= RELEVANT]
        known = await context.store.read(facts.marked, context.audience, ids)
        return _result(context, asked, known, _passages(hits, set(this_turn)), {hit.id for hit in hits}, gaps)

    return session_search


def _gaps(db: Connection, context: TurnContext, audience: Audience) -> str:
    searched = (rooms.get(db, scope) for scope in (*audience.own, *dict(audience.rooms)))
    if not any(room and room.mention_only and not room.recording for room in searched):
        return ""
    return NOT_KEPT.format(where="some of the sender's groups" if context.direct else "this group")


def _moment(text: str, zone: ZoneInfo, default: float) -> float:
    if not text.strip():
        return default
    try:
        given = datetime.fromisoformat(text.strip())
        return given.replace(tzinfo=given.tzinfo or zone).timestamp()
    except (ValueError, OverflowError):
        raise ToolError(f"{text!r:.60} is not a date like 2025-03-01 or 2025-03-01T14:30.") from None


def _passages(hits: Sequence[Hit], left_out: set[int]) -> list[list[Message]]:
    """Each hit with its neighbours, best first. Those that overlap become one."""
    passages: list[dict[int, Message]] = []
    for hit in hits:
        passage = {m.id: m for m in (*hit.before, hit, *hit.after) if m.id not in left_out}
        touched = [other for other in passages if not other.keys().isdisjoint(passage)]
        for other in touched[1:]:
            passage |= other
            passages.remove(other)
        if touched:
            touched[0].update(passage)
        else:
            passages.append(passage)
    return [[passage[number] for number in sorted(passage)] for passage in passages]


def _result(
    context: TurnContext,
    query: Query,
    known: list[tuple[facts.Fact, str]],
    passages: list[list[Message]],
    hits: set[int],
    gaps: str,
) -> Result:
    def line(message: Message) -> str:
        where = "" if message.scope in context.audience.scopes else ", in a group"
        text = excerpt(message.text, query, HIT_LENGTH if message.id in hits else NEIGHBOUR_LENGTH)
        return f"[{heading(message, context.person.timezone)}{where}] {text}"

    parts = [
        "\n".join(f"Fact #{fact.id}: {excerpt(fact.text, query, HIT_LENGTH)}{mark}" for fact, mark in known)
    ]
    parts += ["\n".join(map(line, passage)) for passage in passages]
    sources = [message.source for passage in passages for message in passage]
    sources += [fact.source for fact, _ in known]
    found = "\n\n".join(filter(None, parts))
    return Result(f"{found or NOTHING}\n\n{gaps}".strip(), sources)
