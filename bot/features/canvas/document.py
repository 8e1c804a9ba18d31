"""Makes a canvas's HTML into the document of a frame, with the headers that keep it in."""

import re
from pathlib import Path

import nh3

STYLE = Path(__file__).with_name("document.css").read_text()
# Not `link`, `meta`, `iframe` or `object`: some open connections that no content policy forbids.
TAGS = nh3.ALLOWED_TAGS | set(
    "style main section address tfoot picture progress meter label input button select option optgroup "  # noqa: SIM905
    "form textarea output fieldset legend canvas "
    "svg g defs use symbol path rect circle ellipse line polyline polygon text tspan textPath title desc "
    "marker pattern mask clipPath linearGradient radialGradient stop filter feDropShadow feGaussianBlur "
    "math mi mn mo ms mtext mrow mfrac msqrt mroot msub msup msubsup munder mover "
    "munderover mtable mtr mtd".split()
)
ADDRESSES = {"href", "src", "srcset", "ping", "background", "action", "formaction", "attributionsrc"}
NO_CONNECTIONS = {"Connection-Allowlist": "(); webrtc=block"}
_SCRIPTED = re.compile(r"<script\b|<[a-z][^<>]{0,2000}?\son[a-z]{3,30}\s*=", re.I)
_COLOURED = re.compile(
    r"(?:color|background|fill)['\"]?\s*[:=]\s*+['\"]?+(?!currentcolor|none|inherit)", re.I
)
_BODY = re.compile(r"<body(?=\s)", re.I)
_LINK = re.compile(r"<link\b[^<>]*>", re.I)


def has_scripts(html: str) -> bool:
    return bool(_SCRIPTED.search(html))


def headers(scripts: bool) -> dict[str, str]:
    """A tool's form needs `allow-forms` for its submit event. `form-action` still lets it go nowhere."""
    running = "sandbox allow-scripts allow-forms; script-src 'unsafe-inline' 'unsafe-eval'"
    return {
        "Content-Security-Policy": (
            f"{running if scripts else 'sandbox'}; default-src 'none'; style-src 'unsafe-inline'; "
            "img-src data: blob:; font-src data:; media-src data: blob:; form-action 'none'; "
            "base-uri 'none'; frame-ancestors 'self'"
        ),
        **NO_CONNECTIONS,
        "X-DNS-Prefetch-Control": "off",
        "Referrer-Policy": "no-referrer",
    }


def render(html: str, scripts: bool) -> str:
    """Scripts can build any element, so with them only the headers count. Links to fonts go all the same."""
    body = _LINK.sub("", html) if scripts else _cleaned(html)
    # A page with colours of its own was almost surely written for a white background.
    adapts = "prefers-color-scheme" in html or not _COLOURED.search(html)
    return (
        '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<style>:root {{ color-scheme: {'light dark' if adapts else 'light'} }}\n{STYLE}</style>\n{body}"
    )


def _cleaned(html: str) -> str:
    return nh3.clean(
        _BODY.sub("<div", html),  # or its style would be lost
        tags=TAGS,
        clean_content_tags={"script", "iframe", "template"},
        generic_attribute_prefixes={""},
        attribute_filter=_attribute,
        url_schemes={"data"},
        link_rel=None,
    )


def _attribute(tag: str, name: str, value: str) -> str | None:
    is_inside = value.startswith("#") or (name == "src" and value.startswith("data:"))
    return (
        None if name.startswith("on") or (name.rpartition(":")[2] in ADDRESSES and not is_inside) else value
    )
