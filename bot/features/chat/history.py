"""Commands that move about in a chat's history: undo, retry, and earlier sessions."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.gateway.turns import Reply
from memory import inbox, provenance, sessions, transcripts
from memory.transcripts import Entry, messages

LISTED = 15
BUSY_MODES = {
    "steer": "A message that you send while I work reaches me at my next step.",
    "queue": "A message that you send while I work waits for its own turn.",
    "interrupt": "A message that you send while I work stops that work.",
}


def _hide_last_turn(db: Connection, call: Call[App]) -> dict[str, Any]:
    """Returns the turn's payload, which now names the hidden messages."""
    session = sessions.find_current(db, call.audience.scope, call.lane)
    last = transcripts.last_turn(db, session.id) if session else []
    if not session or not last:
        raise UserError("There is nothing in this session yet.")
    theirs = last[0].author == call.person.account.scope
    if not theirs and not (call.name == "undo" and call.person.is_at_least("admin")):
        raise UserError("The last turn here was somebody else's.")
    transcripts.hide(db, messages.c.session == session.id, messages.c.turn == last[0].turn)
    payload = call.run.turn.payload | {"taken_back": [entry.id for entry in last]}
    inbox.change(db, call.run.turn, payload=payload)
    return payload


async def undo(call: Call[App]) -> str:
    await _take_back(call)
    return "I have taken back the last exchange. Whatever my tools did in it stays done."


async def retry(call: Call[App]) -> Reply:
    first, *later = [entry for entry in await _take_back(call) if entry.role == "user"]
    text = "\n".join(entry.text for entry in (first, *later))
    again = replace(first, id=0, text=text, detail=replace(first.detail, notes=""))
    for part in ("quote", "skill"):
        again.made_from(await call.app.store.read(provenance.sources_of, first.source, part), part)
    return await call.app.responder.answer_message(call.run, again=again)


async def _take_back(call: Call[App]) -> list[Entry]:
    """Hide the session's last turn and remove its copies, once. Returns its messages."""
    from agent import removing
    from memory.removal import withdrawal

    app, turn = call.app, call.run.turn
    if "taken_back" not in turn.payload:
        turn.payload = await call.run.step(_hide_last_turn, call)
    ids = turn.payload["taken_back"]
    await removing.remove(
        app.store, app.home, lambda db, plan: withdrawal.undone(db, plan, ids), sparing=turn.id
    )
    entries = await app.store.read(transcripts.numbered, ids)
    if not any(entry.role == "user" for entry in entries):
        raise UserError("That message has been deleted.")
    return entries


async def list_sessions(call: Call[App]) -> str:
    zone = ZoneInfo(call.person.timezone or "UTC")

    def listing(db: Connection) -> list[str]:
        lines = []
        for place, session in enumerate(sessions.in_lane(db, call.audience.scope, call.lane, LISTED)):
            if session.started < call.audience.since:
                continue
            title = session.title or " ".join(transcripts.opening(db, session.id).split())[:60] or "empty"
            began, mark = datetime.fromtimestamp(session.started, zone), "" if place else " (current)"
            lines.append(f"- **{session.id}** {began:%Y-%m-%d %H:%M} {escape_markdown(title)}{mark}")
        return lines

    lines = await call.app.store.read(listing)
    return (
        "\n".join([*lines, "", "`/resume NUMBER` goes back to one."]) if lines else "There is no session yet."
    )


async def resume(call: Call[App]) -> Reply:
    def reopen(db: Connection) -> None:
        earlier = sessions.in_lane(db, call.audience.scope, call.lane, None)
        chosen = (
            [s for s in earlier if str(s.id) == call.argument.lstrip("#")] if call.argument else earlier[1:2]
        )
        if not chosen:
            raise UserError("This chat has no such session. /sessions lists them.")
        sessions.reopen(db, chosen[0].id)

    return Reply("We are back in that session.", store=reopen)


async def queue(call: Call[App]) -> str | Reply:
    scope, mode = call.audience.scope, call.argument.lower()
    if mode in BUSY_MODES:
        return Reply(BUSY_MODES[mode], store=lambda db: sessions.configure(db, scope, call.lane, queue=mode))
    choices = "Write /queue followed by steer, queue or interrupt to change that."
    if mode:
        raise UserError(f"There is no such mode. {choices}")
    session = await call.app.store.read(sessions.find_current, scope, call.lane)
    mode = (session.settings if session else {}).get("queue", call.app.chat_config.busy)
    return f"{BUSY_MODES[mode]} {choices}"


def install(app: App) -> None:
    add = app.commands.add
    add("undo", "Take back the last exchange", undo, role="guest", in_order=True)
    add("retry", "Answer your last message again", retry, role="guest", in_order=True)
    add("sessions", "List this chat's sessions", list_sessions, role="guest")
    add("resume", "Go back to an earlier session", resume, usage="[NUMBER]", in_order=True)
    add(
        "queue",
        "Choose what a message does while I work",
        queue,
        usage="[steer|queue|interrupt]",
        immediate=True,
    )
