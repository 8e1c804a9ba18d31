"""Room events as envelopes."""

import html
import logging
import re
from collections.abc import Sequence
from urllib.parse import quote, unquote

import msgspec
from msgspec import Struct, field
from nio import MatrixRoom

from adapters.channel import MenuEntry
from adapters.envelope import Address, Attachment, Envelope, FileKind, Quote, Sender
from adapters.events import typed_command
from adapters.matrix.api import Json
from adapters.matrix.chats import direct_id, sole_partner
from adapters.matrix.device import Device

log = logging.getLogger(__name__)

BUTTONS = "mynah.buttons"  # reaction to command; kept in the message itself, so that it outlives a restart
_FILES: dict[str, FileKind] = {
    "m.image": "image",
    "m.audio": "voice",
    "m.file": "document",
    "m.video": "document",
}
_PILL = re.compile(r"""<a href=["']https://matrix\.to/#/([^"'?]+)[^>]*>([^<]*)</a>""")
_REPLY_FALLBACK = re.compile(r"\A> (?:\* )?<@.*\n(?:>.*\n)*\n?")


class Target(Struct):
    event_id: str = ""


class Relation(Struct):
    rel_type: str | None = None
    event_id: str = ""
    key: str = ""
    is_falling_back: bool = False
    in_reply_to: Target = field(name="m.in_reply_to", default_factory=Target)

    @property
    def thread(self) -> str:
        return self.event_id if self.rel_type == "m.thread" else ""


class Mentions(Struct):
    user_ids: list[str] = []


class FileInfo(Struct):
    mimetype: str | None = None
    size: int | None = None


class Key(Struct):
    k: str


class Hashes(Struct):
    sha256: str


class File(Struct, omit_defaults=True):
    """Also an attachment's handle."""

    url: str
    key: Key | None = None
    hashes: Hashes | None = None
    iv: str = ""


class Content(Struct):
    msgtype: str = ""
    body: str = ""
    formatted_body: str | None = None
    filename: str | None = None
    url: str | None = None
    file: File | None = None
    info: FileInfo | None = None
    geo_uri: str = ""
    relation: Relation | None = field(name="m.relates_to", default=None)
    mentions: Mentions | None = field(name="m.mentions", default=None)
    new_content: "Content | None" = field(name="m.new_content", default=None)
    buttons: dict[str, str] = field(name=BUTTONS, default_factory=dict)


class Event(Struct):
    type: str
    event_id: str
    sender: str
    origin_server_ts: int
    content: Content

    @property
    def relation(self) -> Relation:
        return self.content.relation or Relation()


def bare_emoji(key: str) -> str:
    """Clients differ in whether they add the variation selector."""
    return key.replace("\N{VARIATION SELECTOR-16}", "")


