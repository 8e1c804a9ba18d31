"""The routes that need no sign-in: signing in itself, and what a browser fetches to install the app."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from zoneinfo import available_timezones

from aiohttp import web

from bot.errors import UserError
from bot.features.app import devices
from bot.features.app.frame import STATIC, Frame
from bot.features.app.links import ROOT
from bot.features.app.visits import Anyone
from bot.gateway.intake import LOCALE
from bot.web.api.requests import json_response
from bot.web.config import DashboardConfig
from i18n import language_of, speaking, tr
from memory.identity import tokens

COOKIE_SECONDS = 400 * 86_400  # the most that browsers allow
# In each, the first that the User-Agent header names counts.
SYSTEMS = {
    "iPhone": "iPhone",
    "iPad": "iPad",
    "Android": "Android",
    "Windows": "Windows",
    "CrOS": "ChromeOS",
    "Mac": "Mac",
    "Linux": "Linux",
}
BROWSERS = {
    "Edg": "Edge",
    "Firefox": "Firefox",
    "FxiOS": "Firefox",
    "Chrome": "Chrome",
    "CriOS": "Chrome",
    "Safari": "Safari",
}
MANIFEST = {
    "id": f"{ROOT}/",
    "name": "Mynah",
    "start_url": f"{ROOT}/",
    "scope": f"{ROOT}/",
    "display": "standalone",
    "background_color": "#f7f6f2",
    "theme_color": "#f7f6f2",
    "icons": [
        {
            "src": f"{STATIC}/app/{name}.png",
            "sizes": f"{size}x{size}",
            "type": "image/png",
            "purpose": purpose,
        }
        for name, size, purpose in (
            ("icon-192", 192, "any"),
            ("icon-512", 512, "any"),
            ("icon-full", 512, "maskable"),
        )
    ],
}


def routes(frame: Frame) -> dict[tuple[str, str], Callable[[Anyone], Awaitable[web.Response]]]:
    return {
        ("GET", f"{ROOT}/manifest.json"): _manifest,
        ("GET", f"{ROOT}/worker.js"): partial(_worker, frame),
        ("GET", f"{ROOT}/sign-in"): _show,
        ("POST", f"{ROOT}/sign-in/name"): _name,
        ("POST", f"{ROOT}/sign-in"): _sign_in,
    }


def browser_locale(request: web.Request) -> str:
    """The first of the browser's that Mynah speaks."""
    tags = (part.partition(";")[0].strip() for part in request.headers.get("Accept-Language", "").split(","))
    return next((tag for tag in tags if LOCALE.fullmatch(tag) and language_of(tag)), "")


def keep_signed_in(visit: Anyone, response: web.Response, secret: str) -> web.Response:
    """Lax, so that a link from a chat finds its reader signed in. The path keeps it from the dashboard."""
    if visit.request.method == "POST":
        secure = visit.request.headers["Origin"].startswith("https:")
    else:
        secure = visit.app.settings("dashboard", DashboardConfig).url.startswith("https:")
    response.set_cookie(
        visit.cookie_name,
        secret,
        max_age=COOKIE_SECONDS,
        path=ROOT,
        httponly=True,
        samesite="Lax",
        secure=secure,
    )
    return response


async def _manifest(visit: Anyone) -> web.Response:
    return json_response(MANIFEST)


async def _worker(frame: Frame, visit: Anyone) -> web.Response:
    """Its text changes with any static file, which makes browsers install it again."""
    lines = [f"import {json.dumps(path)};" for path in frame.worker_scripts()]
    lines.append(f'import {{ serve }} from "{STATIC}/app/offline.js";')
    lines.append(f"serve({json.dumps(frame.version)}, {json.dumps(list(frame.static))});")
    return web.Response(text="\n".join(lines), content_type="text/javascript")


async def _show(visit: Anyone) -> web.Response:
    return await visit.render("app/sign-in.html", error="")


def _code(visit: Anyone) -> str:
    """People paste the whole link, at times with the brackets or the full stop around it."""
    return visit.text("code").rpartition("#")[2].strip(" \t\n<>.。\"'")


async def _name(visit: Anyone) -> web.Response:
    """People keep the link that let them in, and tap it again to open the app."""
    read = visit.app.store.read
    try:
        return json_response({"name": await read(devices.name_behind, _code(visit))})
    except UserError:
        if not await visit.is_signed_in():
            raise
    _, actor = await read(visit.identify)
    with speaking(actor.person.locale or browser_locale(visit.request)):
        notice = tr(
            "That link no longer works, but you are still signed in as {name}.", name=actor.person.name
        )
    return visit.done(notice, f"{ROOT}/")


async def _sign_in(visit: Anyone) -> web.Response:
    store = visit.app.store
    await store.read(devices.name_behind, _code(visit))  # a wrong code costs no write
    agent = visit.request.headers.get("User-Agent", "")
    parts = (next((name for word, name in kind.items() if word in agent), "") for kind in (SYSTEMS, BROWSERS))
    zone = visit.text("timezone") if visit.text("timezone") in available_timezones() else ""
    browser = devices.Browser(" · ".join(filter(None, parts)), browser_locale(visit.request), zone)
    secret = await store.write(devices.sign_in, visit.app.access, _code(visit), browser)
    if replaced := await store.read(tokens.find, visit.secret, "device"):
        await store.write(tokens.revoke, replaced.id)
    return keep_signed_in(visit, visit.done(location=f"{ROOT}/"), secret)
