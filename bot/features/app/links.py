"""The app's address, and the links that sign somebody in."""

import io
from urllib.parse import urlsplit

from bot.app import App
from bot.config import Config
from bot.errors import UserError
from bot.web import listening
from i18n import tr

ROOT = "/app"


def url_of(app: App) -> str:
    """Such as `https://mynah.example.org/app`; empty while the app is not served."""
    server = listening.url_of(app.config)
    return server and server + ROOT


def require_url(config: Config) -> str:
    if not (server := listening.url_of(config)):
        raise UserError(
            tr("The app is not being served. It needs `mynah serve`, with `[dashboard]` enabled.")
        )
    return server + ROOT


def link(base: str, code: str) -> str:
    """What follows "#" is neither sent with the request nor seen by a link preview."""
    return f"{base}/sign-in#{code}"


def caveat(link: str) -> str:
    if urlsplit(link).hostname not in ("localhost", "127.0.0.1", "::1"):
        return ""
    return tr(
        "This address works only on the computer that I run on. For phones, the operator must give me an "
        "HTTPS address: see docs/app.md."
    )


def qr_code(link: str) -> bytes:
    """A PNG image."""
    import segno

    image = io.BytesIO()
    segno.make_qr(link).save(image, kind="png", scale=10)
    return image.getvalue()
