"""The member's devices, and the menu's overflow."""

import asyncio
import base64

from aiohttp import web

from bot.features.app import devices, links
from bot.features.app.addons import Addon, MenuEntry
from bot.features.app.visits import Visit
from bot.web.api.requests import json_response
from i18n import tr, tr_noop

devices_page = Addon(
    menu=MenuEntry(
        tr_noop("Devices"),
        "/devices",
        "M8 3h8a2 2 0 0 1 2 2v14a2 2 0 0 1-2 2H8a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2zM11 18h2",
        70,
    ),
)


@devices_page.get("/more")
async def more(visit: Visit) -> web.Response:
    return await visit.render("app/more.html")


@devices_page.get("/account")
async def account(visit: Visit) -> web.Response:
    return json_response({"account": visit.actor.id})


@devices_page.get("/devices")
async def show(visit: Visit) -> web.Response:
    found = [(device, devices.last_used(device)) for device in await visit.read(devices.listed)]
    return await visit.render("app/devices.html", devices=found)


@devices_page.post("/devices/link")
async def link(visit: Visit) -> web.Response:
    url = links.link(links.require_url(visit.app.config), await visit.perform(devices.offer))
    image = base64.b64encode(await asyncio.to_thread(links.qr_code, url)).decode()
    minutes = devices.CODE_SECONDS // 60
    html = visit.html("app/link.html", url=url, image=image, minutes=minutes, caveat=links.caveat(url))
    return json_response({"html": html, "into": "result"})


@devices_page.post("/devices/{id}/sign-out")
async def sign_out(visit: Visit) -> web.Response:
    await visit.perform(devices.sign_out, visit.number("id"))
    if visit.number("id") == visit.device.id:
        return visit.signed_out()
    return visit.done(tr("That device is signed out."))
