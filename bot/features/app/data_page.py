"""Export and erasure."""

import asyncio
import secrets
import time
from contextlib import aclosing

from aiohttp import web
from sqlalchemy import Connection

from bot.access import Principal
from bot.errors import UserError
from bot.features.app.addons import Addon, MenuEntry
from bot.features.app.visits import Visit
from bot.features.personal_data import service
from bot.web import intake
from bot.web.api.requests import json_response
from bot.web.templating import plain
from bot.web.visits import Missing
from i18n import tr, tr_noop
from memory.chats import posts
from memory.inbox import Turn

ICON = "M12 3l8 3v6c0 5-3.5 8-8 9-4.5-1-8-4-8-9V6z"

data_page = Addon(menu=MenuEntry(tr_noop("Your data"), "/data", ICON, 90))


@data_page.get("/data")
async def show(visit: Visit) -> web.Response:
    return await visit.render("app/data.html")


@data_page.post("/data/export")
async def export(visit: Visit) -> web.Response:
    target = await asyncio.to_thread(service.export_path, visit.app.home, visit.actor.id)
    await service.export(visit.app, visit.actor, visit.person, target)
    return json_response({"html": visit.html("app/export.html"), "into": "export"})


@data_page.get("/data/export")
async def download(visit: Visit) -> web.StreamResponse:
    if not (latest := await asyncio.to_thread(service.latest_export, visit.app.home, visit.actor.id)):
        raise Missing(tr("That file is no longer kept."))
    return web.FileResponse(latest, headers={"Content-Disposition": f"attachment; filename={latest.name}"})


@data_page.post("/data/erase")
async def erase(visit: Visit) -> web.Response:
    """It is the command's own turn, so it is carried through after a crash, or if the browser leaves."""

    def confirm(db: Connection, actor: Principal) -> Turn | None:
        command = f"/erase confirm {actor.id} {int(time.time())}"
        return intake.submit(
            db, visit.app, actor.person.account, visit.address, secrets.token_hex(16), command
        )

    if visit.text("account") != str(visit.actor.id):  # the page was somebody else's
        raise UserError(tr("Nothing was changed."))
    turn = await visit.perform(confirm)
    assert turn
    async with aclosing(intake.follow(visit.app, visit.address, timeout=1)) as changes:
        while not (replies := await visit.app.store.read(posts.of_turn, turn.id)):
            await anext(changes)
    if replies[-1].failed:
        raise UserError(replies[-1].text)
    return visit.signed_out(plain(replies[-1].text))
