"""A reply's way from the model's Markdown to pages, and from a page to a platform's markup."""

from adapters.markdown.parsing import lossless, parse
from adapters.markdown.splitting import paginate, utf16_length
from adapters.markdown.writing import as_code, escape_markdown, to_html, to_markdown

__all__ = [
    "as_code",
    "escape_markdown",
    "lossless",
    "paginate",
    "parse",
    "to_html",
    "to_markdown",
    "utf16_length",
]
