"""A mail's text and its files."""

import email
import hashlib
import mimetypes
import re
from collections.abc import Iterator
from email.message import Message
from typing import cast

from msgspec import Struct
from w3lib.encoding import html_to_unicode, resolve_encoding

from adapters.email import markup
from adapters.mailbox import headers

MOST_PARTS = 200
MOST_TEXT_BYTES, MOST_CHARS = 2_000_000, 300_000  # far more than a message may have
LOGO_BYTES = 15_000  # a smaller picture within the text is decoration


class File(Struct, frozen=True):
    name: str
    media_type: str
    content: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:32]


class Parts(Struct):
    text: str
    files: list[File]


def whole(raw: bytes) -> File:
    return File("mail.eml", "message/rfc822", raw)


def read(raw: bytes) -> Parts:
    """Apple Mail cuts the text into several parts where a file stands in it."""
    texts, files, room = [], [], MOST_TEXT_BYTES
    for _, part in zip(range(MOST_PARTS), _leaves(email.message_from_bytes(raw)), strict=False):
        media_type, name = part.get_content_type(), _file_name(part)
        if part.is_multipart():
            inner = cast(list[Message], part.get_payload())[0]
            files.append(File(name or "mail.eml", "message/rfc822", inner.as_bytes()))
            continue
        content = cast(bytes, part.get_payload(decode=True))
        is_attached = part.get_content_disposition() == "attachment"
        is_logo = media_type.startswith("image/") and "Content-ID" in part and len(content) < LOGO_BYTES
        if media_type in ("text/plain", "text/html") and not (name or is_attached):
            texts.append(_text(part, content[:room]))
            room = max(0, room - len(content))
        elif content and not media_type.endswith("-signature") and (is_attached or not is_logo):
            files.append(
                File(name or f"file{mimetypes.guess_extension(media_type) or ''}", media_type, content)
            )
    return Parts("\n".join(texts)[:MOST_CHARS], files)


def _leaves(part: Message) -> Iterator[Message]:
    """HTML goes before plain text, which is wrapped and can be a stub. An attached mail is one file."""
    if not (part.get_content_maintype() == "multipart" and part.is_multipart()):
        yield part
        return
    children = cast(list[Message], part.get_payload())
    if part.get_content_subtype() == "alternative":
        rich = [
            one for one in children if any(inner.get_content_type() == "text/html" for inner in one.walk())
        ]
        invitations = [one for one in children[1:] if one.get_content_type() == "text/calendar"]
        children = (rich[-1:] or children[:1]) + invitations
    for child in children:
        yield from _leaves(child)


def _file_name(part: Message) -> str:
    """Outlook and QQ encode it like a subject, and some programs not at all."""
    wanted = (f"{name}: {value}\n" for name, value in part.raw_items() if name.lower().startswith("content-"))
    readable = headers.as_text("".join(wanted).encode(errors="surrogateescape"))
    return headers.decoded_text(email.message_from_string(readable).get_filename() or "")


def _text(part: Message, content: bytes) -> str:
    declared = part.get_content_charset("")
    is_believed = declared not in ("", "us-ascii") and resolve_encoding(
        declared
    )  # the default is often untrue
    text = html_to_unicode(f"charset={declared if is_believed else headers.encoding_of(content)}", content)[1]
    text = re.sub(r"\r\n?", "\n", text)
    if part.get_content_subtype() == "html":
        return markup.text_of(text)
    if str(part.get_param("format")).lower() == "flowed":
        return _unflowed(text, drops_space=str(part.get_param("delsp")).lower() == "yes")
    return text


def _unflowed(text: str, drops_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next one that is quoted as deeply."""
    pieces: list[str] = []
    open_depth = None
    for line in text.split("\n"):
        depth = len(line) - len(line.lstrip(">"))
        words = line[depth:].removeprefix(" ")
        if depth != open_depth or words == "-- ":
            pieces.append("\n" + "> " * depth)
        open_depth = depth if words.endswith(" ") and words != "-- " else None
        pieces.append(words[:-1] if drops_space and open_depth is not None else words)
    return "".join(pieces)[1:]
