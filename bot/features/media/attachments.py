"""Fetches a message's files into their scope, and puts what they hold before the model."""

import asyncio
import re
from contextlib import suppress

from adapters.channel import ChannelError, RateLimited, Refused
from adapters.envelope import Attachment, Envelope
from adapters.markdown import escape_markdown
from agent import workspace
from agent.approvals import digest
from agent.context import TurnContext
from agent.prompt import fenced
from agent.shares import downloads
from agent.shares.space import NoRoom
from agent.tool_calls import storable
from agent.web.fetch import Download, WebError
from agent.web.reader import DocumentReader, UnreadableDownload
from bot.app import App
from bot.features.media import speech
from bot.features.media.config import MediaConfig, MediaError
from bot.features.media.tools import save_image
from bot.gateway.waiting import Wait
from memory.chats import files, quotes
from memory.errors import Outage
from memory.provenance import Source
from memory.transcripts import Entry

READING_SECONDS = 60
DOWNLOAD_PAUSES = (1, 4)
FILE_WAIT = Wait(1800)  # shorter than a turn's, so that the message is still answered without its file


class Attachments:
    def __init__(self, app: App, config: MediaConfig) -> None:
        self._app = app
        self._config = config
        self._reader = DocumentReader()
        app.events.close.listen(self._reader.close)

    async def read(self, context: TurnContext, envelope: Envelope, entry: Entry) -> None:
        if (quote := envelope.quote) and quote.attachments:
            if quote.id:
                entry.made_from(
                    await context.store.read(quotes.with_id, context.turn.scope, quote.id), "quote"
                )
            for attachment in quote.attachments:
                key = digest(context.turn.id, attachment.handle)[:6]
                if f"/{key}-" not in entry.detail.context:  # each piece of an album has the same quote
                    note = await self._take(context, envelope, attachment, key, entry, quoted=True)
                    entry.detail.context = f"{entry.detail.context}\n{fenced('quote', note)}".lstrip()
        for number, attachment in enumerate(envelope.attachments):
            key = digest(context.turn.id, envelope.id, number)[:6]
            note = await self._take(context, envelope, attachment, key, entry, quoted=False)
            entry.detail.context = f"{entry.detail.context}\n{note}".lstrip()

    async def _take(
        self,
        context: TurnContext,
        envelope: Envelope,
        attachment: Attachment,
        key: str,
        entry: Entry,
        quoted: bool,
    ) -> str:
        """Returns the model's note on the file. A `quoted` one belongs to the message that is replied to."""
        name = re.sub(r"[^\w.() +-]+", "_", storable(attachment.name))[-60:].strip(". ") or "file"
        path = f"attachments/{context.turn.author}/{key}-{name}"
        note = f"[Attached {attachment.kind} {name}"
        try:
            async with downloads.memory_for(context.audience.scope, self._config.max_mb * 2**20):
                content = await self._download(envelope, attachment)
                try:
                    await _save(context, path, content, _sources(entry, quoted))
                    note += f", saved as {path}"
                    return note + await self._extract(context, attachment, content, path, entry, quoted)
                finally:
                    del content  # or it would stay in memory while the next one waits
        except (MediaError, ChannelError, WebError, workspace.WorkspaceError, NoRoom, Outage) as error:
            reason = (error.reason if isinstance(error, UnreadableDownload) else str(error)).rstrip(".")
            may_pass = isinstance(error, Outage | ChannelError) and not isinstance(error, Refused)
            if may_pass and not FILE_WAIT.is_over(context.turn.waiting_since):
                raise Outage(escape_markdown(f"I cannot read {name} yet: {reason}.")) from None
            if quoted:  # the reply may not be about the file at all
                return f"{note}. It could not be read: {reason}.]"
            await context.chat.send(escape_markdown(f"I could not read {name}: {reason}."))
            return f"{note}. It could not be read, and the user has been told: {reason}.]"

    async def _download(self, envelope: Envelope, attachment: Attachment) -> bytes:
        limit = self._config.max_mb * 2**20
        if attachment.size > limit:
            raise MediaError(f"it is larger than my limit of {self._config.max_mb} MB")
        channel = self._app.channel(envelope.address.channel)
        for pause in DOWNLOAD_PAUSES:
            try:
                return await channel.download(attachment, limit)
            except Refused:
                raise
            except ChannelError as error:
                await asyncio.sleep(min(error.retry_after, 30) if isinstance(error, RateLimited) else pause)
        return await channel.download(attachment, limit)

    async def _extract(
        self,
        context: TurnContext,
        attachment: Attachment,
        content: bytes,
        path: str,
        entry: Entry,
        quoted: bool,
    ) -> str:
        """Adds an image or spoken words to the entry, and returns the rest of the note on the file."""
        sources = _sources(entry, quoted)
        if attachment.kind == "image":
            saved = await asyncio.to_thread(save_image, content, context.files)
            entry.detail.images.append(str(saved.relative_to(context.home)))
            await context.store.write(files.add, context.turn, "attached", entry.detail.images[-1:], sources)
            entry.detail.untrusted = True  # a picture can hold text
            return "]"
        if attachment.kind == "voice":
            name = path.rpartition("/")[2]
            spoken = await speech.transcribe(self._config, context, name, attachment.media_type, content)
            if quoted:  # these are not the sender's words
                entry.detail.untrusted = True
                return f"; its transcript follows]\n{fenced('untrusted', storable(spoken))}"
            entry.text = f"{entry.text}\n{storable(spoken)}".lstrip()
            return "; the message holds its transcript]"
        download = Download("", attachment.media_type, None, content)
        text = await self._reader.text(download, READING_SECONDS, context.audience.scope)
        text = await asyncio.to_thread(storable, text)
        if not text:
            raise MediaError("it holds no text; if it is a scan, send it as a photo")
        entry.detail.untrusted = True
        capabilities = await context.models.capabilities(context.model)
        limit = min(self._config.document_chars, capabilities.context // 2)
        more = ""
        if len(text) > limit:
            more = f". Only its first {limit} of {len(text)} characters follow"
        whole = await asyncio.to_thread(text.encode)
        if more or whole.strip() != content.strip():  # a later turn cannot read a PDF itself
            with suppress(workspace.WorkspaceError, NoRoom):
                await _save(context, f"{path}.txt", whole, sources)
                more += f"; all its text is in {path}.txt"
        return f"{more}]\n{fenced('untrusted', text[:limit])}"


def _sources(entry: Entry, quoted: bool) -> list[Source]:
    """The copy of a quoted file goes when its message does, or its sender."""
    return entry.sources.get("quote", []) if quoted else []


async def _save(context: TurnContext, path: str, content: bytes, sources: list[Source]) -> None:
    """The record comes first, so that no crash leaves a file that nothing leads to."""
    turn = context.turn
    await context.step(files.add, turn, "attached", [files.in_workspace(turn.scope, path)], sources)
    await asyncio.to_thread(workspace.write_bytes, context.workspace, path, content)
