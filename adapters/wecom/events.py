"""Turns WeCom's callbacks into envelopes."""

import re
import time

from msgspec import Struct, field

from adapters.envelope import Address, Attachment, Envelope, Quote, Sender
from adapters.wecom.cards import command_of, message_of

# Not the end of an e-mail address. WeCom puts a space after a mention, unless the message ends there.
_MENTION = re.compile(r"(?<![A-Za-z0-9._+-])@\S+(?:\s|$)")
_BEFORE_COMMAND = re.compile(r"@\S+\s+(?=[/／])")


class Words(Struct):
    content: str = ""


class Media(Struct):
    url: str
    aeskey: str = ""

    @property
    def handle(self) -> str:
        return f"{self.aeskey} {self.url}"


class Mixed(Struct):
    msg_item: list["Content"] = []


class Content(Struct, kw_only=True):
    msgtype: str = ""
    text: Words | None = None
    voice: Words | None = None  # WeCom's transcript; it does not give the sound
    image: Media | None = None
    file: Media | None = None
    video: Media | None = None
    mixed: Mixed | None = None

    @property
    def parts(self) -> list["Content"]:
        return self.mixed.msg_item if self.mixed else [self]


class User(Struct):
    userid: str


class Press(Struct):
    event_key: str
    task_id: str


class Event(Struct):
    template_card_event: Press | None = None


class Callback(Content, kw_only=True):
    msgid: str
    user: User = field(name="from")
    chatid: str = ""
    chattype: str = ""
    create_time: float = 0
    quote: Content | None = None
    event: Event | None = None

    @property
    def press(self) -> Press | None:
        return self.event.template_card_event if self.event else None


def envelope_of(channel: str, callback: Callback) -> Envelope | None:
    """`None` for an event that asks for nothing, such as opening the chat."""
    if callback.msgtype == "event" and not callback.press:
        return None
    user, press = callback.user.userid, callback.press
    direct = callback.chattype == "single" or not (callback.chattype or callback.chatid)
    text = command_of(press.event_key) if press else _text(callback)
    quote = callback.quote
    return Envelope(
        address=Address(channel, user if direct else callback.chatid),
        id=callback.msgid,
        sender=Sender(user, user),
        text=text if direct or press else _without_mention(text),
        time=callback.create_time or time.time(),
        direct=direct,
        mentioned=not direct,  # a group passes nothing else on
        # WeCom does not say whose words they are.
        quote=Quote(Sender("", "Somebody"), _text(quote), True, _attachments(quote)) if quote else None,
        attachments=_attachments(callback),
        pressed=message_of(press.task_id) if press else "",
        continued=callback.msgtype in ("image", "file"),  # each comes alone, and then its caption
    )


def _text(content: Content) -> str:
    found = [words.content for part in content.parts if (words := part.text or part.voice)]
    if not (found or _attachments(content)):
        return f"[{content.msgtype}, which cannot be read here]"
    return "\n".join(found).strip()


def _attachments(content: Content) -> tuple[Attachment, ...]:
    found = []
    for part in content.parts:
        if part.image:
            found.append(Attachment("image", "image.jpg", "image/jpeg", part.image.handle))
        if part.video:
            found.append(Attachment("document", "video.mp4", "video/mp4", part.video.handle))
        if part.file:  # only its download has its name
            found.append(Attachment("document", "file", "application/octet-stream", part.file.handle))
    return tuple(found)


def _without_mention(text: str) -> str:
    """The bot is not told its name. So a mention is known to be its own if it is the only one."""
    if leading := _BEFORE_COMMAND.match(text):
        return text[leading.end() :]
    rest, count = _MENTION.subn("", text)
    return rest.strip() if count == 1 and rest.strip() else text
