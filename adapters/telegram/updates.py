"""Telegram's updates, as far as Mynah reads them, and their envelopes."""

import re
import time
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from adapters.envelope import Address, Attachment, Envelope, Quote, Sender, kind_of
from adapters.events import decoded
from adapters.markdown import utf16_length
from adapters.telegram.content import Json, Special, author_of, media_in, within

# Clients cut a long paste at a break in the text, somewhat short of the limit of 4,096.
_NEARLY_FULL = 3500
_COMMAND = re.compile(r"/(\w+)(?:@(\w+))?(?=\s|$)", re.ASCII)


class User(Struct):
    id: int
    is_bot: bool = False
    first_name: str = ""
    last_name: str = ""
    language_code: str = ""

    def as_sender(self) -> Sender:
        name = f"{self.first_name} {self.last_name}".strip()
        return Sender(str(self.id), name, is_bot=self.is_bot, locale=self.language_code)


class Chat(Struct):
    id: int
    type: str
    title: str = ""
    username: str = ""
    first_name: str = ""
    last_name: str = ""


class Entity(Struct):
    type: str
    offset: int
    length: int
    url: str = ""
    user: User | None = None


class File(Struct):
    file_id: str
    file_name: str = ""
    mime_type: str = ""
    file_size: int = 0

    def attached(self, name: str, media_type: str) -> Attachment:
        """The arguments stand in for what Telegram leaves out."""
        media_type = self.mime_type or media_type
        return Attachment(
            kind_of(media_type), self.file_name or name, media_type, self.file_id, self.file_size
        )


class Excerpt(Struct):
    text: str


class Media(Special, Struct, kw_only=True):
    photo: list[File] = []
    voice: File | None = None
    audio: File | None = None
    video: File | None = None
    video_note: File | None = None
    document: File | None = None


class External(Media, kw_only=True):
    """What a reply tells of a message in another chat or topic."""

    origin: Json


class Message(Media, Struct, kw_only=True):
    message_id: int
    date: int
    chat: Chat
    author: User | None = field(name="from", default=None)
    sender_chat: Chat | None = None
    edit_date: int = 0
    text: str = ""
    caption: str = ""
    entities: list[Entity] = []
    caption_entities: list[Entity] = []
    message_thread_id: int = 0
    is_topic_message: bool = False
    media_group_id: str = ""
    migrate_to_chat_id: int = 0
    reply_to_message: "Message | None" = None
    quote: Excerpt | None = None
    external_reply: External | None = None
    forward_origin: Json | None = None
    forum_topic_created: Any = None

    @property
    def topic(self) -> str:
        """Replies in ordinary groups carry a thread id too, and the General topic takes none."""
        return str(self.message_thread_id) if self.is_topic_message and self.message_thread_id > 1 else ""


class Press(Struct):
    id: str
    author: User = field(name="from")
    message: Message | None = None
    data: str = ""


class Stop(Struct):
    """A press on the button that takes the send button's place while a draft stands."""

    chat: Chat
    draft_id: int
    message_thread_id: int = 0


class Membership(Struct):
    status: str

    @property
    def is_out(self) -> bool:
        return self.status in ("left", "kicked")


class OwnMembership(Struct):
    chat: Chat
    old_chat_member: Membership
    new_chat_member: Membership

    @property
    def joins_a_group(self) -> bool:
        is_new = self.old_chat_member.is_out and not self.new_chat_member.is_out
        return is_new and self.chat.type in ("group", "supergroup")


class Update(Struct):
    message: Message | None = None
    edited_message: Message | None = None
    callback_query: Press | None = None
    stopped_message_generation: Stop | None = None
    my_chat_member: OwnMembership | None = None


