"""Formatted text in platform-neutral form: what fits in one message."""

from typing import Literal

from msgspec import Struct

Style = Literal["bold", "italic", "strike", "code", "block", "link", "quote", "heading"]


class Span(Struct, frozen=True):
    style: Style
    start: int
    end: int
    detail: str = ""  # a link's URL or a code block's language


class Page(Struct, frozen=True):
    text: str
    spans: tuple[Span, ...] = ()

    def noted(self, note: str) -> "Page":
        """This page with a line below it. Splitting leaves room for 80 ASCII characters or 40 others."""
        return Page(f"{self.text}\n\n{note}", self.spans)
