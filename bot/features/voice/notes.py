"""Follows a reply with a voice note. That is a turn of its own, so the text never waits for it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct
from sqlalchemy import Connection, bindparam, delete, insert, select

from adapters.markdown import escape_markdown
from agent import workspace
from agent.context import TurnContext
from bot.access import Principal
from bot.app import App
from bot.features.media.service import MediaError
from bot.features.voice.config import Mode
from bot.features.voice.service import Speech
from bot.features.voice.tables import voice_settings
from bot.gateway import silence
from bot.gateway.incoming import envelope_of
from bot.gateway.turns import Reply, Run, said
from i18n import retold, tr
from memory import inbox, lanes, transcripts
from memory.chats import files
from memory.errors import Outage
from memory.prepared import Prepared
from memory.transcripts import Entry
from memory.turn_kinds import TurnKind


class Spoken(Struct):
    messages: list[int]  # not their words, which may be forgotten meanwhile


SPEECH = TurnKind("speech", Spoken, instant=True, unattended=True)
_MODE = Prepared(select(voice_settings.c.mode).filter_by(scope=bindparam("scope")))


def chosen_mode(db: Connection, scope: int) -> str | None:
    mode: str | None = _MODE.scalar(db, scope=scope)
    return mode


def choose_mode(db: Connection, actor: Principal, mode: Mode) -> None:
    """For the room, or for all of a person's accounts."""
    if actor.room:
        actor.require("member")
    scopes = [actor.room.scope] if actor.room else actor.person.scopes
    db.execute(delete(voice_settings).where(voice_settings.c.scope.in_(scopes)))
    db.execute(insert(voice_settings), [{"scope": scope, "mode": mode} for scope in scopes])


@dataclass
class VoiceNotes:
    _app: App
    _speech: Speech

    def reaches(self, address: str) -> bool:
        runner = self._app.channels.serving(address)
        return bool(runner and runner.channel.sends_voice)

    async def mode(self, scope: int) -> str:
        return await self._app.store.peek(chosen_mode, scope) or self._speech.config.replies

    async def follow(self, context: TurnContext, entries: Sequence[Entry]) -> None:
        """The `agent_end` hook."""
        turn = context.turn
        if not (turn.is_from_person and self._speech.can_speak and self.reaches(turn.address)):
            return
        mode = await self.mode(turn.scope)
        was_spoken = any(file.kind == "voice" for file in envelope_of(turn).attachments)
        if mode == "off" or (mode == "auto" and not was_spoken) or silence.is_silence(entries[-1].text):
            return
        shown = [entry.id for entry in entries if entry.role == "assistant" or entry.detail.confirms]
        speech = SPEECH.turn(
            Spoken(shown),
            source=inbox.BACKGROUND,
            source_id=f"speech:{turn.id}",
            lane=lanes.background(SPEECH.name, turn.scope),
            scope=turn.scope,
            author=turn.author,
            address=turn.address,
        )
        await context.store.write(inbox.add, speech)

    async def record(self, run: Run, spoken: Spoken) -> Reply:
        from adapters.markdown.speech import sentences

        turn = run.turn
        principal = await run.principal()
        entries = await run.store.read(transcripts.numbered, spoken.messages)
        text = said(entries)
        text = text and await self._app.delivery.output.final(turn.address, text)
        if not (principal.person.role and (lines := await asyncio.to_thread(sentences, text))):
            return Reply()
        folder = self._app.home / "files" / str(turn.scope) / str(turn.author)
        name = f"speech-{turn.id}/voice.ogg"
        path = str((folder / name).relative_to(self._app.home))
        sources = [entry.source for entry in entries]
        try:
            sound = await self._speech.speak(lines, run.spender(principal, "speech"))
            # The record comes first, so that no crash leaves a file that nothing leads to.
            await run.step(files.add, turn, "sent", [path], sources)
            await asyncio.to_thread(workspace.write_bytes, folder, name, sound)
        except (MediaError, Outage, workspace.WorkspaceError) as error:  # the text has arrived, so no waiting
            reason = str(error).rstrip(".")
            notice = tr("I could not say that aloud: {reason}.", reason=retold(reason))
            return Reply(escape_markdown(notice), failed=True, reason=reason)
        return Reply(file=path, voice=True, sources=sources)
