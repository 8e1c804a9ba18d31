"""What people do to a chat's sessions and turns."""

from typing import Any

from sqlalchemy import Connection

from bot.access import Principal
from bot.errors import UserError
from i18n import tr
from memory import inbox, lanes, sessions, transcripts
from memory.inbox import Turn
from memory.transcripts import messages


def start_session(db: Connection, actor: Principal, chat: str) -> None:
    actor.require("child")
    previous = sessions.find_current(db, actor.audience.scope, chat)
    sessions.start(db, actor.audience.scope, chat, settings=previous.settings if previous else None)


def resume(db: Connection, actor: Principal, chat: str, number: str) -> None:
    """With no number, the session before the current one."""
    actor.require("child")
    earlier = sessions.in_lane(db, actor.audience.scope, chat, None)
    chosen = (
        [session for session in earlier if str(session.id) == number.lstrip("#")] if number else earlier[1:2]
    )
    if not chosen:
        raise UserError(tr("This chat has no such session. /sessions lists them."))
    sessions.reopen(db, chosen[0].id)


def set_busy_mode(db: Connection, actor: Principal, chat: str, mode: str) -> None:
    actor.require("member")
    sessions.configure(db, actor.audience.scope, chat, queue=mode)


def stop_turns(db: Connection, actor: Principal, request: Turn) -> tuple[int, int, int]:
    """End the actor's turns that came before `request` in its chat; an admin ends everyone's.

    Returns how many it has stopped, how many there were, and how many of the stopped ones were waiting.
    """
    chat = request.address
    here = [
        turn for turn in (*inbox.in_background(db, chat), *inbox.in_lane(db, chat)) if turn.id < request.id
    ]
    theirs = [turn for turn in here if turn.author == actor.id or actor.person.is_at_least("admin")]
    for turn in theirs:
        inbox.stop(db, turn, "/stop")
    return len(theirs), len(here), sum(turn.lane == chat for turn in theirs) - 1


def hide_last_turn(db: Connection, actor: Principal, request: Turn, for_good: bool) -> dict[str, Any]:
    """Returns the payload of `request`, which now names the hidden messages.

    An admin may take back anyone's turn `for_good`, but not have it answered again as their own.
    """
    chat = request.address
    session = sessions.find_current(db, actor.audience.scope, chat)
    last = transcripts.last_turn(db, session.id) if session else []
    if not session or not last:
        raise UserError(tr("There is nothing in this session yet."))
    if last[0].author != actor.id and not (for_good and actor.person.is_at_least("admin")):
        raise UserError(tr("The last turn here was somebody else's."))
    for work in inbox.in_background(db, chat):
        if work.id == last[0].turn:
            inbox.stop(db, work, "/undo")
    run_lanes = [lanes.run(lane, last[0].turn or 0) for lane in lanes.long_work(chat)]
    moved_to = [found.id for lane in run_lanes if (found := sessions.find_current(db, session.scope, lane))]
    in_turn = messages.c.session.in_([session.id, *moved_to]), messages.c.turn == last[0].turn
    last = transcripts.matching(db, *in_turn)
    transcripts.hide(db, *in_turn)
    payload = request.payload | {"taken_back": [entry.id for entry in last]}
    inbox.change(db, request, payload=payload)
    return payload
