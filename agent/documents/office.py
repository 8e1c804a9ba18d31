"""Word, Excel, PowerPoint, OpenDocument, RTF and EPUB files.

No one library reads all of a Word file. anydoc keeps equations and the places of footnotes, and leaves out
headers and comments, which office-oxide has.
"""

import io
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import anydoc
import msgspec
import office_oxide
from msgspec import Raw, Struct

from agent.documents import spreadsheets
from agent.documents.reading import ARCHIVE, DAMAGED, LOCKED, TOO_COMPLEX, UNKNOWN_KIND, Unreadable


class _Element(Struct):
    author: str | None = None  # of a comment
    marker: str | None = None
    content: Raw = Raw(b"[]")


class _Outline(Struct):
    """office-oxide's form of a document. Most of it is the body, which is left undecoded."""

    sections: list[dict[str, Raw]]


def text(body: bytes) -> str:
    try:
        return "\n\n".join(_parts(body))
    except anydoc.EncryptedError:
        raise Unreadable(LOCKED) from None
    except anydoc.ResourceLimitError:
        raise Unreadable(TOO_COMPLEX) from None
    except office_oxide.OfficeOxideError as error:
        if "encrypted" in str(error) or "password" in str(error):
            raise Unreadable(LOCKED) from None
        raise


def _parts(body: bytes) -> Iterator[str]:
    kind = anydoc.format_from_bytes(body)
    members = zipfile.ZipFile(io.BytesIO(body)).namelist() if body.startswith(b"PK") else []
    if kind is None:
        if "EncryptedPackage".encode("utf-16-le") in body:  # the stream that holds a locked Office file
            raise Unreadable(LOCKED)
        raise Unreadable(ARCHIVE if members else UNKNOWN_KIND)
    if kind == "rtf" and not body.rstrip(b"\0\r\n ").endswith(b"}"):  # anydoc would read up to the cut
        raise Unreadable(DAMAGED)
    if kind == "doc":  # anydoc would keep its deleted text, and drop its boxes
        yield office_oxide.Document.from_bytes(body, kind).plain_text()
    elif kind in ("xlsx", "ods"):
        yield spreadsheets.text(body)
    else:
        yield anydoc.to_markdown_bytes(body, kind, ocr="reject")  # the other choice uploads the file
    if kind == "odt" and "styles.xml" in members:
        yield from _opendocument_margins(body)
    elif kind in ("docx", "xlsx", "pptx") and any(map(_is_margin, members)):
        yield from dict.fromkeys(_margins(office_oxide.Document.from_bytes(body, kind)))


def _is_margin(name: str) -> bool:
    return any(word in name.lower() for word in ("header", "footer", "comment"))


def _margins(document: office_oxide.Document) -> Iterator[str]:
    """Headers, footers and comments."""
    for section in msgspec.json.decode(document.to_ir_json(), type=_Outline).sections:
        for name, part in section.items():
            if name.endswith(("header", "footer")) and (words := _words(msgspec.json.decode(part)).strip()):
                yield f"{name.replace('_', ' ').capitalize()}: {words}"
        for element in msgspec.json.decode(section["elements"], type=list[_Element]):
            if element.author is not None or (element.marker or "").startswith("Comment"):
                yield f"{element.marker}: {_words(msgspec.json.decode(element.content)).strip()}"


def _words(node: Any) -> str:
    if isinstance(node, list):
        return "".join(map(_words, node))
    if not isinstance(node, dict):
        return ""
    return str(node["text"]) if node.get("type") == "text" else f"{_words(list(node.values()))}\n"


def _opendocument_margins(body: bytes) -> Iterator[str]:
    styles = ElementTree.fromstring(zipfile.ZipFile(io.BytesIO(body)).read("styles.xml"))
    for margin in styles.iterfind(".//{*}master-page/*"):
        if words := " ".join(margin.itertext()).strip():
            yield f"{margin.tag.rpartition('}')[2].capitalize()}: {words}"
