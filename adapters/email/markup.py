"""A mail's HTML as lines of text, with ">" before those that are quoted."""

import re
from html.parser import HTMLParser

SIGNATURE = "\x1f"  # as a line: the mail program says that a signature begins here
DEEPEST = 5
_BLOCKS = {"div", "p", "tr", "li", "table", "ul", "ol", "pre", "hr", "blockquote", "h1", "h2", "h3", "h4"}
_UNSEEN = {"style", "script", "title"}


def text_of(html: str) -> str:
    reader = _Reader()
    reader.feed(f"{html}<br>")
    return "\n".join(reader.lines)


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._line: list[str] = []
        self._quotes: list[bool] = []  # for each open blockquote, whether it is more than an indent
        self._depth = 0
        self._unseen = self._keeps_breaks = False
        self._link = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        named = {name: value or "" for name, value in attrs}
        marks = f"{named.get('id', '')} {named.get('class', '')}".lower()
        if tag == "br" or tag in _BLOCKS:
            self._end_line(even_empty=tag == "br")
        if tag == "sign" or ("signature" in marks and tag == "div"):
            self._end_line()
            self._line.append(SIGNATURE)
            self._end_line()
        if tag == "blockquote":
            # Gmail's "indent more" button makes a blockquote without a bar.
            is_indent = (
                bool(re.search(r"border: ?(none|medium)", named.get("style", ""))) and not marks.strip()
            )
            self._quotes.append(not is_indent or named.get("type") == "cite")
            self._depth += self._quotes[-1]
        elif tag == "a":
            self._link = named.get("href", "") if named.get("href", "").startswith("http") else ""
        elif tag in ("li", "td", "th"):
            self._line.append("- " if tag == "li" else " ")
        self._unseen |= tag in _UNSEEN
        self._keeps_breaks |= tag == "pre"

    def handle_endtag(self, tag: str) -> None:
        if tag == "a" and self._link:
            if self._link.partition("//")[2].rstrip("/") not in "".join(self._line[-3:]):
                self._line.append(f" ({self._link})")
            self._link = ""
        if tag in _BLOCKS:
            self._end_line()
        if tag == "blockquote" and self._quotes:
            self._depth -= self._quotes.pop()
        self._unseen &= tag not in _UNSEEN
        self._keeps_breaks &= tag != "pre"

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        first, *others = data.split("\n") if self._keeps_breaks else [re.sub(r"[ \t\r\n]+", " ", data)]
        self._line.append(first)
        for line in others:
            self._end_line(even_empty=True)
            self._line.append(line)

    def _end_line(self, even_empty: bool = False) -> None:
        line, self._line = "".join(self._line), []
        if (line := line if self._keeps_breaks else line.strip(" ")) or even_empty:
            self.lines.append("> " * min(self._depth, DEEPEST) + line)
