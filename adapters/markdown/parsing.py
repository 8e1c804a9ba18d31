"""Markdown to text and spans. Spans nest, outer ones first; blocks, quotes and headings cover whole lines."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from adapters.page import Page, Span, Style

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

# Text with none of this reads the same unparsed, which spares most short replies the parser and its import.
_MAY_BE_MARKUP = re.compile(
    r"[*_`~\[<&\\|\r\0]|\$(?!\d)|^(?:[^\S\n]|[-+=#>]|\d+[.)])|[^\S\n]\n|\n\n\n", re.MULTILINE
)
_SAFE_LINK = re.compile(r"https?://[^/]|mailto:.", re.IGNORECASE)
_LONGEST_LINK = 1500  # a longer one stays text, since a link cannot be split over pages
_LONGEST_LABELS = 1000  # of a table's header, if it is to be repeated for each row
_EMPHASIS: dict[str, Style] = {"strong": "bold", "em": "italic", "s": "strike"}
_INDENT = "\N{EM SPACE}"  # ordinary spaces would collapse in HTML, and start a code block in Markdown


def parse(markdown: str) -> Page:
    source = markdown.encode(errors="replace").decode().rstrip().lstrip("\n")
    if not _MAY_BE_MARKUP.search(source) or any(map(_is_hollow_table, source.split("\n\n"))):
        return Page(source)
    tokens = _parser().parse(source)
    if any(token.level >= _parser().options.maxNesting - 1 for token in tokens):
        return Page(source)  # the parser drops whatever lies deeper
    return _Builder().build(tokens)


def _is_hollow_table(block: str) -> bool:
    """The parser fills up short rows, so a few lines under a wide header can make very many cells."""
    lines = block.splitlines()
    columns = max((line.count("|") for line in lines if not line.strip("|-:> \t")), default=0)
    return columns * len(lines) > 2 * len(block) + 100


def lossless(parser: MarkdownIt) -> None:
    """A plugin for every parser that shows a reply."""
    from adapters.markdown import formulas, tables

    parser.disable("lheading")  # a line with only `=` would vanish, as a heading's underline
    interrupts = ["paragraph", "blockquote", "list"]
    parser.block.ruler.before("table", "formula", formulas.block_formula, {"alt": interrupts})
    parser.inline.ruler.before("escape", "formula", formulas.inline_formula)
    parser.core.ruler.after("block", "whole_rows", tables.keep_whole_rows)
    parser.core.ruler.before("text_join", "tags_in_cells", tables.read_tags_in_cells)


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import emphasis, strikethrough

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return len(url) <= _LONGEST_LINK and bool(_SAFE_LINK.match(url))

    # A line such as "[1]: source" would vanish as a reference definition.
    parser = Parser("js-default", {"maxNesting": 30}).disable("reference").use(lossless)
    parser.inline.ruler.at("emphasis", partial(_marks_beside_cjk, emphasis.tokenize))
    parser.inline.ruler.at("strikethrough", partial(_marks_beside_cjk, strikethrough.tokenize))
    return parser


def _marks_beside_cjk(rule: Callable[[StateInline, bool], bool], state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space after `**标题：**`, which these scripts do not write."""
    start, known = state.pos, len(state.delimiters)
    if not rule(state, silent):
        return False
    before, after = state.src[max(start - 1, 0) : start], state.src[state.pos : state.pos + 1]
    if state.src[start] != "_" and before.strip() and after.strip() and _has_cjk(before + after):
        for delimiter in state.delimiters[known:]:
            delimiter.open = delimiter.close = True
    return True


def _has_cjk(text: str) -> bool:
    return any(unicodedata.east_asian_width(character) in "WFH" for character in text)


