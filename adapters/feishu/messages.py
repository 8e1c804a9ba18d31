"""A message as Feishu gives it, and the words and files in each kind of message."""

import json
import mimetypes
import re
from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from adapters.envelope import Attachment, kind_of
from adapters.events import decoded
from adapters.feishu.api import Api, Json, checked_id
from adapters.feishu.cards import SPACER
from adapters.markdown import parse

_Digits = Annotated[str, msgspec.Meta(pattern="^[0-9]+$")]
_AS_SENT = "user_card_content"  # otherwise a card reads "please upgrade your client"
_HEAD_FIELDS = ("header", "title", "subtitle", "topic", "summary")
_BODY_FIELDS = ("text", "body", "content", "elements", "columns", "fields", "options")
_AUTOMATIC_LINK = re.compile(r"\[([^\[\]\s]+)\]\((?:mailto:|https?://)?\1/?\)")


class Author(Struct):
    id: str = ""  # a person's open_id, or an app's id
    sender_type: str = ""


class Mention(Struct):
    key: str  # what stands in the text, such as @_user_1
    id: str = ""
    name: str = ""


class Body(Struct):
    content: str = ""


class Message(Struct):
    message_id: str
    msg_type: str
    create_time: _Digits
    update_time: _Digits = "0"
    chat_id: str = ""
    root_id: str = ""
    parent_id: str = ""
    thread_id: str = ""
    upper_message_id: str = ""  # of the bundle in which it was forwarded
    deleted: bool = False
    sender: Author = msgspec.field(default_factory=Author)
    body: Body = msgspec.field(default_factory=Body)
    mentions: list[Mention] = []

    @property
    def time(self) -> int:
        """In milliseconds."""
        return int(self.create_time)

    @property
    def thread(self) -> str:
        """A thread goes by its first message, since Feishu posts there only as a reply to one."""
        return (self.root_id or self.message_id) if self.thread_id else ""

    @property
    def content(self) -> Json:
        try:
            content = json.loads(self.body.content)  # unlike msgspec, it takes half of an emoji
        except ValueError:
            return {}
        return content if isinstance(content, dict) else {}

    def words(self) -> str:
        """With the keys of its mentions. Empty for a file."""
        content = self.content
        match self.msg_type:
            case "text":
                return _AUTOMATIC_LINK.sub(r"\1", _words(content))
            case "post" | "interactive":
                return _words(content)
            case "image" | "file" | "audio" | "media":
                return ""
            case "location":
                place = f"[location {content.get('latitude')}, {content.get('longitude')}]"
                return f"{place} {_words(content.get('name'))}".strip()
        return f"[{self.msg_type.replace('_', ' ')}] {_words(content)}".strip()

    def files(self) -> tuple[Attachment, ...]:
        """Feishu hands over none from cards, stickers or forwarded bundles."""
        content = self.content
        if self.msg_type == "post":
            parts = [*_parts(content.get("content")), *_parts(content.get("files"))]
        else:
            parts = [content] if self.msg_type in ("image", "file", "audio", "media") else []
        found = {file.handle: file for part in parts if (file := self._file(part))}
        return tuple(found.values())

    def _file(self, part: Json) -> Attachment | None:
        kind = part.get("tag", self.msg_type)
        if key := part.get("file_key"):
            handle = f"{self.message_id}/file/{key}"
            if kind == "audio":
                return Attachment("voice", "voice.ogg", "audio/ogg", handle)
            name = str(part.get("file_name") or ("video.mp4" if kind == "media" else "file"))
            media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
            return Attachment(kind_of(media_type), name, media_type, handle)
        if key := part.get("image_key"):
            return Attachment("image", "image.jpg", "image/jpeg", f"{self.message_id}/image/{key}")
        return None


def from_event(event: Json) -> list[Message]:
    """An event has the same facts as history, under other names."""
    message, sender = event["message"], event["sender"]
    renamed = {
        "msg_type": message.get("message_type"),
        "body": {"content": message.get("content") or ""},
        "sender": {"id": sender["sender_id"].get("open_id") or "", "sender_type": sender["sender_type"]},
        "mentions": [
            each | {"id": each["id"].get("open_id") or ""} for each in message.get("mentions") or ()
        ],
    }
    return _decoded([message | renamed])


async def fetch(api: Api, message_id: str) -> list[Message]:
    """The message, and after it those that it forwards."""
    found = await api.read(f"im/v1/messages/{checked_id(message_id)}", card_msg_content_type=_AS_SENT)
    return _decoded(found.get("items") or [])


async def newest_first(api: Api, container: str, **period: int) -> AsyncIterator[list[Message]]:
    """The pages of a thread, or of a chat without its threads' replies. Only a chat takes a period."""
    async for page in api.pages(
        "im/v1/messages",
        container_id_type="thread" if container.startswith("omt_") else "chat",
        container_id=container,
        sort_type="ByCreateTimeDesc",
        page_size=50,
        card_msg_content_type=_AS_SENT,
        **period,
    ):
        yield _decoded(page)


async def back_to(api: Api, container: str, time: int) -> list[Message]:
    """All since that time, and the rest of the last page that was read."""
    found = []
    async for page in newest_first(api, container):
        found += page
        if page and page[-1].time <= time:
            break
    return found


def _decoded(items: list[Json]) -> list[Message]:
    given = ({name: value for name, value in item.items() if value not in (None, "")} for item in items)
    return decoded(Message, given)


def _parts(node: Any) -> Iterator[Json]:
    if isinstance(node, dict):
        yield node
    elif isinstance(node, list):
        for each in node:
            yield from _parts(each)


def _words(node: Any, joint: str = "\n") -> str:
    """A list in a list is one line of a post."""
    if isinstance(node, list):
        return joint.join(filter(None, (_words(each, "") for each in node)))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    match node.get("tag"):
        case "button":
            return ""
        case "at":
            return _words(node.get("user_id"))
        case "emotion":
            return f"[{node.get('emoji_type')}]"
        case "a":
            label, url = _words(node.get("text")), _words(node.get("href"))
            return label if label and url.rstrip("/").endswith(label.rstrip("/")) else f"{label} ({url})"
        case "markdown":
            return parse(_words(node.get("content"))).text.replace(SPACER, "")
    return "\n".join(filter(None, (_words(node.get(field)) for field in _HEAD_FIELDS + _BODY_FIELDS)))
