from adapters.envelope import Envelope
from agent.context import TurnContext
from bot.app import App
from bot.features.media.service import MediaConfig, Transcriber
from bot.features.voice.config import VoiceConfig
from bot.features.voice.notes import SPEECH, VoiceNotes
from bot.features.voice.service import Speech
from i18n import tr_noop
from memory.lazy import lazy_imports
from memory.transcripts import Entry

with lazy_imports():
    from bot.features.voice.commands import voice

ALOUD = "[Said aloud. Your reply is spoken: use a few plain sentences, with no table, code or link.]"


async def _note_speech(context: TurnContext, envelope: Envelope, entry: Entry) -> None:
    if envelope.aloud and not context.small_model:
        entry.detail.context = f"{entry.detail.context}\n{ALOUD}".lstrip()


def install(app: App) -> None:
    speech = Speech(app.settings("media", MediaConfig), app.settings("voice", VoiceConfig), app.models.budget)
    notes = VoiceNotes(app, speech)
    app.provide(Speech, speech)
    transcriber: Transcriber = speech
    app.provide(Transcriber, transcriber)
    app.provide(VoiceNotes, notes)
    app.events.close.listen(speech.close)
    app.events.message.listen(_note_speech)
    app.agent.hooks.add("agent_end", notes.follow)
    app.handlers.add(SPEECH, notes.record)
    description = tr_noop("Show or set when I answer with a voice note")
    app.commands.add("voice", description, voice, usage="[on|off|auto]", role="child", overtakes=True)
