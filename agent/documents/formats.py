"""Chooses the reader for a file. Libraries are imported on use, since each takes a while to load."""

import io
import zipfile
from functools import partial

from agent.documents import pages
from agent.documents.reading import (
    DAMAGED,
    LOCKED,
    MOST_UNPACKED_MB,
    UNKNOWN_KIND,
    UNPACKS_TOO_FAR,
    Reading,
    Unreadable,
)
from memory import text_files

ZIP = b"PK\x03\x04"
OLE = b"\xd0\xcf\x11\xe0"  # Office 97, and any Office file with a password
RTF = b"{\\rtf"


def read(url: str, media_type: str, charset: str | None, body: bytes, most_pictures: int = 0) -> Reading:
    """A file that was sent, not fetched, has no `url`."""
    try:
        return _read(url, media_type, charset, body, most_pictures)
    except (Unreadable, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:  # parsers fail in many ways, and a panic in Rust is no Exception
        raise Unreadable(DAMAGED) from error


def _read(url: str, media_type: str, charset: str | None, body: bytes, most_pictures: int) -> Reading:
    if body.startswith(b"%PDF-") or (media_type == "application/pdf" and b"%PDF-" in body[:1024]):
        from agent.documents import pdf

        return pdf.read(body, most_pictures)
    if body.startswith((ZIP, OLE, RTF)):
        from agent.documents import office

        if body.startswith(ZIP):
            _check_archive(body)
        return Reading(office.text(body))
    if media_type == "message/rfc822":
        from agent.documents import mail

        return mail.read(body, partial(read, ""), most_pictures)
    if "html" in media_type:
        html = pages.decode(body, charset)
        return Reading(pages.article(url, html) if url else pages.whole(html))
    try:
        return Reading(pages.decode(body, charset) if charset else text_files.decode(body, "replace"))
    except UnicodeError:
        raise Unreadable(UNKNOWN_KIND) from None


def _check_archive(body: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_MB * 2**20:
            raise Unreadable(UNPACKS_TOO_FAR)
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise Unreadable(LOCKED)
        if archive.testzip():  # the libraries would skip the damaged part
            raise Unreadable(DAMAGED)
