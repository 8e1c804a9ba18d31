"""Turns what signal-cli receives into envelopes."""

import re
from typing import Any

from msgspec import Struct

from adapters.envelope import Address, Attachment, Envelope, Quote, Sender, kind_of
from adapters.recent import Recent
from adapters.signal.chats import chat_of

Json = dict[str, Any]
_MENTION = "\N{OBJECT REPLACEMENT CHARACTER}"
_LONG_TEXT = "text/x-signal-plain"


class Shape(Struct, rename="camel"):
    pass


class Mention(Shape):
    start: int
    uuid: str | None = None
    number: str | None = None


class File(Shape):
    id: str | None = None
    content_type: str | None = None
    filename: str | None = None
    size: int | None = None


class Quoted(Shape):
    id: int
    author_uuid: str | None = None
    author_number: str | None = None
    text: str | None = None
    mentions: list[Mention] = []


class Group(Shape):
    group_id: str
    group_name: str | None = None
    type: str | None = None


class Deletion(Shape):
    timestamp: int


class Data(Shape):
    message: str | None = None
    view_once: bool | None = None
    quote: Quoted | None = None
    mentions: list[Mention] = []
    attachments: list[File] = []
    group_info: Group | None = None
    remote_delete: Deletion | None = None
    sticker: Json | None = None
    contacts: list[Json] = []
    poll_create: Json | None = None


class Edit(Shape):
    target_sent_timestamp: int
    data_message: Data


class Received(Shape):
    timestamp: int  # by the sender's clock; with their UUID it names the message
    source_uuid: str | None = None
    source_name: str | None = None
    server_received_timestamp: int = 0
    data_message: Data | None = None
    edit_message: Edit | None = None


class Notification(Shape):
    envelope: Received
    account: str | None = None
    exception: Json | None = None


class Translator:
    """Signal names nobody in a mention or a quote, and quotes no file, so the latest are remembered."""

    def __init__(self, channel: str, account: str) -> None:
        self._channel, self.account = channel, account
        self._names: Recent[str, str] = Recent()
        # By chat too: a quote is its sender's claim, and must not fetch a file from another chat.
        self._files: Recent[tuple[str, str], tuple[Attachment, ...]] = Recent()
        self._originals: Recent[str, str] = Recent()  # of edits
        self.own_edits: Recent[str, str] = Recent()  # the id of the bot's message that each is a revision of

    def original(self, user: str | None, timestamp: int) -> str:
        """The id of the envelope that this message, or this edit of it, first came in."""
        identity = f"{user}:{timestamp}"
        return self._originals.get(identity, identity)

    def deleted(self, chat: str, user: str, timestamp: int) -> set[str]:
        """The message's envelope, and those of its edits."""
        first = self.original(user, timestamp)
        self._files.pop((chat, first), None)
        return {first, *(edit for edit, original in self._originals.items() if original == first)}

    def envelope(self, user: str, received: Received, data: Data) -> Envelope | None:
        """`None` for what has no words or files, such as a reaction."""
        if received.source_name:
            self._names[user] = received.source_name
        chat, identity = chat_for(user, data), f"{user}:{received.timestamp}"
        text = "\n".join(filter(None, [self._text(data.message, data.mentions), *_described(data)]))
        files = () if data.view_once else _attachments(data)
        if not (text or files or data.mentions):
            return None
        if files:
            self._files[chat, identity] = files
        if edit := received.edit_message:
            self._originals[identity] = self.original(user, edit.target_sent_timestamp)
        quote = self._quote(chat, data.quote) if data.quote else None
        replies_to = str(data.quote.id) if data.quote and quote and quote.sender.is_bot else ""
        return Envelope(
            address=Address(self._channel, chat),
            id=identity,
            sender=self._sender(user),
            text=text,
            time=(received.server_received_timestamp or received.timestamp) / 1000,
            direct=not data.group_info,
            mentioned=any(one.number == self.account for one in data.mentions) or bool(replies_to),
            chat_name=(data.group_info and data.group_info.group_name) or "",
            quote=quote,
            attachments=files,
            edited=bool(edit),
            replies_to=self.own_edits.get(replies_to, replies_to),
        )

    def _sender(self, user: str) -> Sender:
        return Sender(user, self._names.get(user, user[:8] or "Somebody"))

    def _text(self, text: str | None, mentions: list[Mention]) -> str:
        """Each mention stands in the text as one placeholder."""
        names = (
            "" if one.number == self.account else f"@{self._sender(one.uuid or '').name}"
            for one in sorted(mentions, key=lambda one: one.start)
        )
        return re.sub(_MENTION, lambda _: next(names, ""), text or "").strip()

    def _quote(self, chat: str, quoted: Quoted) -> Quote:
        author, text = quoted.author_uuid or "", self._text(quoted.text, quoted.mentions)
        if quoted.author_number == self.account:
            return Quote(Sender(author, "Mynah", is_bot=True), text)
        identity = self.original(author, quoted.id)
        return Quote(self._sender(author), text, False, self._files.get((chat, identity), ()), identity)


def chat_for(user: str, data: Data) -> str:
    return chat_of(data.group_info.group_id) if data.group_info else user


def _attachments(data: Data) -> tuple[Attachment, ...]:
    found = []
    for file in data.attachments:
        media_type, name = file.content_type or "application/octet-stream", file.filename or file.id
        if media_type == _LONG_TEXT:  # the whole of a long message, which newer releases put in its place
            if len((data.message or "").encode(errors="replace")) >= (file.size or 0):
                continue
            media_type, name = "text/plain", "message.txt"
        if file.id and name:
            found.append(Attachment(kind_of(media_type), name, media_type, file.id, file.size or 0))
    return tuple(found)


def _described(data: Data) -> list[str]:
    lines = ["[view-once media, which was not opened]"] if data.view_once else []
    if data.sticker:
        lines.append("[sticker]")
    for contact in data.contacts:
        name = contact.get("name") or {}
        words = [name.get("given"), name.get("family")]
        words += [one.get("value") for kind in ("phone", "email") for one in contact.get(kind) or ()]
        lines.append(f"[contact {' '.join(str(word) for word in words if word)}]")
    if poll := data.poll_create:
        lines += [f"[poll: {poll.get('question')}]", *(f"- {option}" for option in poll.get("options") or ())]
    return lines