class Translator:
    def __init__(self, channel: str, device: Device, menu: Sequence[MenuEntry], groups: set[str]) -> None:
        self._channel, self._device, self._menu, self._groups = channel, device, menu, groups

    async def envelope(self, room: MatrixRoom, clear: Json) -> Envelope | None:
        if not (event := _read(clear)):
            return None
        if event.type == "m.reaction":
            return await self._press(room, event)
        if event.type != "m.room.message":
            return None
        if event.relation.rel_type != "m.replace":
            return await self._message(room, event, event.content, event.relation)
        original = await fetch_event(self._device, room.room_id, event.relation.event_id)
        if not original or original.sender != event.sender or not event.content.new_content:
            return None
        correction = await self._message(room, event, event.content.new_content, original.relation)
        return correction and msgspec.structs.replace(correction, edited=True)

    def as_it_stands(self, room: MatrixRoom, clear: Json) -> Envelope | None:
        """A past message, with its latest edit. The server is not asked for anything."""
        event = _read(clear) if clear["type"] == "m.room.message" else None
        if not event or event.relation.rel_type == "m.replace":
            return None
        content = self._latest(room, clear, event)
        text, _ = self._without_mention(
            room, content, _text(content, bool(event.relation.in_reply_to.event_id))
        )
        envelope = self._envelope(room, event, event.relation.thread, text)
        attachments = _attachments(content)
        return msgspec.structs.replace(envelope, attachments=attachments) if text or attachments else None

    def _latest(self, room: MatrixRoom, raw: Json, event: Event) -> Content:
        latest = raw.get("unsigned", {}).get("m.relations", {}).get("m.replace", {})
        edit = _open(self._device, room.room_id, latest) if "content" in latest else None
        return (edit and edit.content.new_content) or event.content

    async def _press(self, room: MatrixRoom, event: Event) -> Envelope | None:
        key = bare_emoji(event.relation.key)
        if not key.endswith(("\N{COMBINING ENCLOSING KEYCAP}", "\N{KEYCAP TEN}")):
            return None
        target = await fetch_event(self._device, room.room_id, event.relation.event_id)
        if not target or target.sender != self._device.user or key not in target.content.buttons:
            return None
        pressed = self._envelope(room, event, target.relation.thread, target.content.buttons[key])
        return msgspec.structs.replace(pressed, mentioned=True, pressed=target.event_id)

    async def _message(
        self, room: MatrixRoom, event: Event, content: Content, relation: Relation
    ) -> Envelope | None:
        attachments = _attachments(content)
        text, named = self._without_mention(
            room, content, _text(content, bool(relation.in_reply_to.event_id))
        )
        command = typed_command(text, self._menu)
        if not (text or attachments or named):
            return None
        quoted = None if command else await self._quote(room, relation)
        return msgspec.structs.replace(
            self._envelope(room, event, relation.thread, command or text),
            mentioned=named or bool(command) or bool(quoted and quoted.sender.id == self._device.user),
            quote=quoted,
            attachments=attachments,
        )

    def _envelope(self, room: MatrixRoom, event: Event, thread: str, text: str) -> Envelope:
        is_direct = room.room_id not in self._groups and sole_partner(room) == event.sender
        chat = direct_id(event.sender, room.room_id) if is_direct else room.room_id
        return Envelope(
            address=Address(self._channel, chat, thread),
            id=event.event_id,
            sender=self._sender(room, event),
            text=text,
            time=event.origin_server_ts / 1000,
            direct=is_direct,
            chat_name=room.name or room.canonical_alias or "",
            link=f"https://matrix.to/#/{quote(room.room_id)}/{quote(event.event_id)}",
        )

    def _sender(self, room: MatrixRoom, event: Event) -> Sender:
        # nio adds the id to a name that two people share.
        name = room.user_name(event.sender) or event.sender
        is_bot = event.content.msgtype == "m.notice" or event.sender == self._device.user
        return Sender(event.sender, name, is_bot=is_bot)

    def _without_mention(self, room: MatrixRoom, content: Content, text: str) -> tuple[str, bool]:
        me = self._device.user
        markup = (content.formatted_body or "").rpartition("</mx-reply>")[2]
        pills = [html.unescape(label) for user, label in _PILL.findall(markup) if unquote(user) == me]
        text, typed = re.subn(rf"{re.escape(me)}(?![\w-]|\.\w)[:,]? ?", "", text)
        named = bool(typed or pills or (content.mentions and me in content.mentions.user_ids))
        if named:  # the plain body has the display name where the pill is
            names = "|".join(re.escape(name) for name in (*pills, room.user_name(me) or me) if name)
            text = re.sub(rf"\A\s*@?(?:{names})(?:[:,]|\s|\Z)", "", text)
        return text.strip(), named

    async def _quote(self, room: MatrixRoom, relation: Relation) -> Quote | None:
        """In a thread every message claims to answer the one before; only the first really does."""
        target = relation.in_reply_to.event_id
        if not target or (relation.is_falling_back and target != relation.thread):
            return None
        if not (raw := await self._device.fetch(room.room_id, target)):
            return None
        if not (event := _open(self._device, room.room_id, raw)):
            return None
        content = self._latest(room, raw, event)
        sender = self._sender(room, event)
        from_another_bot = sender.is_bot and sender.id != self._device.user
        return Quote(sender, _text(content, True), from_another_bot, _attachments(content), target)


async def fetch_event(device: Device, room: str, event_id: str) -> Event | None:
    raw = await device.fetch(room, event_id) if event_id else None
    return _open(device, room, raw) if raw else None


def _open(device: Device, room: str, raw: Json) -> Event | None:
    clear = device.decrypt(room, raw)
    return _read(clear) if clear else None


def _read(clear: Json) -> Event | None:
    try:
        # Through JSON, which also turns away text that cannot be stored, such as half a surrogate pair.
        return msgspec.json.decode(msgspec.json.encode(clear), type=Event)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        log.warning("Skipped the malformed Matrix event %s: %s", clear.get("event_id"), error)
        return None


def _text(content: Content, is_reply: bool) -> str:
    if content.msgtype in _FILES and content.filename in (None, content.body):
        return ""  # the body is the file's name, not a caption
    body = _REPLY_FALLBACK.sub("", content.body) if is_reply else content.body
    return f"{body} {content.geo_uri}" if content.geo_uri else body


def _attachments(content: Content) -> tuple[Attachment, ...]:
    file = content.file or (File(content.url) if content.url else None)
    if content.msgtype not in _FILES or not file:
        return ()
    info = content.info or FileInfo()
    handle = msgspec.json.encode(file).decode()
    name = content.filename or content.body or "file"
    media_type = info.mimetype or "application/octet-stream"
    return (Attachment(_FILES[content.msgtype], name, media_type, handle, info.size or 0),)
