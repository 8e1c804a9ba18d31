"""Reads a card of schema 2.0 as Feishu does: CommonMark with some HTML, and no unknown properties."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from markdown_it import MarkdownIt

_PROPERTIES = {
    "markdown": {"content", "element_id"},
    "column_set": {"flex_mode", "columns"},
    "column": {"width", "elements"},
    "button": {"text", "type", "behaviors"},
}
_STYLES = {"strong_open": "bold", "em_open": "italic", "s_open": "strike", "link_open": "link"}
_STYLES |= {"code_inline": "code", "fence": "block", "code_block": "block", "blockquote_open": "quote"}
_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("html_block")


class BadCard(Exception):
    pass


@dataclass
class Card:
    text: str = ""
    styles: set = field(default_factory=set)
    buttons: list = field(default_factory=list)  # each a label and its value
    pings_everyone: bool = False


def read_card(content):
    if content.get("schema") != "2.0" or content.get("config", {}).get("update_multi") is False:
        raise BadCard("it is no shared card of schema 2.0")
    card, elements = Card(), list(_elements(content["body"]["elements"]))
    if len(elements) > 200:
        raise BadCard("11310, too many elements")
    for element in elements:
        if element["tag"] == "markdown":
            text, styles, pings = _read_markdown(element["content"])
            card.text, card.styles = card.text + text, card.styles | styles
            card.pings_everyone |= pings
        elif element["tag"] == "button":
            (behavior,) = element["behaviors"]
            if len(element["text"]["content"]) > 100 or not isinstance(behavior["value"], dict):
                raise BadCard("a button's label is too long, or its value is no object")
            card.buttons.append((element["text"]["content"], behavior["value"]))
    return card


def _elements(listed):
    for element in listed:
        if unknown := element.keys() - {"tag"} - _PROPERTIES.get(element["tag"], set()):
            raise BadCard(f"200621, {element['tag']} has no property {unknown}")
        yield element
        yield from _elements(element.get("columns", element.get("elements", ())))


@lru_cache(1000)
def _read_markdown(source):
    blocks, styles, pings, tokens = [], set(), False, _PARSER.parse(source)
    if sum(token.type == "table_open" for token in tokens) > 4:
        raise BadCard("11310, card table number over limit")
    for token in tokens:
        parts = token.children or []
        styles |= {_STYLES[each.type] for each in (token, *parts) if each.type in _STYLES}
        if any(part.type == "image" for part in parts):
            raise BadCard("200570, card contains invalid image keys")
        pings |= any(part.type == "html_inline" and re.match("<at .*all", part.content) for part in parts)
        if token.type == "inline":
            shown = (
                "\n" if part.tag == "br" else part.content for part in parts if part.type != "html_inline"
            )
            blocks.append("".join(shown))
        elif token.type in ("fence", "code_block"):
            blocks.append(token.content.rstrip("\n"))
    return "\n\n".join(blocks).replace("\N{ZERO WIDTH SPACE}", ""), frozenset(styles), pings
