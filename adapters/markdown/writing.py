"""A page as Markdown or HTML. Its text stays text in both."""

import html
import re
from collections.abc import Callable

from adapters.page import Page, Span

_MARKS = {"bold": "**", "italic": "*", "strike": "~~"}
_TAGS = {"bold": "strong", "italic": "em", "strike": "del", "code": "code"}
_TAGS |= {"quote": "blockquote", "heading": "h3"}
_URL = r"https?://(?:[\w./?=&%\#+:,;@!$'()~\[-]|\](?!\())+"  # a backslash would join the address
_SPECIAL = re.compile(
    rf"""(?P<url>{_URL})
    | ^(?P<lead>[ ]*(?:\d+[.)][ ]+)*)(?P<opener>[-+=>\#])
    | [\\*`~|\[\]<] | &(?=\#?\w+;) | (?<![^\W_])_ | _(?![^\W_])""",
    re.MULTILINE | re.VERBOSE,
)
_BREAKS_AT_BLOCKS = re.compile(
    r"(?:<br>){1,2}(?=<(?:pre|blockquote|h3)>)|(</(?:pre|blockquote|h3)>)(?:<br>){1,2}"
)


def escape_markdown(text: str) -> str:
    """For our own parser, to which a closing `$`, or a sign between brackets, would make a formula."""
    signs = r"\$(?!\d)|[=^]" if "[" in text or "]" in text else r"\$(?!\d)"
    pattern = rf"({_URL}|\\.)|{signs}"
    return re.sub(pattern, lambda match: match[1] or f"\\{match[0]}", _escape_marks(text))


def as_code(text: str) -> str:
    """On one line. It can be no link, mention or command, and cannot reorder the sentence around it."""
    visible = "".join(character if character.isprintable() else " " for character in text.replace("`", "'"))
    return f"`{' '.join(visible.split()) or '?'}`"


def _escape_marks(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        return match["url"] or f"{match['lead'] or ''}\\{match['opener'] or match[0]}"

    return _SPECIAL.sub(escaped, text)


def to_markdown(page: Page, *, long_fences: bool = True) -> str:
    """Without `long_fences`, three backticks end any block."""

    def wrap(span: Span, inner: str) -> str:
        raw = page.text[span.start : span.end]
        match span.style:
            case "block":
                raw = raw if long_fences else re.sub("(?<=``)`", "\N{ZERO WIDTH SPACE}`", raw)
                fence = _fence(raw, 3)
                return f"{fence}{span.detail}\n{raw}\n{fence}"
            case "code":
                fence, pad = _fence(raw, 1), " " * ("`" in raw)
                return f"{fence}{pad}{raw}{pad}{fence}"
            case "link":
                url = span.detail.replace("(", "%28").replace(")", "%29")
                return url if raw == span.detail else f"[{inner}]({url})"
            case "quote":
                return "> " + inner.replace("\n", "\n> ")
            case "heading":
                return "### " + inner.replace("\n", "\n### ")
        # Marks count only when they touch the text.
        core, mark = inner.strip(), _MARKS[span.style]
        return inner.replace(core, f"{mark}{core}{mark}", 1) if core else inner

    return render(page, _escape_marks, wrap)


def to_html(page: Page) -> str:
    def wrap(span: Span, inner: str) -> str:
        if span.style == "block":
            language = f' class="language-{html.escape(span.detail)}"' if span.detail else ""
            return f"<pre><code{language}>{html.escape(page.text[span.start : span.end], False)}</code></pre>"
        if span.style == "link":
            return f'<a href="{html.escape(span.detail)}">{inner}</a>'
        return f"<{_TAGS[span.style]}>{inner}</{_TAGS[span.style]}>"

    markup = render(page, lambda text: html.escape(text, False).replace("\n", "<br>"), wrap)
    return _BREAKS_AT_BLOCKS.sub(r"\1", markup)


def _fence(code: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", code))])


def render(page: Page, escape: Callable[[str], str], wrap: Callable[[Span, str], str]) -> str:
    """`escape` is given each piece of text, and `wrap` each span with what was made of its inside."""
    waiting = sorted(page.spans, key=lambda span: (span.start, -span.end))[::-1]

    def between(position: int, end: int) -> str:
        parts = []
        while waiting and waiting[-1].start < end:
            span = waiting.pop()
            before, wrapped = (
                escape(page.text[position : span.start]),
                wrap(span, between(span.start, span.end)),
            )
            if before.endswith("!") and wrapped.startswith("["):  # together they would be an image
                before = f"{before[:-1]}\\!"
            parts += [before, wrapped]
            position = span.end
        return "".join(parts) + escape(page.text[position:end])

    return between(0, len(page.text))
