"""Moves a long turn out of its chat's way, into a lane and a session of its own. It runs on meanwhile."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection

from agent.conversation import Conversation
from bot.gateway.chat import TurnChat, stamp
from bot.gateway.turns import Run
from bot.tasks import Tasks
from i18n import tr, tr_noop
from memory import inbox, lanes, outbox, sessions, transcripts
from memory.chats import questions
from memory.inbox import Superseded, Turn
from memory.transcripts import Detail, Entry

LOOK_EVERY = 0.25  # seconds between looks at the chat's queue
MOVED = tr_noop("I am carrying on with that in the background, and will tell you the result. /stop ends it.")


@asynccontextmanager
async def giving_way(
    run: Run, conversation: Conversation, chat: TurnChat, seconds: float, busy: str
) -> AsyncIterator[None]:
    """After `seconds`, a turn that has called a tool moves as soon as a message waits behind it."""
    tasks = Tasks()
    attempt = asyncio.current_task()
    assert attempt

    watch = partial(_watch, run, conversation, chat, busy, attempt)
    timer = asyncio.get_running_loop().call_later(seconds, lambda: tasks.spawn(watch()))
    if not (run.wait and run.attended):  # its caller waits for the reply
        timer.cancel()
    try:
        yield
    finally:
        timer.cancel()
        await tasks.cancel()


async def _watch(
    run: Run, conversation: Conversation, chat: TurnChat, busy: str, attempt: asyncio.Task[Any]
) -> None:
    turn = run.turn
    while True:
        is_working = any(entry.detail.tool_calls for entry in conversation.this_turn)
        lane = await run.store.read(_free_lane, turn.address)
        chat.steers = busy == "steer" and not lane
        await asyncio.sleep(LOOK_EVERY)
        if not (is_working and lane) or not await run.store.read(_keeps_waiting, turn, busy):
            continue
        await run.stream.close()
        try:
            await run.step(_move, run, conversation, lane)
        except Superseded:
            return
        except Exception:
            if turn.lane == lane:  # the commit failed, so a new attempt begins from what is stored
                attempt.cancel()
            raise
        if turn.lane == lane:
            chat.steers = True
            run.moved.set_result(None)
            return


def _keeps_waiting(db: Connection, turn: Turn, busy: str) -> bool:
    """`/queue` says what the sender's own messages do, and one that follows a question is its answer."""
    behind = inbox.in_lane(db, turn.lane)[1:]
    waits = any(busy == "steer" or waiting.author != turn.author for waiting in behind)
    return waits and not questions.open_in(db, turn.id)


def _free_lane(db: Connection, address: str) -> str | None:
    taken = {turn.lane for turn in inbox.in_background(db, address)}
    return next((lane for lane in lanes.long_work(address) if lane not in taken), None)


def _move(db: Connection, run: Run, conversation: Conversation, lane: str) -> None:
    """The chat's session keeps a copy of the request, so that later turns know what is being done."""
    turn, chat_session = run.turn, conversation.session
    if questions.open_in(db, turn.id):  # asked just now
        return
    settings = chat_session.settings | {sessions.CONTINUES: chat_session.id}
    own = sessions.start(db, turn.scope, lanes.run(lane, turn.id), settings=settings)
    stored = sessions.get(db, chat_session.id)
    own.epoch = stored.epoch if stored else None  # a removal may have ended it
    sessions.set_epoch(db, own.id, own.epoch)
    moved = transcripts.move_turn(db, chat_session.id, turn.id, own.id)
    requests = [_copy(entry, conversation) for entry in moved if entry.role == "user"]
    notice = Entry(role="assistant", text=tr(MOVED), author=turn.author, turn=turn.id, searchable=False)
    transcripts.append(db, turn.scope, chat_session.id, [*requests, notice])
    outbox.add(db, replace(run.message(tr(MOVED)), replaces=turn.preview_id))
    inbox.change(db, turn, preview_id=None)
    inbox.move(db, turn, lane)
    # Here and not after the commit, as the next write may be a tool's result.
    turn.preview_id = None
    conversation.move_to(own)


def _copy(request: Entry, conversation: Conversation) -> Entry:
    detail = Detail(context=stamp(request.time, conversation.context.person), outside=request.detail.outside)
    detail.by_guest = request.detail.by_guest
    copy = replace(request, id=0, source_id=None, searchable=False, detail=detail)
    return copy.made_from([request.source])
