"""An inbound message in platform-neutral form."""

from typing import Literal, Self

from msgspec import Struct

FileKind = Literal["image", "voice", "document"]


def kind_of(media_type: str) -> FileKind:
    if media_type.startswith("image/"):
        return "image"
    return "voice" if media_type.startswith("audio/") else "document"


class Address(Struct, frozen=True):
    """Where a reply goes. Written `channel:chat` or `channel:chat/thread`."""

    channel: str
    chat: str
    thread: str = ""

    def __str__(self) -> str:
        return f"{self.channel}:{self.chat}" + (f"/{self.thread}" if self.thread else "")

    @classmethod
    def parse(cls, text: str) -> Self:
        channel, _, place = text.partition(":")
        chat, _, thread = place.partition("/")
        if not channel or not chat:
            raise ValueError(f"{text!r} is not an address; write one like telegram:1001")
        return cls(channel, chat, thread)


class Sender(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    timezone: str = ""  # an IANA name, where the platform tells
    is_bot: bool = False
    in_workspace: bool = False  # a full member of the workspace that the bot is installed in
    deactivated: bool = False  # the platform has closed the account
    locale: str = ""  # an IETF tag, where the platform tells


class Attachment(Struct, frozen=True, omit_defaults=True):
    """A file still on the platform. `Channel.download` fetches it by `handle`, also after a restart."""

    kind: FileKind
    name: str
    media_type: str
    handle: str
    size: int = 0  # 0 when the platform does not say


class Quote(Struct, frozen=True):
    """The message that an envelope replies to."""

    sender: Sender
    text: str
    outside: bool = False  # it was forwarded, or another bot wrote it
    attachments: tuple[Attachment, ...] = ()
    id: str = ""  # of its own envelope, where the platform tells of deletions


class Envelope(Struct, frozen=True, omit_defaults=True, kw_only=True):
    address: Address  # a thread's `chat` is its parent room, so that it inherits the room's permission
    id: str  # unique within the channel, and the same each time the platform hands this message over
    sender: Sender
    text: str  # without the bot's own mention; a command in any native form arrives as "/name arguments"
    forwarded: str = ""  # the end of `text` that somebody else wrote
    time: float
    direct: bool = True
    mentioned: bool = False  # it names the bot, replies to it, or is a native command or a button press
    chat_name: str = ""
    link: str = ""  # a URL that opens the message, where the platform has one
    quote: Quote | None = None
    attachments: tuple[Attachment, ...] = ()
    continued: bool = False  # more may follow: part of an album, or a paste that reached the length limit
    aloud: bool = False  # it was said, and its sender listens to the reply
    edited: bool = False  # a correction of an earlier message, with an id of its own
    pressed: str = ""  # for a button's command, the id that `Channel.send` gave the button's message
    replies_to: str = ""  # likewise for a reply to the bot, so that a typed number is taken for that message
