"""A page as Signal's text and style ranges. Signal has no links with a label, and no quotes."""

from itertools import accumulate

from adapters.markdown import utf16_length
from adapters.page import Page

_STYLES = {"bold": "BOLD", "heading": "BOLD", "italic": "ITALIC", "strike": "STRIKETHROUGH"}
_STYLES |= {"code": "MONOSPACE", "block": "MONOSPACE"}


def styled(page: Page) -> tuple[str, list[str]]:
    """A range is "start:length:STYLE", in UTF-16 units."""
    pieces = list(page.text)
    for span in page.spans:
        if span.style == "link" and page.text[span.start : span.end] != span.detail.removeprefix("mailto:"):
            pieces[span.end - 1] += f" ({span.detail})"
        elif span.style == "quote":
            for index in range(span.start, span.end):
                if index == span.start or page.text[index - 1] == "\n":
                    pieces[index] = f"> {pieces[index]}"
    offsets = [0, *accumulate(map(utf16_length, pieces))] if page.spans else []
    ranges = [
        f"{offsets[span.start]}:{offsets[span.end] - offsets[span.start]}:{_STYLES[span.style]}"
        for span in page.spans
        if span.style in _STYLES and span.start < span.end
    ]
    return "".join(pieces), ranges
