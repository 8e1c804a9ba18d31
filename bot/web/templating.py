"""The templates, and how they write times, amounts and people's text."""

import re
import time
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from adapters.markdown import lossless, parse

LONGEST_FORMATTED = 20_000  # a longer text is shown as it was written


class _Formatter(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """A relative link would lead into the dashboard itself."""
        return url.lower().startswith(("https://", "http://", "mailto:"))


_FORMATTER = _Formatter("js-default", {"breaks": True, "linkify": True}).disable("image").use(lossless)
assert _FORMATTER.linkify
_FORMATTER.linkify.set({"fuzzy_link": False})  # type: ignore[no-untyped-call]  # `notes.md` is no address


def markdown(text: str) -> Markup:
    """No HTML passes through, and an image is only a link."""
    if len(text) > LONGEST_FORMATTED:
        return Markup('<span class="verbatim">{}</span>').format(text)
    tokens = _FORMATTER.parse(text)
    for token in tokens:
        # A column's alignment becomes a class, since the content policy allows no styles.
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).partition(":")[2]
    return Markup(_FORMATTER.renderer.render(tokens, _FORMATTER.options, {}))


def plain(text: str) -> str:
    return parse(text).text


def highlighted(text: str, query: str) -> Markup:
    stems = [re.escape(word[:5]) for word in re.findall(r"\w{3,}", query)[:20]]
    pieces = re.split(rf"\b((?:{'|'.join(stems)})\w*)", text, flags=re.IGNORECASE) if stems else [text]
    marked = (Markup("<mark>{}</mark>").format(p) if n % 2 else escape(p) for n, p in enumerate(pieces))
    return Markup("").join(marked)


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    if 0 < seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{round(seconds, 1 if seconds < 10 else 0):g} s"


def clock(moment: float) -> str:
    return time.strftime("%-d %b %Y, %H:%M %Z", time.localtime(moment))


def when(moment: float) -> Markup:
    """Near times are relative. The exact one, in the server's zone, shows on hovering."""
    apart = abs(passed := time.time() - moment)
    if apart < 120:
        words = "just now" if passed >= 0 else "in a moment"
    elif apart < 7 * 86_400:
        words = f"{duration(apart)} ago" if passed > 0 else f"in {duration(apart)}"
    else:
        words = clock(moment).partition(",")[0]
    return Markup('<time title="{}">{}</time>').format(clock(moment), words)


def amount(number: float) -> str:
    for suffix, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"


def dollars(cost: float) -> str:
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"


def query(**values: object) -> str:
    return "?" + urlencode({name: value for name, value in values.items() if value})


def environment(folders: Iterable[Path]) -> Environment:
    templates = Environment(
        loader=FileSystemLoader([Path(__file__).parent / "templates", *folders]),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (markdown, plain, highlighted, duration, clock, when, amount, dollars)
    templates.filters |= {function.__name__: function for function in filters}
    templates.globals["query"] = query
    return templates
