"""Turns the Agent Platform's updates into envelopes."""

import mimetypes
from typing import Any

from msgspec import Struct, field

from adapters.envelope import Address, Attachment, Envelope, Quote, Sender, kind_of
from adapters.events import decoded
from adapters.recent import Recent


class _Text(Struct):
    body: str = ""


class _Media(Struct):
    id: str
    mime_type: str = "application/octet-stream"
    caption: str = ""
    filename: str = ""


class _Context(Struct):
    id: str = ""


class _Message(Struct):
    id: str
    sender: str = field(name="from")
    timestamp: str | int
    type: str = ""
    text: _Text | None = None
    image: _Media | None = None
    audio: _Media | None = None
    video: _Media | None = None
    document: _Media | None = None
    sticker: _Media | None = None
    context: _Context | None = None


class _Profile(Struct):
    name: str = ""


class _Contact(Struct):
    wa_id: str
    profile: _Profile | None = None


class _Status(Struct):
    status: str
    recipient_id: str


class _Value(Struct):
    messages: list[Any] = []
    contacts: list[Any] = []
    statuses: list[Any] = []


class _Change(Struct):
    value: _Value = field(default_factory=_Value)


class _Entry(Struct):
    changes: list[_Change] = []


class Updates(Struct):
    next_offset: int | str
    entry: list[_Entry] = []

    @property
    def values(self) -> list[_Value]:
        return [change.value for entry in self.entry for change in entry.changes]

    def unreached(self) -> set[str]:
        """The chats that a message failed to reach, after WhatsApp had taken it."""
        statuses = (status for value in self.values for status in decoded(_Status, value.statuses))
        return {status.recipient_id for status in statuses if status.status == "failed"}


class Translator:
    def __init__(self, channel: str) -> None:
        self._channel = channel
        self.names: dict[str, str] = {}  # an update need not repeat a name
        self.said: Recent[str, Quote] = Recent()  # a reply names only the id of what it quotes

    def envelopes(self, updates: Updates) -> list[Envelope]:
        found: list[Envelope] = []
        for value in updates.values:
            for contact in decoded(_Contact, value.contacts):
                if contact.profile and contact.profile.name:
                    self.names[contact.wa_id] = contact.profile.name
            found += filter(None, map(self._envelope, decoded(_Message, value.messages)))
        return found

    def _envelope(self, message: _Message) -> Envelope | None:
        """A reaction has none."""
        media = message.image or message.audio or message.video or message.document or message.sticker
        if message.type == "reaction" or not str(message.timestamp).isdecimal():
            return None
        sender = Sender(message.sender, self.names.get(message.sender, message.sender))
        text = message.text.body if message.text else media.caption if media else ""
        if not (message.text or media):
            text = f"[{message.type}, which cannot be read here]"
        files = (_attachment(media),) if media else ()
        self.said[message.id] = Quote(sender, text, attachments=files)
        return Envelope(
            address=Address(self._channel, message.sender),
            id=message.id,
            sender=sender,
            text=text,
            time=int(message.timestamp),
            quote=self.said.get(message.context.id) if message.context else None,
            replies_to=message.context.id if message.context else "",
            attachments=files,
            continued=bool(message.image),
        )


def _attachment(media: _Media) -> Attachment:
    media_type = media.mime_type.partition(";")[0]
    kind = kind_of(media_type)
    ending = ".ogg" if media_type == "audio/ogg" else mimetypes.guess_extension(media_type) or ""
    return Attachment(kind, media.filename or f"{kind}{ending}", media_type, media.id)
