"""Fetches a message's files into their scope, and puts what they hold before the model."""

import asyncio
import mimetypes
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace

from adapters.channel import ChannelError, RateLimited, Refused
from adapters.envelope import Attachment, Envelope, kind_of
from adapters.markdown import escape_markdown
from agent import workspace
from agent.approvals import digest
from agent.context import TurnContext
from agent.documents.reading import Reading
from agent.models.tokens import IMAGE
from agent.prompt import fenced
from agent.shares import downloads
from agent.shares.space import NoRoom
from agent.tool_calls import storable
from agent.web.fetch import Download, WebError
from agent.web.reader import DocumentReader, UnreadableDownload
from bot.app import App
from bot.features.media.config import MediaConfig, MediaError
from bot.features.media.service import Recording, Transcriber
from bot.features.media.tools import save_image, save_pages
from bot.gateway.waiting import Wait
from i18n import english, retold, tr
from memory.chats import files, quotes
from memory.errors import Outage
from memory.provenance import Source
from memory.transcripts import Entry

READING_SECONDS = 60
MOST_PICTURES = 20  # of scanned pages, in one message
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
        with suppress(ChannelError):  # the download will tell of it
            attachment = await self._app.channel(envelope.address.channel).described(attachment)
        name = workspace.safe_name(attachment.name)
        path = f"attachments/{context.turn.author}/{key}-{name}"
        attachment = _with_true_kind(attachment)
        note = f"[Attached {attachment.kind} {name}"
        try:
            async with downloads.memory_for(context.audience.scope, self._config.max_mb * 2**20):
                content = await self._download(envelope, attachment)
                try:
                    await _save(context, path, content, _sources(entry, quoted))
                    note += f", saved as {path}"
                    return note + await self._extract(
                        context, envelope, attachment, content, path, entry, quoted
                    )
                finally:
                    del content  # or it would stay in memory while the next one waits
        except (MediaError, ChannelError, WebError, workspace.WorkspaceError, NoRoom, Outage) as error:
            reason = (error.reason if isinstance(error, UnreadableDownload) else str(error)).rstrip(".")
            may_pass = isinstance(error, Outage | ChannelError) and not isinstance(error, Refused)
            if may_pass and not FILE_WAIT.is_over(context.turn.waiting_since):
                waits = english("I cannot read {name} yet: {reason}.", name=name, reason=reason)
                raise Outage(escape_markdown(waits)) from None
            if quoted:  # the reply may not be about the file at all
                return f"{note}. It could not be read: {reason}.]"
            await context.chat.send(
                escape_markdown(tr("I could not read {name}: {reason}.", name=name, reason=retold(reason)))
            )
            return f"{note}. It could not be read, and the user has been told: {reason}.]"

    async def _download(self, envelope: Envelope, attachment: Attachment) -> bytes:
        limit = self._config.max_mb * 2**20
        if attachment.size > limit:
            raise MediaError(english("it is larger than my limit of {max_mb} MB", max_mb=self._config.max_mb))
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
        envelope: Envelope,
        attachment: Attachment,
        content: bytes,
        path: str,
        entry: Entry,
        quoted: bool,
    ) -> str:
        """Adds an image or spoken words to the entry, and returns the rest of the note on the file."""
        sources = _sources(entry, quoted)
        capabilities = await context.models.capabilities(context.model)
        room = min(MOST_PICTURES, capabilities.context // 2 // IMAGE) - len(entry.detail.images)
        if attachment.kind == "image":
            await _show(
                context, entry, await asyncio.to_thread(save_pages, content, context.files, room), sources
            )
            return "]"
        if attachment.kind == "voice":
            recording = Recording(path.rpartition("/")[2], attachment.media_type, content)
            spoken = await self._app.get(Transcriber).transcribe(recording, context.spender)
            if not spoken:
                raise MediaError(english("I heard no words in it"))
            if quoted:  # these are not the sender's words
                entry.detail.untrusted = True
                return f"; its transcript follows]\n{fenced('untrusted', storable(spoken))}"
            words = fenced("untrusted", storable(spoken)) if envelope.forwarded else storable(spoken)
            entry.text = f"{entry.text}\n{words}".lstrip()
            return "; the message holds its transcript]"
        download = Download("", attachment.media_type, None, content)
        scope = context.audience.scope
        reading = await self._reader.read(
            download, READING_SECONDS, scope, room if capabilities.vision else 0
        )
        text = await asyncio.to_thread(storable, reading.text)
        if not text:
            raise MediaError(english("it holds no text"))
        for picture in reading.pictures:
            await _show(
                context, entry, [await asyncio.to_thread(save_image, picture, context.files)], sources
            )
        if not quoted:
            for notice in _left_out(reading, workspace.safe_name(attachment.name), capabilities.vision):
                await context.chat.send(escape_markdown(notice))
        entry.detail.untrusted = True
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


def _with_true_kind(attachment: Attachment) -> Attachment:
    """Platforms know few types, and take a photo that is sent as a file for a document."""
    if attachment.kind == "voice":
        return attachment
    media_type = attachment.media_type
    if media_type in ("", "application/octet-stream") or attachment.name.lower().endswith(".eml"):
        media_type = mimetypes.guess_type(workspace.safe_name(attachment.name))[0] or media_type
    if media_type == "image/svg+xml":  # it is text
        return replace(attachment, kind="document")
    kind = "image" if kind_of(media_type) == "image" else attachment.kind
    return replace(attachment, kind=kind, media_type=media_type)


def _left_out(reading: Reading, name: str, can_see: bool) -> Iterator[str]:
    if reading.unread_pages:
        pages = _ranges(reading.unread_pages)
        if can_see:
            yield tr(
                "{name} has too many scanned pages for one go. I have not read these: {pages}.",
                name=name,
                pages=pages,
            )
        else:
            yield tr(
                "{name} has scanned pages, which this model cannot see. I have not read these: {pages}.",
                name=name,
                pages=pages,
            )
    if reading.unread_files:
        names = ", ".join(map(workspace.safe_name, reading.unread_files[:20]))
        yield tr(
            "I could not read all that is attached to {name}. Send these by themselves: {names}.",
            name=name,
            names=names,
        )


def _ranges(numbers: list[int]) -> str:
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}–{run[-1]}" if run[1:] else str(run[0]) for run in runs)


async def _show(context: TurnContext, entry: Entry, pictures: list[Path], sources: list[Source]) -> None:
    paths = [str(picture.relative_to(context.home)) for picture in pictures]
    entry.detail.images += paths
    await context.store.write(files.add, context.turn, "attached", paths, sources)
    entry.detail.untrusted = True  # a picture can hold text


def _sources(entry: Entry, quoted: bool) -> list[Source]:
    """The copy of a quoted file goes when its message does, or its sender."""
    return entry.sources.get("quote", []) if quoted else []


async def _save(context: TurnContext, path: str, content: bytes, sources: list[Source]) -> None:
    """The record comes first, so that no crash leaves a file that nothing leads to."""
    turn = context.turn
    await context.step(files.add, turn, "attached", [files.in_workspace(turn.scope, path)], sources)
    await asyncio.to_thread(workspace.write_bytes, context.workspace, path, content)