class _Builder:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.length = 0
        self.spans: list[Span] = []
        self.open: list[int | None] = []  # indexes of unfinished spans; None where a style is already on
        self.gap = 0  # line breaks owed before the next block
        self.lists: list[int | None] = []  # each open list's next number, or None for bullets
        self.after_marker = False

    def build(self, tokens: Sequence[Token]) -> Page:
        stream = iter(tokens)
        for token in stream:
            self.block(token, stream)
        text = "".join(self.parts).rstrip()
        ends = ((span, min(span.end, len(text))) for span in self.spans)
        return Page(text, tuple(Span(s.style, s.start, end, s.detail) for s, end in ends if s.start < end))

    def write(self, text: str) -> None:
        if text:
            self.parts.append(text)
            self.length += len(text)
            self.after_marker = False

    def begin(self, style: Style, detail: str = "") -> None:
        if any(index is not None and self.spans[index].style == style for index in self.open):
            self.open.append(None)
        else:
            self.open.append(len(self.spans))
            self.spans.append(Span(style, self.length, self.length, detail))

    def end(self) -> None:
        if (index := self.open.pop()) is not None:
            span = self.spans[index]
            self.spans[index] = Span(span.style, span.start, self.length, span.detail)

    def styled(self, style: Style, text: str, detail: str = "") -> None:
        self.begin(style, detail)
        self.write(text)
        self.end()

    def start_block(self, *, own_line: bool = False) -> None:
        if self.length:
            self.write("\n" * max(self.gap, own_line and self.after_marker))
        self.gap = 0

    def end_block(self) -> None:
        self.gap = 1 if self.lists else 2

    def block(self, token: Token, rest: Iterator[Token]) -> None:
        match token.type:
            case "paragraph_open":
                continues_item = self.lists and not self.after_marker
                self.start_block()
                self.write(_INDENT * len(self.lists) if continues_item else "")
            case "inline":
                self.inline(token.children or ())
                self.end_block()
            case "heading_open" | "blockquote_open":
                self.start_block(own_line=True)
                self.begin("heading" if token.type == "heading_open" else "quote")
            case "heading_close" | "blockquote_close":
                self.end()
                self.end_block()
            case "fence" | "code_block":
                self.start_block(own_line=True)
                language = re.match(r"[\w+#.-]{0,30}", token.info.strip(), re.ASCII)
                self.styled("block", token.content.rstrip().lstrip("\n"), language[0] if language else "")
                self.end_block()
            case "hr":
                self.start_block()
                self.write("———")
                self.end_block()
            case "bullet_list_open" | "ordered_list_open":
                self.lists.append(int(token.attrs.get("start", 1)) if token.tag == "ol" else None)
            case "bullet_list_close" | "ordered_list_close":
                self.lists.pop()
                self.end_block()
            case "list_item_open":
                self.item()
            case "list_item_close":
                self.end_block()
            case "table_open":
                self.table(rest)

    def item(self) -> None:
        self.start_block()
        number = self.lists[-1]
        if number is not None:
            self.lists[-1] = number + 1
        self.write(_INDENT * (len(self.lists) - 1) + ("• " if number is None else f"{number}. "))
        self.after_marker = True

    def table(self, tokens: Iterator[Token]) -> None:
        """Columns do not fit a phone: two become `key: value` lines, more become a card for each row."""
        rows: list[list[Sequence[Token]]] = []
        while (token := next(tokens)).type != "table_close":
            if token.type == "tr_open":
                rows.append([])
            elif token.type == "inline":
                rows[-1].append(token.children or ())
        header, *body = rows
        labels = sum(len(token.content) + 1 for cell in header for token in cell)
        if len(header) <= 2 or not body or labels > _LONGEST_LABELS:
            for row in rows:
                self.line(row, bold=row is header)
        else:
            for row in body:
                for column, (label, cell) in enumerate(zip(header, row, strict=True)):
                    self.line([label, cell], bold=column == 0)
                self.gap = 2
        self.end_block()

    def line(self, cells: Sequence[Sequence[Token]], *, bold: bool) -> None:
        self.start_block()
        if bold:
            self.begin("bold")
        for index, cell in enumerate(filter(None, cells)):
            self.write(": " if index else "")
            self.inline(cell)
        if bold:
            self.end()
        self.gap = 1

    def inline(self, tokens: Sequence[Token]) -> None:
        literal: list[bool] = []
        for index, token in enumerate(tokens):
            if token.tag in _EMPHASIS and token.nesting > 0:
                literal.append(self.is_literal(token, tokens[index + 1 : index + 3]))
                if literal[-1]:
                    self.write(token.markup)
                else:
                    self.begin(_EMPHASIS[token.tag])
            elif token.tag in _EMPHASIS:
                if literal.pop():
                    self.write(token.markup)
                else:
                    self.end()
            elif token.type == "link_open":
                self.begin("link", str(token.attrs["href"]))
                self.write(str(token.attrs["href"]) if tokens[index + 1].type == "link_close" else "")
            elif token.type == "link_close":
                self.end()
            elif token.type == "image":
                self.styled("link", token.content or str(token.attrs["src"]), str(token.attrs["src"]))
            elif token.type == "code_inline":
                self.styled("code", token.content)
            else:
                self.write("\n" if token.tag == "br" else token.content)

    def is_literal(self, opener: Token, following: Sequence[Token]) -> bool:
        """Whether these marks belong to something like `2*3*4` or `__init__`."""
        if opener.markup == "__":
            name = following[0].content
            return following[-1].type == "strong_close" and name.isidentifier() and name.islower()
        before = self.parts[-1][-1] if self.parts else ""
        if opener.markup == "**" and _has_cjk(following[0].content[:1]):
            return False
        return opener.tag != "s" and before.isascii() and before.isalnum()
