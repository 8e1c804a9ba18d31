"""`/app` and `/invite`. The app's own code is loaded on its first visit."""

from functools import partial
from typing import TYPE_CHECKING

from bot.app import App
from bot.commands import FOR_ADMINS
from bot.web.mounts import mounts
from i18n import tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.app.commands import invite, sign_in

if TYPE_CHECKING:
    from aiohttp.typedefs import Handler


def _load(app: App) -> "Handler":
    from bot.features.app.site import Site

    return Site(app).handle


def install(app: App) -> None:
    add = partial(app.commands.add, immediate=True, private=True)
    add("app", tr_noop("Get a link that signs you in to the web app"), sign_in, role="child")
    add(
        "invite",
        tr_noop("Invite someone to the web app"),
        invite,
        usage=tr_noop("NAME [ROLE]"),
        **FOR_ADMINS,
    )
    mounts(app)["app"] = partial(_load, app)
