"""Parser rules for what models put in a table's cells: bars, and the HTML that stands in for line breaks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from adapters.markdown.latex import script

_CODE_OR_FORMULA = re.compile(r"`[^`]+`|\$[^\s$](?:[^$]*[^\s$])?\$(?!\d)|\\\((?:[^\\]|\\[^()])+\\\)")
_TAG = re.compile(r"(</?(?:br|b|strong|i|em|s|del|u|code|p|ul|ol|li) ?/?>)", re.IGNORECASE)
_SCRIPT = re.compile(r"<(su[bp])>([^<]+)</\1>", re.IGNORECASE)
_STYLES = {"b": "strong", "strong": "strong", "i": "em", "em": "em", "u": "em", "s": "s", "del": "s"}


def keep_whole_rows(state: StateCore) -> None:
    """Cells beyond the header's are dropped by the table rule; give them to the row's last cell."""
    lines = state.src.split("\n")
    row = ""
    cells: list[Token] = []
    for token, following in pairwise(state.tokens):
        if token.type == "tr_open" and token.map:
            row, cells = lines[token.map[0]].lstrip("> \t").removeprefix("|").rstrip().removesuffix("|"), []
        elif token.type == "td_open":
            cells.append(following)
        elif token.type == "tr_close" and cells and len(texts := escapedSplit(row)) > len(cells):
            guarded = escapedSplit(_CODE_OR_FORMULA.sub(lambda match: match[0].replace("|", "\\|"), row))
            texts = guarded if len(guarded) >= len(cells) else texts
            texts[len(cells) - 1 :] = ["|".join(texts[len(cells) - 1 :])]
            for cell, text in zip(cells, texts, strict=True):
                cell.content = text.strip()


def read_tags_in_cells(state: StateCore) -> None:
    for opener, cell in pairwise(state.tokens):
        # A cell with nothing but tags is about them.
        if (
            opener.type in ("td_open", "th_open")
            and "<" in cell.content
            and _TAG.sub("", cell.content).strip()
        ):
            cell.children = _with_tags_read(list(_split_at_tags(cell.children or [])))


def _split_at_tags(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        if token.type != "text":
            yield token
            continue
        text = _SCRIPT.sub(
            lambda match: script("^" if match[1].lower() == "sup" else "_", match[2]), token.content
        )
        for index, piece in enumerate(_TAG.split(text)):
            if piece:
                yield Token("text", "", 0, content=piece, info=piece.strip("</ >").lower() * (index % 2))


def _with_tags_read(tokens: list[Token]) -> list[Token]:
    """A tag that is not closed in its place stays text."""
    unclosed: list[Token] = []
    for token in tokens:
        tag = token.info if token.type == "text" else ""
        if tag == "br":
            _make_break(token)
        elif token.nesting < 0:
            while unclosed.pop().nesting <= 0:
                pass
        elif token.nesting > 0 or (tag and not token.content.startswith("</")):
            unclosed.append(token)
        elif tag and unclosed and unclosed[-1].info == tag:
            _pair(unclosed.pop(), token, unclosed)
    kept: list[Token] = []
    for token in tokens:
        starts_line = not kept or kept[-1].type == "hardbreak"
        is_blank = token.type == "hardbreak" or (token.type == "text" and not token.content.strip())
        if not (is_blank and starts_line):
            kept.append(token)
    return kept[:-1] if kept and kept[-1].type == "hardbreak" else kept


def _pair(opener: Token, closer: Token, around: list[Token]) -> None:
    tag, opener.content, closer.content = opener.info, "", ""
    if style := _STYLES.get(tag):
        opener.type, opener.tag, opener.nesting = f"{style}_open", style, 1
        closer.type, closer.tag, closer.nesting = f"{style}_close", style, -1
    elif tag != "code":
        _make_break(closer)
        if tag != "li":
            _make_break(opener)
        elif around and around[-1].info == "ol":
            number = around[-1].meta["items"] = around[-1].meta.get("items", 0) + 1
            opener.content = f"{number}. "
        else:
            opener.content = "• "


def _make_break(token: Token) -> None:
    token.type, token.tag, token.content = "hardbreak", "br", ""
