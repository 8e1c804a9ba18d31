"""Where the bytes of a user's or an operator's file become text, in whichever encoding it was saved.

Each function raises `UnicodeError` for bytes that are not text.
"""

import codecs
import io
import re
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TextIO

BOM = "\ufeff"
SAMPLE = 1 << 20  # bytes by which a file is judged that is read a piece at a time
HEAD = 8192  # characters among which a text has no NUL
CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x1f]")
# The widest of each family, as browsers have them: Windows-1252 for Latin-1, GB18030 for GBK.
ENCODINGS = frozenset(
    {"ascii", "utf-8", "utf-8-sig", "gb18030", "big5hkscs", "cp932", "euc_jis_2004", "iso2022_jp_2", "cp949"}
    | {f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")}
    | {"koi8-r", "cp874", *(f"cp{page}" for page in range(1250, 1259))}
)


def encoding_of(data: bytes) -> str:
    """A codec that treats a byte-order mark as any other character, so that an edit can keep it."""
    from chardet import EncodingEra
    from chardet.pipeline.orchestrator import _run_pipeline_core as detect

    # This is `chardet.detect` less its guess of the language, whose models would add 25 MB to every start.
    plain = data.replace(b"\x1b[", b"")  # a log's colours would make it look binary
    found = detect(plain, EncodingEra.ALL, len(plain), include_encodings=ENCODINGS)[0].encoding
    if not found:
        raise UnicodeError("it is not text")
    if found in ("utf-16", "utf-32"):
        return f"{found}-le" if data.startswith(codecs.BOM_LE) else f"{found}-be"
    return "utf-8" if found in ("ascii", "utf-8-sig") else found


def _is_plain_utf8(data: bytes) -> bool:
    """Without the control characters of binary files, UTF-16 and ISO-2022, or a PDF's signature."""
    try:
        data.decode()
    except UnicodeError:
        return False
    return not CONTROLS.search(data) and not data.startswith(b"%PDF-")


def decode(data: bytes, errors: str = "strict") -> str:
    return data.decode(encoding_of(data), errors).removeprefix(BOM)


def as_text(file: BinaryIO, errors: str = "strict") -> TextIO:
    """For reading a piece at a time. Every line break reads as `\\n`."""
    if not file.seekable():
        file = io.BytesIO(file.read())
    encoding = encoding_of(file.read(SAMPLE))
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, errors)
    if text.read(1) != BOM:
        text.seek(0)
    return text


def read_text(path: Path, longest: int | None = None) -> str:
    """A file with more than `longest` characters gives one more than that, and is read no further."""
    with path.open("rb") as file:
        data = file.read(-1 if longest is None else 4 * (longest + 2))
    is_cut = longest is not None and len(data) == 4 * (longest + 2)
    if _is_plain_utf8(data):  # as a config is, so that a start need not load the detector
        text: TextIO = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig")
    else:
        text = as_text(io.BytesIO(data), "replace" if is_cut else "strict")
    return text.read(-1 if longest is None else longest + 1)


def readings(data: bytes) -> dict[str, str]:
    """By encoding, each text that a search for words must cover; nothing for a binary file.

    A program may have added UTF-8 to a file in another encoding. Each text encodes back with
    `surrogateescape`.
    """
    found = {}
    with suppress(UnicodeError):
        encoding = encoding_of(data)
        found[encoding] = data.decode(encoding, "surrogateescape")
    if "utf-8" not in found and b"\0" not in data[:HEAD]:
        found["utf-8"] = data.decode(errors="surrogateescape")
    return {encoding: text for encoding, text in found.items() if "\0" not in text[:HEAD]}
