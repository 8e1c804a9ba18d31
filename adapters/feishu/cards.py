"""A page as a card, which is the one kind of message that has buttons and can change any number of times."""

import re
from collections.abc import Sequence

import msgspec

from adapters.channel import Button
from adapters.envelope import Address
from adapters.feishu.api import Json
from adapters.markdown import to_markdown
from adapters.markdown.writing import render
from adapters.page import Page, Span

SPACER = "\N{ZERO WIDTH SPACE}"
_PAGE_BYTES = 14_000  # of the 30 KB that a request may have; the rest is for buttons
_MARKS = {"bold": "**", "heading": "**", "italic": "*", "strike": "~~"}
_SPECIAL = re.compile(
    r"""(?P<url>https?://[\w./?=&%\#+:,;@$~-]*[A-Za-z0-9/=])
    | [\\*_`~|\[\]<>$] | &(?=\#?\w+;) | !$ | :(?=\w+:)
    | ^[ \t+=\#-] | (?<=\d)[.)](?=\s|$)""",
    re.MULTILINE | re.VERBOSE | re.ASCII,
)


def fits(page: Page) -> bool:
    """A card is JSON within JSON, so its escapes count twice."""
    if len(page.text) > _PAGE_BYTES:
        return False
    return len(msgspec.json.encode(msgspec.json.encode(markdown(page)).decode())) <= _PAGE_BYTES


def card(address: Address, page: Page, buttons: Sequence[Button] = ()) -> Json:
    elements: list[Json] = [{"tag": "markdown", "content": markdown(page)}]
    if buttons:
        columns = [
            {"tag": "column", "width": "auto", "elements": [_button(address, each)]} for each in buttons[:25]
        ]
        elements.append({"tag": "column_set", "flex_mode": "flow", "columns": columns})
    summary = " ".join(page.text[:100].split()).replace("<", f"<{SPACER}")  # what a notification shows
    config = {"update_multi": True, "summary": {"content": summary}}
    return {"schema": "2.0", "config": config, "body": {"elements": elements}}


def _button(address: Address, button: Button) -> Json:
    """A press names neither its thread nor the kind of its chat, so the button carries them."""
    value = {"command": button.command, "chat": address.chat, "thread": address.thread}
    label = {"tag": "plain_text", "content": button.label[:60]}
    return {"tag": "button", "text": label, "behaviors": [{"type": "callback", "value": value}]}


def markdown(page: Page) -> str:
    """Feishu escapes with entities. Text then makes no mention, and none of the tables that it limits."""

    def wrap(span: Span, inner: str) -> str:
        raw = page.text[span.start : span.end]
        match span.style:
            case "code" | "block":
                return to_markdown(Page(raw, (Span(span.style, 0, len(raw), span.detail),)))
            case "link" if span.detail.lower().startswith("http"):
                return _link(raw, span.detail)
            case "link":  # cards have none to mail addresses
                target = span.detail.partition(":")[2]
                return inner if target in raw else f"{inner} {_escaped(f'({target})', linking=False)}"
            case "quote":  # without a blank line, the next one would join it
                is_joined = page.text[span.end : span.end + 2].strip("\n")
                return "> " + inner.replace("\n", "\n> ") + ("\n" if is_joined else "")
        if not (core := inner.strip()) or (span.style == "bold" and _is_in_heading(page, span)):
            return inner
        # Marks between punctuation and a letter do not count, and Chinese has no space to put there.
        before = _spacer(core[0], page.text[span.start - 1 : span.start])
        after = _spacer(core[-1], page.text[span.end : span.end + 1])
        return inner.replace(core, f"{_MARKS[span.style]}{before}{core}{after}{_MARKS[span.style]}", 1)

    return render(page, _escaped, wrap)


def _is_in_heading(page: Page, span: Span) -> bool:
    return any(each.style == "heading" and each.start <= span.start < each.end for each in page.spans)


def _spacer(inside: str, outside: str) -> str:
    return SPACER if outside.strip() and not inside.isalnum() else ""


def _link(text: str, url: str) -> str:
    target = re.sub(r"&(?=#?\w+;)", "&amp;", url).replace("(", "%28").replace(")", "%29")
    return f"[{_escaped(text, linking=False)}]({target})"


def _escaped(text: str, *, linking: bool = True) -> str:
    def escape(match: re.Match[str]) -> str:
        if url := match["url"]:
            return _link(url, url) if linking else re.sub("[_~$&:]", lambda sign: _entity(sign[0]), url)
        return _entity(match[0])

    return re.sub(r"!(?=\[)", _entity("!"), _SPECIAL.sub(escape, text))  # or the link would be an image


def _entity(character: str) -> str:
    return f"&#{ord(character)};"
