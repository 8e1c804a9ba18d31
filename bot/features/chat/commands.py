"""The commands that every chat has: stop, undo and retry, and its sessions."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.gateway.turns import Reply
from i18n import tr, tr_noop, tr_plural
from memory import inbox, lanes, provenance, sessions, transcripts
from memory.transcripts import Entry, messages

RESUME_HINT = tr_noop("`/resume NUMBER` goes back to one.")
LISTED = 15
BUSY_MODES = {
    "steer": tr_noop("A message that you send while I work reaches me at my next step."),
    "queue": tr_noop("A message that you send while I work waits for its own turn."),
    "interrupt": tr_noop("A message that you send while I work stops that work."),
}


async def new_session(call: Call[App]) -> Reply:
    def start(db: Connection) -> None:
        previous = sessions.find_current(db, call.audience.scope, call.lane)
        sessions.start(db, call.audience.scope, call.lane, settings=previous.settings if previous else None)

    return Reply(
        tr("This is a new session. The earlier one is kept, and can still be searched."), store=start
    )


async def stop(call: Call[App]) -> str:
    """Ends the sender's own turns here, waiting ones included; an admin's ends everyone's."""
    everyones = call.person.is_at_least("admin")

    def end(db: Connection) -> tuple[int, int, int]:
        here = [*inbox.in_background(db, call.lane), *inbox.in_lane(db, call.lane)]
        here = [turn for turn in here if turn.id < call.run.turn.id]
        theirs = [turn for turn in here if everyones or turn.author == call.principal.id]
        for turn in theirs:
            inbox.stop(db, turn, "/stop")
        return len(theirs), len(here), sum(turn.lane == call.lane for turn in theirs) - 1

    stopped, found, unanswered = await call.run.step(end)
    if found and not stopped:
        return tr("Only its sender or an admin can stop that turn.")
    others = sum(await call.app.events.stop.emit(call.lane)) if call.person.is_at_least("member") else 0
    if unanswered > 0:
        return tr_plural(
            "Stopped, and {count} waiting message will not be answered.",
            "Stopped, and {count} waiting messages will not be answered.",
            unanswered,
        )
    return tr("Stopped.") if stopped or others else tr("Nothing is running.")


def _hide_last_turn(db: Connection, call: Call[App]) -> dict[str, Any]:
    """Returns the turn's payload, which now names the hidden messages."""
    session = sessions.find_current(db, call.audience.scope, call.lane)
    last = transcripts.last_turn(db, session.id) if session else []
    if not session or not last:
        raise UserError(tr("There is nothing in this session yet."))
    theirs = last[0].author == call.principal.id
    if not theirs and not (call.name == "undo" and call.person.is_at_least("admin")):
        raise UserError(tr("The last turn here was somebody else's."))
    for work in inbox.in_background(db, call.lane):
        if work.id == last[0].turn:
            inbox.stop(db, work, "/undo")
    run_lanes = [lanes.run(lane, last[0].turn or 0) for lane in lanes.long_work(call.lane)]
    moved_to = [found.id for lane in run_lanes if (found := sessions.find_current(db, session.scope, lane))]
    in_turn = messages.c.session.in_([session.id, *moved_to]), messages.c.turn == last[0].turn
    last = transcripts.matching(db, *in_turn)
    transcripts.hide(db, *in_turn)
    payload = call.run.turn.payload | {"taken_back": [entry.id for entry in last]}
    inbox.change(db, call.run.turn, payload=payload)
    return payload


async def undo(call: Call[App]) -> str:
    await _take_back(call)
    return tr("I have taken back the last exchange. Whatever my tools did in it stays done.")


async def retry(call: Call[App]) -> Reply:
    first, *later = [entry for entry in await _take_back(call) if entry.role == "user"]
    said = [first, *(entry for entry in later if entry.source_id)]  # without a summary's copies of them
    detail = replace(
        first.detail,
        notes="",
        context="\n".join(entry.detail.context for entry in said),
        images=[image for entry in said for image in entry.detail.images],
        untrusted=any(entry.detail.untrusted for entry in said),
        outside=any(entry.detail.outside for entry in said),
    )
    again = replace(first, id=0, text="\n".join(entry.text for entry in said), detail=detail)
    for entry in said:
        for part in ("quote", "skill"):
            again.made_from(await call.app.store.read(provenance.sources_of, entry.source, part), part)
    return await call.app.responder.answer_message(call.run, again=again)


async def _take_back(call: Call[App]) -> list[Entry]:
    """Hide the session's last turn and remove its copies, once. Returns its messages."""
    from agent import removing
    from memory.removal import withdrawal

    app = call.app
    turn = call.run.turn
    if "taken_back" not in turn.payload:
        turn.payload = await call.run.step(_hide_last_turn, call)
    ids = turn.payload["taken_back"]
    await removing.remove(
        app.store, app.home, lambda db, plan: withdrawal.undone(db, plan, ids), sparing=turn.id
    )
    entries = await app.store.read(transcripts.numbered, ids)
    if not any(entry.role == "user" for entry in entries):
        raise UserError(tr("That message has been deleted."))
    return entries


async def list_sessions(call: Call[App]) -> str:
    def listing(db: Connection) -> list[str]:
        lines = []
        for place, session in enumerate(sessions.in_lane(db, call.audience.scope, call.lane, LISTED)):
            if session.started < call.audience.since:
                continue
            title = session.title or " ".join(transcripts.opening(db, session.id).split())[:60] or tr("empty")
            began = datetime.fromtimestamp(session.started, call.person.zone)
            mark = "" if place else f" {tr('(current)')}"
            lines.append(f"- **{session.id}** {began:%Y-%m-%d %H:%M} {escape_markdown(title)}{mark}")
        return lines

    lines = await call.app.store.read(listing)
    return "\n".join([*lines, "", tr(RESUME_HINT)]) if lines else tr("There is no session yet.")


async def resume(call: Call[App]) -> Reply:
    def reopen(db: Connection) -> None:
        earlier = sessions.in_lane(db, call.audience.scope, call.lane, None)
        numbered = [session for session in earlier if str(session.id) == call.argument.lstrip("#")]
        chosen = numbered if call.argument else earlier[1:2]
        if not chosen:
            raise UserError(tr("This chat has no such session. /sessions lists them."))
        sessions.reopen(db, chosen[0].id)

    return Reply(tr("We are back in that session."), store=reopen)


async def queue(call: Call[App]) -> str | Reply:
    scope = call.audience.scope
    mode = call.argument.lower()
    if mode in BUSY_MODES:
        return Reply(
            tr(BUSY_MODES[mode]), store=lambda db: sessions.configure(db, scope, call.lane, queue=mode)
        )
    choices = tr("Write /queue followed by steer, queue or interrupt to change that.")
    if mode:
        raise UserError(f"{tr('There is no such mode.')} {choices}")
    mode = (await call.settings()).get("queue", call.app.chat_config.busy)
    return f"{tr(BUSY_MODES[mode])} {choices}"
