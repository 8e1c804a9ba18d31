"""Discord's events, as far as Mynah reads them, and their envelopes."""

import re
from typing import Any

from msgspec import Struct

from adapters.envelope import Address, Attachment, Envelope, Quote, Sender, kind_of

DIRECT, PRIVATE_THREAD, _PUBLIC_THREADS = 1, 12, (10, 11)
COMMAND, BUTTON = 2, 3  # kinds of interaction
_SPOKEN = (0, 19)  # a plain message and a reply; the other kinds are the system's
THREAD_CREATED, THREAD_STARTER = 18, 21  # one is in the channel, the other in the thread
_EPOCH = 1420070400
_NEARLY_FULL = 1900
_MENTION = re.compile(r"<@[!&]?(\d+)>( ?)")


def id_at(time: float) -> int:
    return int((time - _EPOCH) * 1000) << 22


def time_of(snowflake: str | int) -> float:
    return (int(snowflake) >> 22) / 1000 + _EPOCH


class User(Struct):
    id: str
    username: str = ""
    global_name: str | None = None
    bot: bool = False

    def as_sender(self, locale: str = "") -> Sender:
        return Sender(self.id, self.global_name or self.username, is_bot=self.bot, locale=locale)


class Place(Struct):
    """A channel, a thread or a direct chat."""

    id: str
    type: int = DIRECT
    name: str | None = None
    guild_id: str | None = None
    parent_id: str | None = None
    last_message_id: str | None = None

    @property
    def room(self) -> str:
        """A private thread is a room of its own, or its parent's members could search it."""
        return self.parent_id if self.type in _PUBLIC_THREADS and self.parent_id else self.id

    def address(self, channel: str) -> Address:
        return Address(channel, self.room, "" if self.room == self.id else self.id)


class File(Struct):
    id: str
    filename: str
    url: str
    size: int = 0
    content_type: str = "application/octet-stream"


class Content(Struct, kw_only=True):
    content: str = ""
    attachments: list[File] = []
    sticker_items: list[dict[str, Any]] = []
    embeds: list[dict[str, Any]] = []


class Snapshot(Struct):
    message: Content


class Message(Content, kw_only=True):
    id: str
    channel_id: str
    author: User
    type: int = 0
    guild_id: str | None = None
    edited_timestamp: str | None = None
    mentions: list[User] = []
    mention_roles: list[str] = []
    message_snapshots: list[Snapshot] = []
    referenced_message: "Message | None" = None
    message_reference: dict[str, Any] | None = None
    thread: Place | None = None  # that was started from it

    @property
    def opens(self) -> str:
        """The id of a thread, or nothing."""
        if self.type == THREAD_CREATED:
            return str((self.message_reference or {}).get("channel_id", ""))
        return self.thread.id if self.thread else ""

    @property
    def files(self) -> list[File]:
        forwarded = [file for copy in self.message_snapshots for file in copy.message.attachments]
        return self.attachments + forwarded


class Member(Struct):
    user: User


class Interaction(Struct):
    id: str
    type: int
    token: str
    channel: Place
    data: dict[str, Any]
    user: User | None = None
    member: Member | None = None
    locale: str = ""  # Discord tells it only here
    message: dict[str, Any] = {}  # the one whose button was pressed

    @property
    def text(self) -> str:
        if self.type == BUTTON:
            return str(self.data["custom_id"])
        return " ".join(
            [f"/{self.data['name']}", *(str(option["value"]) for option in self.data.get("options", []))]
        )


class Translator(Struct):
    channel: str
    bot_id: str
    bot_roles: set[str] = set()  # a bot's role has its name, so people mention either

    def message(self, message: Message, place: Place, *, edited: bool = False) -> Envelope | None:
        if message.type not in _SPOKEN or message.author.id == self.bot_id:
            return None
        text, earlier = self._text(message), message.referenced_message
        named = [*(user.id for user in message.mentions), *message.mention_roles]
        mentioned = any(map(self._is_bot, named)) or bool(earlier and earlier.author.id == self.bot_id)
        if not (text or mentioned or message.files):
            return None
        return Envelope(
            address=place.address(self.channel),
            id=f"{message.id}:{message.edited_timestamp}" if edited else message.id,
            sender=message.author.as_sender(),
            text=text,
            forwarded=_forwarded(message),
            time=time_of(message.id),
            direct=place.type == DIRECT,
            mentioned=mentioned,
            chat_name=place.name or "",
            link=f"https://discord.com/channels/{place.guild_id or '@me'}/{place.id}/{message.id}",
            quote=self.quote(earlier) if earlier else None,
            attachments=tuple(_attachment(message, file) for file in message.files),
            continued=len(message.content) >= _NEARLY_FULL,
            edited=edited,
        )

    def interaction(self, interaction: Interaction) -> Envelope | None:
        place = interaction.channel
        user = interaction.member.user if interaction.member else interaction.user
        if not user:
            return None
        return Envelope(
            address=place.address(self.channel),
            id=f"interaction:{interaction.id}",
            sender=user.as_sender(interaction.locale),
            text=interaction.text,
            time=time_of(interaction.id),
            direct=place.type == DIRECT,
            mentioned=True,
            chat_name=place.name or "",
            pressed=interaction.message.get("id", ""),
        )

    def _is_bot(self, user_or_role: str) -> bool:
        return user_or_role == self.bot_id or user_or_role in self.bot_roles

    def _text(self, message: Message) -> str:
        names = {user.id: user.as_sender().name for user in message.mentions}

        def readable(mention: re.Match[str]) -> str:
            if self._is_bot(mention[1]):
                return ""
            return f"@{names[mention[1]]}{mention[2]}" if mention[1] in names else mention[0]

        lines = [_MENTION.sub(readable, message.content)]
        lines += [f"[sticker {sticker.get('name')}]" for sticker in message.sticker_items]
        return "\n".join([*lines, _forwarded(message)]).strip()

    def quote(self, earlier: Message) -> Quote:
        sender = earlier.author.as_sender()
        from_another_bot = sender.is_bot and sender.id != self.bot_id
        return Quote(
            sender,
            "\n".join([self._text(earlier), *map(_embedded, earlier.embeds)]).strip(),
            outside=from_another_bot or bool(earlier.message_snapshots or earlier.embeds),
            attachments=tuple(_attachment(earlier, file) for file in earlier.files),
            id=earlier.id,
        )


def _forwarded(message: Message) -> str:
    copies = (snapshot.message for snapshot in message.message_snapshots)
    texts = ("\n".join([copy.content, *map(_embedded, copy.embeds)]).strip() for copy in copies)
    return "\n".join(f"[forwarded] {text}" for text in texts).strip()


def _embedded(embed: dict[str, Any]) -> str:
    lines = [embed.get("author", {}).get("name"), *map(embed.get, ("title", "url", "description"))]
    lines += [f"{field.get('name')}: {field.get('value')}" for field in embed.get("fields", ())]
    lines += [embed.get("image", {}).get("url"), embed.get("footer", {}).get("text")]
    return "\n".join(filter(None, lines))


def _attachment(message: Message, file: File) -> Attachment:
    """A file's URL expires, so its handle names the message, which gives a fresh one."""
    media_type = file.content_type.partition(";")[0]
    handle = f"{message.channel_id}/{message.id}/{file.id}"
    return Attachment(kind_of(media_type), file.filename, media_type, handle, file.size)
