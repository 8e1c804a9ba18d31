"""The program that turns downloads into text. It runs as a child of `reader.py`.

Each request and each answer is a line with a length, then that many bytes of MessagePack.
"""

import io
import logging
import os
import resource
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from memory import text_files

MOST_UNPACKED_MB = 200
MOST_MEMORY_MB = 1024
LONGEST_TEXT = 20_000_000  # characters, unless the file itself is as long


def readable(url: str, media_type: str, charset: str | None, body: bytes) -> str:
    if body.startswith(b"%PDF-"):
        from pypdf import PdfReader

        return "\n\n".join(page.extract_text() for page in PdfReader(io.BytesIO(body)).pages)
    if body.startswith(b"PK\x03\x04"):
        return _office(io.BytesIO(body))
    if charset or "html" in media_type:
        from w3lib.encoding import html_to_unicode

        _, text = html_to_unicode(f"{media_type}; charset={charset}" if charset else None, body)
        return _article(url, text) if "html" in media_type else text
    try:
        return text_files.decode(body, "replace")
    except UnicodeError:
        raise ValueError(f"it is {media_type}, not a page, PDF, DOCX, XLSX or text") from None


def _office(file: io.BytesIO) -> str:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_MB * 2**20:
            raise ValueError(f"it unpacks to more than {MOST_UNPACKED_MB} MB")
        folders = {name.partition("/")[0] for name in archive.namelist()}
    if "word" in folders:
        return "\n".join(_word_lines(file))
    if "xl" in folders:
        return "\n".join(_sheet_lines(file))
    raise ValueError("it is an archive, not a DOCX or XLSX document")


def _word_lines(file: io.BytesIO) -> Iterator[str]:
    import docx
    from docx.table import Table

    for block in docx.Document(file).iter_inner_content():
        if isinstance(block, Table):
            yield from (" | ".join(cell.text for cell in row.cells) for row in block.rows)
        else:
            yield block.text


def _sheet_lines(file: io.BytesIO) -> Iterator[str]:
    import openpyxl

    for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
        yield f"## {sheet.title}"
        sheet.reset_dimensions()  # some programs write a wrong size, which would cut the sheet short
        for row in sheet.iter_rows(values_only=True):
            if line := " | ".join("" if cell is None else str(cell) for cell in row).rstrip(" |"):
                yield line


def _article(url: str, html: str) -> str:
    import trafilatura

    tree = trafilatura.load_html(html)
    if tree is None:  # a fragment, or plain text under the wrong type
        return html
    title = " ".join((tree.findtext(".//title") or "").split())
    tree.make_links_absolute(url, handle_failures="discard")  # type: ignore[no-untyped-call]
    text = trafilatura.extract(tree, url=url, output_format="markdown", include_links=True, favor_recall=True)
    return f"{title}\n\n{text or trafilatura.html2txt(html)}"


def _bounded(url: str, media_type: str, charset: str | None, body: bytes) -> str:
    try:
        text = readable(url, media_type, charset, body).strip()
    except MemoryError:
        raise ValueError(f"reading it takes more than {MOST_MEMORY_MB:,} MB of memory") from None
    if len(text) > max(LONGEST_TEXT, len(body)):
        raise ValueError(f"its text has more than {LONGEST_TEXT:,} characters")
    return text


def main() -> None:
    logging.disable()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # openpyxl loads numpy, which reserves memory for each core
    with suppress(ValueError, OSError):  # a lower limit is already set
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY_MB << 20,) * 2)
    while size := sys.stdin.buffer.readline():
        request = msgspec.msgpack.decode(sys.stdin.buffer.read(int(size)))
        try:
            answer = msgspec.msgpack.encode((_bounded(*request), ""))
        except Exception as error:  # parsers fail in many ways on broken files; the parent reports it
            answer = msgspec.msgpack.encode(("", str(error) or type(error).__name__))
        sys.stdout.buffer.write(b"%d\n%b" % (len(answer), answer))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
