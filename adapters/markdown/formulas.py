"""Parser rules that find LaTeX in Markdown, before Markdown's own marks can eat parts of it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from adapters.markdown.latex import to_unicode

if TYPE_CHECKING:
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline

MOST_LINES = 60
# A body ends at the next delimiter, opening or closing, which keeps the search linear.
FORMULA = re.compile(
    r"""\\\( (?P<round>(?:[^\\`]|\\[^()]){1,4000}+) \\\)
    | \\\[ (?P<square>(?:[^\\`]|\\[^\[\]]){1,4000}+) \\\]
    | (?<!\$) \$\$ (?P<double>(?:[^\\`$]|\\.){1,4000}+) \$\$ (?![$0-9])
    | (?<![$A-Za-z0-9]) \$ (?P<single>(?:[^\\`$\n]|\\.){1,1000}+) \$ (?![$A-Za-z0-9])
    | (?P<bare>\\begin\{(?P<name>[a-z]+\*?)\} (?:[^\\`]|\\(?!begin\{(?P=name)|end\{(?P=name)).){1,4000}+
      \\end\{(?P=name)\})""",
    re.VERBOSE | re.DOTALL,
)
_OPENER = re.compile(r"\\\[|\$\$|\\begin\{")
_ESCAPE = re.compile(r"\\[^a-zA-Z]")
_LATEX = re.compile(r"\\[a-zA-Z]|\^|_\{")
_PROSE = re.compile(
    r"""[^\W\d_]{3} | \w\ \w | [\u3000-\u9fff\uff00-\uffef] | ; | \*\* | ^\W*$
    | ^[\d.,]+\ ?[-–/]\ ?[\d.,]*$  # a range of prices""",
    re.VERBOSE,
)


def formula_at(text: str, position: int) -> re.Match[str] | None:
    """Dollars are also money, and `\\[` is also an escaped bracket."""
    match = FORMULA.match(text, position)
    if not match or match["round"] or match["bare"]:
        return match
    body = match[match.lastgroup or 0]
    unescaped = _ESCAPE.sub("", body)
    if "://" in body:
        return None
    if match["square"]:
        return match if _LATEX.search(unescaped) or "=" in unescaped else None
    if match["single"] and body[0].isdigit() and body[-1].isspace():  # from one price to the next
        return None
    if _LATEX.search(unescaped) or (match["double"] and "=" in body):
        return match
    is_tight = body == body.strip() or "\n" in body or ("=" in body and body[0] == body[-1] == " ")
    return match if is_tight and not _PROSE.search(body) and body.count("(") == body.count(")") else None


def inline_formula(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "$\\" or not (match := formula_at(state.src, state.pos)):
        return False
    word = state.src[max(0, state.pos - 2000) : state.pos].rpartition(" ")[2].rpartition("\n")[2]
    if match.end() > state.posMax or "://" in word:
        return False
    if not silent:
        if text := to_unicode(match[match.lastgroup or 0]):
            for number, line in enumerate(text.split("\n")):
                if number:
                    state.push("hardbreak", "br", 0)
                state.push("text_special", "", 0).content = line
        else:
            state.push("code_inline", "code", 0).content = " ".join(match[0].split())
    state.pos = match.end()
    return True


def block_formula(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Makes a paragraph of it, so that a line such as `+ 2x` starts no list."""
    if state.is_code_block(start) or not _OPENER.match(state.src, state.bMarks[start] + state.tShift[start]):
        return False
    source = state.getLines(start, min(end, start + MOST_LINES), state.blkIndent, False).lstrip()
    if not (match := formula_at(source, 0)) or "\n" not in match[0]:
        return False
    if not silent:
        count = match[0].count("\n") + 1
        state.line = start + count
        state.push("paragraph_open", "p", 1)
        inline = state.push("inline", "", 0)
        inline.content, inline.children = "\n".join(source.split("\n")[:count]), []
        state.push("paragraph_close", "p", -1)
    return True
