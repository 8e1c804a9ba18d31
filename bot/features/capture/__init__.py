"""Picks lasting facts out of conversations, in the background. This module queues the reviews.

A turn does nothing for this: what is left to review is read from the transcripts, so a crash loses none.
"""

import time

from bot.app import App
from bot.features.capture.service import CAPTURE, waiting
from memory import inbox, watermarks
from memory.knowledge import backlogs
from memory.lazy import lazy_imports
from memory.sessions import Session
from memory.transcripts import Entry
from memory.turn_kinds import NoPayload

with lazy_imports():
    from bot.features.capture.extraction import may_hold_a_fact

POLL_SECONDS = 60
QUIET_SECONDS = 300  # a conversation is reviewed as a whole, once it has paused
RETRY_SECONDS = 24 * 3600  # a review that failed waits for a new message, or this long


async def queue_reviews(app: App) -> None:
    for scope in await app.store.read(backlogs.scopes_for_capture, CAPTURE.name):
        backlog, unchecked = await app.store.read(waiting, scope)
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
