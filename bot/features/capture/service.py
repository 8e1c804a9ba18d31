"""Queues and runs the background reviews that capture facts.

A turn does nothing for this: what is left to review is read from the transcripts, so a crash loses none.
"""

import logging
import time
from collections.abc import Iterable

from sqlalchemy import Connection

from agent.models.types import ContextOverflow, Spender
from bot.access import Access, Principal
from bot.app import App
from bot.features.capture.extraction import BATCH, Capture, may_hold_a_fact
from bot.gateway.turns import Reply, Run
from memory import inbox, people, watermarks
from memory.knowledge import fact_reviews, facts
from memory.knowledge.fact_reviews import Backlog
from memory.sessions import Session
from memory.transcripts import Entry
from memory.turn_kinds import NoPayload, TurnKind

log = logging.getLogger(__name__)

CAPTURE = TurnKind("capture", NoPayload)
POLL_SECONDS = 60
QUIET_SECONDS = 300  # a conversation is reviewed as a whole, once it has paused
RETRY_SECONDS = 24 * 3600  # a review that failed waits for a new message, or this long


async def queue_reviews(app: App) -> None:
    for scope in await app.store.read(fact_reviews.behind, CAPTURE.name):
        backlog, unchecked = await app.store.read(_waiting, scope)
        last = max([*(said.time for said in backlog.said), *(fact.created for fact in unchecked)], default=0)
        if abs(time.time() - last) < QUIET_SECONDS and not backlog.more:
            continue
        if unchecked or any(said.role == "user" and may_hold_a_fact(said.text) for said in backlog.said):
            key = (backlog.through, unchecked[0].id if unchecked else 0, time.time() // RETRY_SECONDS)
            await _queue(app, scope, key)
        else:
            await app.store.write(watermarks.advance, "capture", scope, backlog.through)


async def queue_before_compaction(app: App, session: Session, leaving: list[Entry]) -> None:
    """Have the messages reviewed now, instead of when the chat next pauses."""
    await _queue(app, session.scope, f"before {leaving[-1].id}")


async def _queue(app: App, scope: int, key: object) -> None:
    await app.store.write(inbox.add, CAPTURE.background(NoPayload(), queue=scope, key=key, scope=scope))


def _waiting(db: Connection, scope: int) -> tuple[Backlog, list[facts.Fact]]:
    return fact_reviews.backlog(db, scope, BATCH), facts.unchecked(db, scope, BATCH)


async def review(app: App, run: Run, _: NoPayload) -> Reply:
    scope = run.turn.scope
    backlog, unchecked = await app.store.read(_waiting, scope)
    authors = {said.author for said in backlog.said} | {fact.author for fact in unchecked}
    members = await app.store.read(_members, app.access, scope, authors)
    # A model too small for tools would make facts up.
    if members and (await app.models.capabilities(auxiliary=True)).tools:
        principal = next(iter(members.values()))
        room = scope if principal.room else None
        person = None if room else principal.id
        spender = Spender(purpose="capture", scope=scope, person=person, room=room, turn=run.turn.id)
        capture = Capture(app.searcher, app.models, run.turn, principal.audience, spender, direct=not room)
        try:
            await capture.run(unchecked, [said for said in backlog.said if said.author in members])
        except ContextOverflow:
            log.warning("some messages were not reviewed for facts: they do not fit the auxiliary model")

    def finish(db: Connection) -> None:
        watermarks.advance(db, "capture", scope, backlog.through)
        for fact in unchecked:
            facts.change(db, fact.id, unchecked=False)

    return Reply(store=finish)


def _members(
    db: Connection, access: Access, scope: int, authors: Iterable[int | None]
) -> dict[int, Principal]:
    principals = (access.principal(db, scope, one) for one in authors if one and people.linked(db, one))
    return {principal.id: principal for principal in principals if principal.person.is_at_least("member")}
