"""A page as Slack shows it: rich text, where text is never parsed and so can ping nobody."""

import html
import json
import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from adapters.channel import Button
from adapters.markdown import to_markdown
from adapters.page import Page, Span
from adapters.slack.api import Json

_INLINE = {"bold": "bold", "heading": "bold", "italic": "italic", "strike": "strike", "code": "code"}
_HEADER_FIELDS = ("pretext", "author_name", "title")
_BODY_FIELDS = ("text", "value", "fields", "elements", "rows", "blocks", "footer")
_URL = re.compile(r"""(https?://[^\s<>"]*[^\s<>".,:;!?')\]])""")
_PING = re.compile(r"<(?=\\?[!@])|@(?=here|channel|everyone)")


def fits(page: Page) -> bool:
    """Slack states no limit for rich text, and is known to refuse about 13,000 characters of blocks."""
    return len(page.text) <= 3900 and len(json.dumps(_rich_text(page), ensure_ascii=False).encode()) <= 12_000


def message(page: Page, buttons: Sequence[Button] = ()) -> Json:
    """The arguments that post or update a message. `text` is what a notification shows."""
    blocks = [_rich_text(page)] if page.text else []
    if buttons:
        blocks.append({"type": "actions", "elements": [_button(*each) for each in enumerate(buttons[:25])]})
    return {"text": html.escape(_silenced(page.text[:500]), quote=False), "blocks": blocks, "parse": "none"}


def settled_markdown(page: Page) -> str:
    """The part of a growing page that is unlikely to change, since a stream can only be added to."""
    markdown = to_markdown(page)
    if any(span.style == "block" and span.end == len(page.text) for span in page.spans):
        markdown = markdown.rpartition("\n")[0]  # the closing fence
    else:
        earlier, newline, line = markdown.rpartition("\n")
        markdown = earlier + newline + re.split(r"\\[*_~`\[|]", line)[0]  # marks that may yet be closed
    # Whole words only, so that no ping can be put together from two pieces.
    return _silenced(markdown[: max(markdown.rfind(" "), markdown.rfind("\n"), 0)].rstrip())


def _silenced(text: str) -> str:
    return _PING.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


def _button(number: int, button: Button) -> Json:
    label = {"type": "plain_text", "text": button.label[:75]}
    return {"type": "button", "action_id": f"mynah-{number}", "text": label, "value": button.command}


def _rich_text(page: Page) -> Json:
    edges = sorted({0, len(page.text), *(edge for span in page.spans for edge in (span.start, span.end))})
    waiting = sorted(page.spans, key=lambda span: -span.start)
    active: list[Span] = []
    runs = []
    for start, end in pairwise(edges):
        while waiting and waiting[-1].start <= start:
            active.append(waiting.pop())
        active = [span for span in active if span.end > start]
        runs.append((page.text[start:end], active[:]))
    parts = []
    for kind, group in groupby(runs, lambda run: _container(run[1])):
        elements = [element for text, spans in group for element in _elements(text, spans)]
        parts.append({"type": kind, "elements": elements})
    return {"type": "rich_text", "elements": parts}


def _container(spans: list[Span]) -> str:
    styles = {span.style for span in spans}
    if "block" in styles:
        return "rich_text_preformatted"
    return "rich_text_quote" if "quote" in styles else "rich_text_section"


def _elements(text: str, spans: list[Span]) -> list[Json]:
    style = {_INLINE[span.style]: True for span in spans if span.style in _INLINE}
    styled = {"style": style} if style else {}
    if url := next((span.detail for span in spans if span.style == "link"), None):
        return [{"type": "link", "url": url, "text": text} | styled]
    # Slack does not make links of addresses in rich text.
    pieces = [text] if any(span.style in ("code", "block") for span in spans) else _URL.split(text)
    return [
        ({"type": "link", "url": piece} if number % 2 else {"type": "text", "text": piece}) | styled
        for number, piece in enumerate(pieces)
        if piece
    ]


def words(node: object) -> str:
    """All that can be read in blocks or attachments, in Slack's own markup."""
    if isinstance(node, list):
        return "\n".join(filter(None, map(words, node)))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    match node.get("type"):
        case "actions":
            return ""
        case "rich_text_section" | "rich_text_quote" | "rich_text_preformatted":
            return "".join(map(words, node.get("elements", ()))).strip("\n")
        case "text" | "link":
            return html.escape(node.get("text") or node.get("url", ""), quote=False)
        case "user":
            return f"<@{node.get('user_id')}>"
    return words([node.get(field) for field in _HEADER_FIELDS + _BODY_FIELDS]) or words(node.get("fallback"))
