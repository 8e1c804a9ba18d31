"""A PDF's text, filled fields and comments, and pictures of the pages that are scans."""

import ctypes
import io
from collections.abc import Callable, Iterator

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from agent.documents.reading import DYNAMIC_FORM, LOCKED, Reading, Unreadable

PICTURE_SIDE = 1568
STAMP = 100  # characters: a scanner's name, a date or a page number do not make a scan a page of text
SCAN_PIXELS = 250_000


def read(body: bytes, most_pictures: int) -> Reading:
    try:
        document = pdfium.PdfDocument(body)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable(LOCKED) from None
        raise
    reading, texts = Reading(""), []
    with document:
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            raise Unreadable(DYNAMIC_FORM)
        document.init_forms()
        for number, page in enumerate(document, 1):
            # PDFium puts U+FFFE for a hyphen at the end of a line.
            text = page.get_textpage().get_text_range().replace("\r\n", "\n").replace("\ufffe", "-").strip()
            lines = [text, *dict.fromkeys(_annotations(document, page))]
            if _is_scan(page, text):
                if len(reading.pictures) < most_pictures:
                    reading.pictures.append(_picture(page))
                    lines.append(f"[Page {number} is shown as a picture.]")
                else:
                    reading.unread_pages.append(number)
                    lines.append(f"[Page {number} is a picture, and is not read.]")
            texts.append("\n".join(filter(None, lines)))
            page.close()
    reading.text = "\n\n".join(texts)
    return reading


def _is_scan(page: pdfium.PdfPage, text: str) -> bool:
    if not text:  # letters may also have been drawn as outlines
        return any(part.type != raw.FPDF_PAGEOBJ_TEXT for part in page.get_objects())
    sizes = (image.get_px_size() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    return len(text) < STAMP and sum(width * height for width, height in sizes) > SCAN_PIXELS


def _picture(page: pdfium.PdfPage) -> bytes:
    image = page.render(scale=(PICTURE_SIDE - 1) / max(page.get_size())).to_pil()
    image.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=95)
    return file.getvalue()


def _annotations(document: pdfium.PdfDocument, page: pdfium.PdfPage) -> Iterator[str]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET and (form := document.formenv):
            if value := _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation):
                label = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
                yield f"Field {label or _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)}: {value}"
        elif kind == raw.FPDF_ANNOT_WIDGET:  # some programs drop the form, and keep its fields
            if value := _string(raw.FPDFAnnot_GetStringValue, annotation, b"V"):
                yield f"Field {_string(raw.FPDFAnnot_GetStringValue, annotation, b'T')}: {value}"
        elif comment := _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"):
            yield f"Comment: {comment}"
        raw.FPDFPage_CloseAnnot(annotation)


def _string(get: Callable[..., int], *arguments: object) -> str:
    """PDFium is asked twice: for the length, then for the text."""
    buffer = ctypes.create_string_buffer(get(*arguments, None, 0))
    get(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), len(buffer))
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
