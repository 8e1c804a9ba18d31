"""A page in WhatsApp's own marks. It has no links behind words, and no way to escape a mark."""

from adapters.markdown.writing import render
from adapters.page import Page, Span

_MARKS = {"bold": "*", "heading": "*", "italic": "_", "strike": "~", "code": "`"}


def marked_up(page: Page) -> str:
    def wrap(span: Span, inner: str) -> str:
        raw = page.text[span.start : span.end]
        match span.style:
            case "block":
                return "```" + raw.replace("```", "``\N{ZERO WIDTH SPACE}`") + "```"
            case "link":
                return raw if raw == span.detail else f"{inner} ({span.detail})"
            case "quote":
                return "> " + inner.replace("\n", "\n> ")
        # Marks count only within a line, where they touch the text, and not around their own kind.
        mark = _MARKS[span.style]
        return "\n".join(
            line.replace(core, f"{mark}{core}{mark}", 1)
            if (core := line.strip()) and mark not in core
            else line
            for line in inner.split("\n")
        )

    return render(page, str, wrap)
