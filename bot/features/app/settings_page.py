"""The member's language and time zone."""

from functools import partial

from aiohttp import web

from bot.errors import UserError
from bot.features.accounts.service import set_timezone
from bot.features.app.addons import Addon, MenuEntry
from bot.features.app.visits import Visit
from bot.features.language.service import set_language
from i18n import LANGUAGES, current_language, speaking, tr, tr_noop
from scheduler.zones import find_zone

ICON = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18z"

settings_page = Addon(menu=MenuEntry(tr_noop("Settings"), "/settings", ICON, 80))


@settings_page.get("/settings")
async def show(visit: Visit) -> web.Response:
    return await visit.render("app/settings.html", languages=LANGUAGES)


@settings_page.post("/settings")
async def save(visit: Visit) -> web.Response:
    language, zone = visit.text("language"), visit.text("timezone").strip()
    if language not in LANGUAGES:
        known = ", ".join(LANGUAGES.values())
        raise UserError(tr("I do not have that language. I have: {languages}.", languages=known))
    changes = {}  # by the command that does the same
    if language != current_language():  # or a region, as in de-AT, would be lost
        changes["language"] = partial(set_language, locale=language)
    if zone and zone != visit.person.timezone:
        changes["timezone"] = partial(set_timezone, zone=find_zone(zone).key)
    for command in changes:
        visit.require(command)
    for change in changes.values():
        await visit.perform(change)
    with speaking(language):
        return visit.done(tr("Saved."), "/app/settings")