class Translator(Struct):
    channel: str
    bot_id: int
    username: str = ""  # in lower case

    def envelope(self, update: Update) -> Envelope | None:
        if press := update.callback_query:
            return self._pressed(press)
        if stop := update.stopped_message_generation:
            return self._stopped(stop)
        message = update.message or update.edited_message
        if not message or not message.author:
            return None
        text, mentioned = self._text(message)
        attachments = _attachments(message)
        quote = self._quote(message)
        if update.edited_message and message.location:  # a live location that has moved
            return None
        if not (text or mentioned or attachments):
            return None
        # Message ids start again under another bot's token, and on another Bot API server.
        identity = f"{message.chat.id}:{message.message_id}:{message.date}:{self.bot_id}"
        return Envelope(
            address=Address(self.channel, str(message.chat.id), message.topic),
            id=f"{identity}:{message.edit_date}" if update.edited_message else identity,
            sender=_sender(message, message.author),
            text=text,
            forwarded=text if message.forward_origin else "",
            time=message.edit_date or message.date,
            direct=message.chat.type == "private",
            mentioned=mentioned or bool(quote and quote.sender.id == str(self.bot_id)),
            chat_name=message.chat.title,
            link=_link(message),
            quote=quote,
            attachments=attachments,
            continued=bool(message.media_group_id) or utf16_length(message.text) >= _NEARLY_FULL,
            edited=update.edited_message is not None,
        )

    def _pressed(self, press: Press) -> Envelope | None:
        if not press.message or not press.data:
            return None
        return Envelope(
            address=Address(self.channel, str(press.message.chat.id), press.message.topic),
            id=f"press:{press.id}:{self.bot_id}",
            sender=press.author.as_sender(),
            text=press.data,
            time=time.time(),
            direct=press.message.chat.type == "private",
            mentioned=True,
            chat_name=press.message.chat.title,
            pressed=str(press.message.message_id),
        )

    def _stopped(self, stop: Stop) -> Envelope:
        chat, topic = stop.chat, stop.message_thread_id
        return Envelope(
            address=Address(self.channel, str(chat.id), str(topic) if topic > 1 else ""),
            id=f"stop:{chat.id}:{stop.draft_id}:{self.bot_id}",
            sender=User(chat.id, False, chat.first_name, chat.last_name).as_sender(),  # drafts are private
            text="/stop",
            time=time.time(),
            mentioned=True,
        )

    def _text(self, message: Message) -> tuple[str, bool]:
        """The text, and whether it is addressed to the bot."""
        text, mentioned = self._unmarked(message)
        if message.forward_origin:  # somebody else's words, which must not run as a command
            return _forwarded(message.forward_origin, text), False
        command = _COMMAND.match(text)
        if command and (command[2] or self.username).lower() == self.username:
            return ("/help" if command[1] == "start" else f"/{command[1]}{text[command.end() :]}"), True
        return text, mentioned

    def _unmarked(self, message: Message) -> tuple[str, bool]:
        """Drop the bot's mentions and spell out hidden links. Only Telegram's entities count as mentions."""
        text = message.text or message.caption or message.described(self._is_mention)
        mentioned = any(map(self._is_mention, within(message.rich_message)))
        if entities := message.entities or message.caption_entities:
            units = bytearray(text.encode("utf-16-le"))
            for entity in sorted(entities, key=lambda entity: -entity.offset - entity.length):
                start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
                if entity.type == "text_link":
                    units[end:end] = f" ({entity.url})".encode("utf-16-le")
                elif self._names_bot(entity, units[start:end].decode("utf-16-le", "replace")):
                    del units[start : end + 2 * (units[end : end + 2] == b" \0")]
                    mentioned = True
            text = units.decode("utf-16-le", "replace").strip()
        return text, mentioned

    def _names_bot(self, entity: Entity, covered: str) -> bool:
        if entity.user:
            return entity.user.id == self.bot_id
        return entity.type == "mention" and covered.lower() == f"@{self.username}"

    def _is_mention(self, span: Json) -> bool:
        if span.get("type") == "text_mention":
            return bool(span.get("user", {}).get("id") == self.bot_id)
        return (
            span.get("type") == "mention" and str(span.get("username")).lstrip("@").lower() == self.username
        )

    def _quote(self, message: Message) -> Quote | None:
        excerpt = message.quote.text if message.quote else ""
        if external := message.external_reply:
            sender = Sender("", author_of(external.origin) or "Somebody")
            return Quote(sender, excerpt or external.described(), True, _attachments(external))
        earlier = message.reply_to_message
        # Every message in a topic "replies" to the topic's creation.
        if not earlier or not earlier.author or earlier.forum_topic_created is not None:
            return None
        text = excerpt or earlier.text or earlier.caption or earlier.described()
        if earlier.forward_origin:
            text = _forwarded(earlier.forward_origin, text)
        sender = _sender(earlier, earlier.author)
        from_another_bot = sender.is_bot and earlier.author.id != self.bot_id
        return Quote(sender, text, from_another_bot or bool(earlier.forward_origin), _attachments(earlier))


def _sender(message: Message, author: User) -> Sender:
    if chat := message.sender_chat:  # a channel or an anonymous admin, whose `from` is shared by all of them
        return Sender(str(chat.id), chat.title, is_bot=True)
    return author.as_sender()


def _forwarded(origin: Json, text: str) -> str:
    author = author_of(origin)
    return f"[forwarded{author and f' from {author}'}] {text}".strip()


def _attachments(message: Media) -> tuple[Attachment, ...]:
    if message.rich_message:
        blocks = decoded(Media, media_in(message.rich_message))
        return tuple(file for block in blocks for file in _attachments(block))
    if message.photo:  # the same picture in rising sizes
        return (message.photo[-1].attached("photo.jpg", "image/jpeg"),)
    if sound := message.voice or message.audio:
        return (replace(sound.attached("voice.ogg", "audio/ogg"), kind="voice"),)
    if video := message.video or message.video_note:
        return (video.attached("video.mp4", "video/mp4"),)
    if message.document:
        return (message.document.attached("file", "application/octet-stream"),)
    return ()


def _link(message: Message) -> str:
    """Only messages in supergroups have one."""
    if message.chat.type != "supergroup":
        return ""
    place = message.chat.username or "c/" + str(message.chat.id).removeprefix("-100")
    return "/".join(filter(None, ["https://t.me", place, message.topic, str(message.message_id)]))
