"""Every sheet of a workbook, with the values that are stored, not the rounded ones that are shown."""

import io
from collections.abc import Iterator

import anydoc
from python_calamine import CalamineError, CalamineWorkbook, CellError

from agent.documents.reading import TOO_COMPLEX, Unreadable


def text(body: bytes) -> str:
    try:
        return "\n".join(_lines(CalamineWorkbook.from_filelike(io.BytesIO(body))))
    except CalamineError as error:
        if "limit exceeded" in str(error):
            raise Unreadable(TOO_COMPLEX) from None
        anydoc.to_document(body)  # raises if the cause is a password, which calamine does not tell
        raise


def _lines(book: CalamineWorkbook) -> Iterator[str]:
    for name in book.sheet_names:
        yield f"## {name}"
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        for row in sheet.iter_rows(preserve_errors=True) if sheet.height else ():
            if row.count("") < len(row):
                yield " | ".join(map(_cell, row)).rstrip(" |")


def _cell(value: object) -> str:
    if isinstance(value, str):
        return " ".join(value.splitlines()).replace("|", "\\|")  # or it would shift the columns
    return value.value if isinstance(value, CellError) else str(value).removesuffix(".0")
