"""Finds the few facts and past messages that bear on a new message, without being asked."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial

from sqlalchemy import Connection

from agent.agent import Notes
from agent.context import TurnContext
from agent.models.tokens import estimate_tokens
from memory import provenance
from memory.config import MemoryConfig
from memory.knowledge import facts
from memory.knowledge.facts import Fact
from memory.provenance import Source
from memory.search import RECALL_TIMEOUT, RELEVANT, Filter, Hit, Message, Searcher, words
from memory.search.excerpts import excerpt, heading, speaker
from memory.search.hits import WORTH_A_LOOK
from memory.search.query import Query
from memory.sessions import Epoch

MOST_FACTS = 4
MOST_HITS = 3
CONSIDERED = 6
SHARE_OF_BEST = 0.6  # what is much less relevant than the best is left out
FACT_LENGTH = 600
MESSAGE_LENGTH = 360


class Recall:
    def __init__(self, searcher: Searcher, config: MemoryConfig) -> None:
        self._searcher = searcher
        self._config = config

    async def __call__(self, context: TurnContext, text: str) -> Notes | None:
        query = Query(text)
        if query.is_empty_talk:
            return None
        summarised = context.summary.covers if context.summary else 0
        only = Filter(in_view=(context.session, summarised + 1))
        find_messages = partial(self._searcher.messages, neighbours=1, least=WORTH_A_LOOK)
        related, hits = await asyncio.gather(
            self._searcher.related("fact", context.audience, text, 2 * MOST_FACTS, timeout=RECALL_TIMEOUT),
            find_messages(context.audience, text, CONSIDERED, only, timeout=RECALL_TIMEOUT),
        )
        fact_ids = [item for item, score in related if score >= max(RELEVANT, SHARE_OF_BEST * related[0][1])]
        if not fact_ids and not hits:
            return None
        epoch = context.epoch or Epoch(system="", basis="", after=0)
        copying = [
            e.id for e in context.history if e.id > epoch.after and (e.detail.notes or e.role == "tool")
        ]

        def look_up(db: Connection) -> tuple[list[tuple[Fact, str]], set[int]]:
            """The facts that are not in the prompt yet, and the ids of the messages that already are."""
            copied = {(edge.source, edge.source_id) for edge in provenance.into(db, "messages", copying)}
            new = [item for item in fact_ids if ("facts", item) not in copied]
            return facts.marked(db, context.audience, new), {i for table, i in copied if table == "messages"}

        found, shown = await context.store.read(look_up) if fact_ids or copying else ([], set())
        shown.update(entry.id for entry in context.history)
        # A model too small for tools overlooks its system prompt, so it is told again.
        unseen = [
            (f, mark)
            for f, mark in found
            if not context.has_tools or " ".join(f.text.split()) not in epoch.system
        ]
        return self._notes(context, query, unseen[:MOST_FACTS], _exchanges(hits, query, shown))

    def _notes(
        self,
        context: TurnContext,
        query: Query,
        found: list[tuple[Fact, str]],
        exchanges: Sequence[list[Message]],
    ) -> Notes | None:
        budget = self._config.recall_tokens
        lines: list[str] = []
        sources: list[Source] = []
        for fact, mark in found:
            line = f"- {excerpt(fact.text, query, FACT_LENGTH)}{mark}"
            if (cost := estimate_tokens(line) + 1) <= budget:
                budget -= cost
                lines.append(line)
                sources.append(fact.source)
        said: list[tuple[float, int, str]] = []
        for exchange in exchanges:
            quoted = [(m.time, m.id, _line(context, query, m)) for m in exchange]
            if (cost := sum(estimate_tokens(line) + 1 for _, _, line in quoted)) <= budget:
                budget -= cost
                said += quoted
                sources += [message.source for message in exchange]
        lines += [line for _, _, line in sorted(said)]
        return Notes("\n".join(lines), sources) if lines else None


def _line(context: TurnContext, query: Query, message: Message) -> str:
    who = heading(message, context.person.timezone) if context.has_tools else speaker(message)
    return f"- {who} said: {excerpt(message.text, query, MESSAGE_LENGTH)}"


def _exchanges(hits: list[Hit], query: Query, shown: set[int]) -> list[list[Message]]:
    """The hits that add something, best first, each with the question or the answer that belongs to it."""
    least = SHARE_OF_BEST * max((hit.relevance for hit in hits), default=0)
    known = set(query.all_terms)
    exchanges: list[list[Message]] = []
    for hit in hits:
        exchange = [m for m in _with_its_other_half(hit) if m.id not in shown]
        said = {term for m in exchange for term in words.telling(words.terms(m.text[:2000]))}
        if hit.relevance >= least and any(
            words.weight(term) >= 0.5 or term.isdigit() for term in said - known
        ):
            known |= said
            shown.update(message.id for message in exchange)
            exchanges.append(exchange)
    return exchanges[:MOST_HITS]


def _with_its_other_half(hit: Hit) -> Iterator[Message]:
    yield from (message for message in hit.before if _asks(message))
    yield hit
    # Only a user's question: the assistant ends many replies with one that nobody answers.
    yield from hit.after if hit.role == "user" and _asks(hit) else ()


def _asks(message: Message) -> bool:
    return message.text.rstrip().endswith(("?", "？"))
