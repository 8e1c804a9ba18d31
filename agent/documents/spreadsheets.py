"""Every sheet of a workbook, with the values that are stored, not the rounded ones that are shown."""

import io
from collections.abc import Iterator

from python_calamine import CalamineWorkbook, CellError, PasswordError

from agent.documents.reading import LOCKED, Unreadable


def text(body: bytes) -> str:
    try:
        return "\n".join(_lines(CalamineWorkbook.from_filelike(io.BytesIO(body))))
    except PasswordError:
        raise Unreadable(LOCKED) from None


def _lines(book: CalamineWorkbook) -> Iterator[str]:
    for name in book.sheet_names:
        yield f"## {name}"
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        for row in sheet.iter_rows(preserve_errors=True) if sheet.height else ():
            if line := " | ".join(map(_cell, row)).rstrip(" |"):
                yield line


def _cell(value: object) -> str:
    if isinstance(value, str):
        return " ".join(value.splitlines()).replace("|", "\\|")  # or it would shift the columns
    return value.value if isinstance(value, CellError) else str(value).removesuffix(".0")
