"""A turn as an API caller sees it: read from the store, so that it is the same after a restart."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection

from adapters.envelope import Address
from bot.app import App
from bot.web import intake
from bot.web.api.requests import ApiError
from memory import inbox
from memory.chats import posts
from memory.chats.posts import Post
from memory.reasons import Reason
from memory.reports import dashboard

POLL_SECONDS = 5  # seconds; another process that ends a turn announces nothing
ENDINGS = {"done": "completed", "failed": "failed", "parked": "failed", "stopped": "aborted"}


class Progress(Struct):
    id: str
    scope: int
    turn: int
    address: Address
    status: str
    created: float
    finished: float | None
    reason: str
    joined: str | None  # the run that this one's message steered; the other fields describe that run
    posts: list[Post]
    question: dict[str, object] | None
    preview: str = ""  # the reply so far; only `follow` knows this, and the tools
    tools: list[str] = []  # those that are at work

    @property
    def ended(self) -> bool:
        return self.status in ENDINGS.values()

    @property
    def reply(self) -> Post | None:
        """The message that was stored as the turn ended. Questions and notices came before that."""
        return next((p for p in self.posts if p.text and self.finished and p.time >= self.finished), None)

    @property
    def output(self) -> str:
        return self.reply.text if self.reply and self.status == "completed" else ""

    @property
    def error(self) -> str | None:
        if self.status not in ("failed", "aborted"):
            return None
        return self.reply.text if self.reply else f"It ended because {self.reason}."


def read(db: Connection, scope: int, run_id: str) -> Progress:
    own = inbox.find(db, intake.API, run_id)
    if own is None or own.scope != scope or own.kind != inbox.MESSAGE:
        raise ApiError(404, "not_found", "You have no run with that id.")
    if own.finished and own.finished < time.time() - intake.RESULT_DAYS * 86_400:
        raise ApiError(410, "run_expired", f"A run can be fetched for {intake.RESULT_DAYS} days.")
    turn = own
    if own.state == "joined" and (into := Reason.JOINED.subject_in(own.reason)):
        [turn] = dashboard.turns(db, [int(into)]).values()
    sending = dashboard.is_sending(db, turn.id)  # read before the posts, so that none is missed
    status = ENDINGS.get(turn.state, turn.state)
    question = None
    if sending:
        status = "running"
    elif not turn.finished and (question := _open_question(db, turn.id, turn.lane)):
        status = "waiting"
    return Progress(
        id=run_id,
        scope=scope,
        turn=turn.id,
        address=Address.parse(turn.address),
        status=status,
        created=own.received,
        finished=None if sending else turn.finished,
        reason=turn.reason,
        joined=None if turn is own else turn.source_id,
        posts=posts.of_turn(db, turn.id),
        question=question,
    )


def _open_question(db: Connection, turn: int, lane: str) -> dict[str, object] | None:
    """A question counts as answered once a later message is waiting in the lane."""
    last_message = max((waiting.received for waiting in inbox.in_lane(db, lane)), default=0)
    for asked in dashboard.asked(db, [turn]):
        if asked.answer is None and last_message < asked.asked and time.time() < asked.expires:
            return {"text": asked.text, "options": asked.options}
    return None


async def follow(app: App, run: Progress) -> AsyncGenerator[Progress]:
    """How the run stands, at each change until it has ended."""
    channel = intake.channel_of(app, run.address)
    async with aclosing(intake.follow(app, run.address, POLL_SECONDS)) as changes:
        async for stored in changes:
            if stored:
                run = await app.store.read(read, run.scope, run.id)
            running = app.sessions.running.get(str(run.address))
            ours = running and running.turn.id == run.turn and not app.delivery.busy(str(run.address))
            preview = channel.previews.get(run.address) if ours else None
            run.preview = preview.page.text if preview else ""
            run.tools = list(preview.tools) if preview else []
            yield run
            if run.ended:
                return


async def usage(app: App, run: Progress) -> dict[str, Any]:
    await app.models.budget.settle()
    calls = await app.store.read(dashboard.model_calls, [run.turn])
    read = sum(call.input for call in calls)
    written = sum(call.output for call in calls)
    return {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
        "prompt_tokens_details": {"cached_tokens": sum(call.cached for call in calls)},
    }
