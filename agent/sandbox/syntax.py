"""Reads a shell command line into the simple commands that it would run. Nothing is run or expanded."""

import re
import unicodedata
from dataclasses import dataclass, field
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

UNKNOWN = "\0"  # stands for a part of a word that is known only when the command runs
_BASH = Language(tree_sitter_bash.language())
_ANSI = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[@-_]")
_PLAIN = ("word", "number", "string_content")
_ON_ONE_LINE = ("command", "declaration_command", "unset_command", "file_redirect", "herestring_redirect")
# The parser takes these for spaces, and the shell does not.
_FALSE_SPACE = re.compile(r"[\r\v\f]|\S\\\n\S|(?<!\S)\\[ \t]")
_SUBSTITUTION = re.compile(r"`|\$\(")


class Unreadable(Exception):
    """The parser's reading of the text cannot be trusted to be the shell's."""


@dataclass
class ParsedScript:
    commands: list[tuple[str, ...]] = field(default_factory=list)
    written: list[str] = field(default_factory=list)  # the targets of output redirections
    words: list[str] = field(default_factory=list)  # every word, wherever it stands
    documents: list[str] = field(default_factory=list)  # the text of here-documents
    assigned: list[str] = field(default_factory=list)  # the names of variables
    recursive: bool = False  # a function calls itself


def normalise(text: str) -> str:
    """The text as a person would read it: no escape sequences, invisible characters or look-alike forms."""
    text = unicodedata.normalize("NFKC", _ANSI.sub("", text)).replace("\\\n", "")
    return "".join(c for c in text if c in "\n\t" or not unicodedata.category(c).startswith("C"))


def parse(text: str) -> ParsedScript:
    root = Parser(_BASH).parse(text.encode(errors="replace")).root_node
    if root.has_error or _FALSE_SPACE.search(text):
        raise Unreadable
    script = ParsedScript()
    pending: list[tuple[Node, str, tuple[str, ...]]] = [(root, "", ())]
    while pending:
        node, parent_type, functions = pending.pop()  # `node.parent` would search from the root each time
        if _hides_a_command(node) or _swallows_a_line(node):
            raise Unreadable
        name = node.child_by_field_name("name")
        if node.type == "command" and name:
            words = tuple(map(_value, [*name.children, *node.children_by_field_name("argument")]))
            script.commands.append(words)
            script.recursive |= words[0] in functions
        elif node.type == "function_definition" and name:
            functions = (*functions, _value(name))
        elif node.type == "variable_assignment" and name:
            script.assigned.append(_text(name))
        elif node.type == "file_redirect":
            targets = node.children_by_field_name("destination")
            if len(targets) > 1:  # the others are really arguments
                raise Unreadable
            if any(">" in child.type for child in node.children):
                script.written += map(_value, targets)
        elif node.type == "heredoc_redirect":
            script.documents.append(_document(node))
        if node.type in ("word", "string", "raw_string", "concatenation") and parent_type != "concatenation":
            script.words.append(_value(node))
        pending += [(child, node.type, functions) for child in node.named_children]
    return script


def _hides_a_command(node: Node) -> bool:
    """Whether the shell may find a command in what the parser takes for text or for an expression."""
    match node.type:
        case "command_substitution":
            return node.children[0].type == "`" and "\\" in _text(node)
        case "word" | "number" | "string_content" | "regex" | "extglob_pattern":
            return bool(_SUBSTITUTION.search(re.sub(r"\\.", "", _text(node))))
        case "expansion":  # within double quotes, single ones protect nothing here
            text = _text(node)
            return bool(re.search(r"[<>]\(", text) or ("'" in text and _SUBSTITUTION.search(text)))
        case "ansi_c_string":
            return not re.fullmatch(r"\$'(\\.|[^'\\])*'", _text(node), re.DOTALL)
        case "test_command":  # unlike [[, [ is an ordinary command, which an operator ends
            return node.children[0].type == "[" and bool(re.search(r"[|&;<>\n]", _text(node)))
    return False


def _swallows_a_line(node: Node) -> bool:
    """Whether the parser has read on past a line break at which the shell begins a new command."""
    if node.type in ("word", "simple_expansion"):
        return "\n" in _text(node).replace("\\\n", "")
    if node.type not in _ON_ONE_LINE:
        return False
    source, start = node.text or b"", node.start_byte
    gaps = (source[one.end_byte - start : other.start_byte - start] for one, other in pairwise(node.children))
    return any(b"\n" in gap.replace(b"\\\n", b"") for gap in gaps)


def _document(redirect: Node) -> str:
    parts = {child.type: _text(child) for child in redirect.children}
    body = parts.get("heredoc_body", "")
    # The parser does not find the end of a document whose delimiter is quoted only in part.
    delimiter = re.fullmatch(r"""(['"]?)(\\?)[\w.-]+\1""", parts.get("heredoc_start", ""))
    if not delimiter or redirect.child_by_field_name("argument"):
        raise Unreadable
    if not any(delimiter.groups()) and _SUBSTITUTION.search(body):
        raise Unreadable
    return body


def _value(node: Node) -> str:
    text = _text(node)
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "string_content":
        return re.sub(r'\\([$`"\\])', r"\1", text)
    if node.type in _PLAIN:
        return re.sub(r"\\(.)", r"\1", text)
    if text in ("$HOME", "${HOME}"):
        return "~"
    if node.type == "string":
        # Line breaks lie between the children, not in them.
        value, end, source = "", 1, node.text or b""
        for child in node.named_children:
            value += source[end : child.start_byte - node.start_byte].decode(errors="replace") + _value(child)
            end = child.end_byte - node.start_byte
        return value
    if node.type == "concatenation":
        value = "".join(map(_value, node.children))
        braces = any(_text(child) == "{" for child in node.children) and ("," in value or ".." in value)
        return UNKNOWN + value if braces else value
    return UNKNOWN


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
