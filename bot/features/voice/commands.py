"""`/voice`: a person's in their direct chat, the room's in a room."""

from sqlalchemy import Connection

from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.voice.config import Mode
from bot.features.voice.notes import VoiceNotes, choose_mode
from bot.features.voice.service import Speech
from bot.gateway.turns import Reply
from i18n import tr, tr_noop

MODES: dict[Mode, str] = {
    "on": tr_noop("I add a voice note to every answer here."),
    "auto": tr_noop("I answer a voice note with a voice note here."),
    "off": tr_noop("I answer only in writing here."),
}


async def voice(call: Call[App]) -> Reply:
    notes = call.app.get(VoiceNotes)
    wanted = call.argument.lower() or await notes.mode(call.audience.scope)
    if not (mode := next((mode for mode in MODES if mode == wanted), None)):
        raise UserError(tr("Write /voice on, /voice off or /voice auto."))
    text = tr(MODES[mode])
    if mode != "off" and not call.app.get(Speech).can_speak:
        text = tr("I cannot speak yet. The operator can add that with `mynah setup`.")
    elif mode != "off" and not notes.reaches(call.lane):
        text = tr("This chat has no voice notes. The setting holds for your chats that do.")
    if not call.argument:
        return Reply(text, [(f"/voice {other}", f"/voice {other}") for other in MODES if other != mode])

    def choose(db: Connection) -> str:
        choose_mode(db, call.principal, mode)
        return text

    return Reply.written(choose)
