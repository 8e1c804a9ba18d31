"""The commands that every chat has: stop, undo and retry, and its sessions."""

from datetime import datetime

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.chat import service
from bot.gateway.turns import Reply
from i18n import tr, tr_noop, tr_plural
from memory import provenance, sessions, transcripts
from memory.transcripts import Entry

RESUME_HINT = tr_noop("`/resume NUMBER` goes back to one.")
LISTED = 15
BUSY_MODES = {
    "steer": tr_noop("A message that you send while I work reaches me at my next step."),
    "queue": tr_noop("A message that you send while I work waits for its own turn."),
    "interrupt": tr_noop("A message that you send while I work stops that work."),
}


async def new_session(call: Call[App]) -> Reply:
    return Reply(
        tr("This is a new session. The earlier one is kept, and can still be searched."),
        store=lambda db: service.start_session(db, call.principal, call.lane),
    )


async def stop(call: Call[App]) -> str:
    stopped, found, unanswered = await call.run.step(service.stop_turns, call.principal, call.run.turn)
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
        turn.payload = await call.run.step(service.hide_last_turn, call.principal, turn, call.name == "undo")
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
    return Reply(
        tr("We are back in that session."),
        store=lambda db: service.resume(db, call.principal, call.lane, call.argument),
    )


async def queue(call: Call[App]) -> str | Reply:
    mode = call.argument.lower()
    if mode in BUSY_MODES:
        return Reply(
            tr(BUSY_MODES[mode]), store=lambda db: service.set_busy_mode(db, call.principal, call.lane, mode)
        )
    choices = tr("Write /queue followed by steer, queue or interrupt to change that.")
    if mode:
        raise UserError(f"{tr('There is no such mode.')} {choices}")
    mode = (await call.settings()).get("queue", call.app.chat_config.busy)
    return f"{tr(BUSY_MODES[mode])} {choices}"
