"""Facts as `MEMORY.md` and `USER.md`: entries between lines of `§`, or free Markdown."""

import re
from collections.abc import Iterable

from memory.knowledge.facts import Target
from memory.lazy import lazy_imports

with lazy_imports():
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

FILES: dict[Target, str] = {"memory": "MEMORY.md", "user": "USER.md"}
_SEPARATOR = re.compile(r"^[^\S\n]*§[^\S\n]*$", re.MULTILINE)
_LOOKS_LIKE_SEPARATOR = re.compile(r"^([^\S\n]*)(\\*§[^\S\n]*)$", re.MULTILINE)
_ESCAPED_SEPARATOR = re.compile(r"^([^\S\n]*)\\(\\*§[^\S\n]*)$", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*\n(?:(?=[\w-]+:|[ -]).*\n)*?---\n")
_TYPED_BULLET = re.compile(r"^( *)(?:•[^\S\n]*|[-*+]\xa0)", re.MULTILINE)  # as word processors write them
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")


def write(texts: Iterable[str]) -> str:
    """Each entry ends with the separator, so that a lone one is not read back as free Markdown."""
    return "".join(_LOOKS_LIKE_SEPARATOR.sub(r"\1\\\2", text) + "\n§\n" for text in texts)


def read(content: str) -> list[str]:
    if _SEPARATOR.search(content):
        entries = [_ESCAPED_SEPARATOR.sub(r"\1\2", entry) for entry in _SEPARATOR.split(content)]
    else:
        entries = _markdown_entries(_TYPED_BULLET.sub(r"\1- ", _FRONT_MATTER.sub("", content)))
    return [entry.strip() for entry in entries if entry.strip()]


def _markdown_entries(content: str) -> list[str]:
    """Each list item and each paragraph, after the subheading that says what it is about."""
    lines = content.split("\n")
    entries = []
    topic = ""
    for block in SyntaxTreeNode(MarkdownIt().disable("inline").parse(content)).children:
        if block.type == "heading":
            topic = "" if block.tag == "h1" else block.children[0].content.strip().rstrip(":") + ": "
        elif block.type != "hr" and not (block.type == "html_block" and block.content.startswith("<!--")):
            is_list = block.type.endswith("_list")
            for part in block.children if is_list else [block]:
                assert part.map
                text = "\n".join(line.rstrip() for line in lines[slice(*part.map)])
                if text := (_BULLET.sub("", text + "\n", 1) if is_list else text).strip():
                    entries.append(topic + text)
    return entries
