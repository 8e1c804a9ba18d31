"""A saved mail: its headers, its text and its attachments."""

import email
import email.policy
import mimetypes
from collections.abc import Callable, Iterator
from email.message import EmailMessage
from typing import cast

from agent.documents.reading import Reading, Unreadable

HEADERS = ("From", "To", "Cc", "Date", "Subject")
Reader = Callable[[str, str | None, bytes, int], Reading]


def read(body: bytes, read_part: Reader, most_pictures: int) -> Reading:
    whole, texts = Reading(""), []
    message = email.message_from_bytes(
        body.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=email.policy.default
    )
    for part in _parts(message):
        texts.append("\n".join(f"{name}: {value}" for name in HEADERS for value in part.get_all(name, ())))
        if part.is_multipart():
            continue
        name, media_type = part.get_filename() or "", part.get_content_type()
        if name:
            texts.append(f"## Attachment: {name}")
        if media_type == "application/octet-stream":
            media_type = mimetypes.guess_type(name)[0] or media_type
        content = cast(bytes, part.get_payload(decode=True))
        try:
            found = read_part(
                media_type, part.get_content_charset(), content, most_pictures - len(whole.pictures)
            )
        except Unreadable as error:
            texts.append(f"[This {media_type} is not read: {error}.]")
            is_decoration = "Content-ID" in part and not part.is_attachment()
            if not is_decoration and not media_type.endswith("-signature"):
                whole.unread_files.append(name or media_type)
            continue
        texts.append(found.text.strip())
        whole.pictures += found.pictures
        whole.unread_files += [name or media_type] if found.unread_pages else found.unread_files
    whole.text = "\n\n".join(filter(None, texts))
    return whole


def _parts(part: EmailMessage) -> Iterator[EmailMessage]:
    """Like `walk`, but the plain text gives way to its HTML, since it is often only a stub."""
    yield part
    children = cast(list[EmailMessage], part.get_payload()) if part.is_multipart() else []
    if part.get_content_type() == "multipart/alternative" and part.get_body(("html",)):
        children = [child for child in children if child.get_content_type() != "text/plain"]
    for child in children:
        yield from _parts(child)
