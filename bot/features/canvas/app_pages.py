"""The member's canvases, and the frame that shows one."""

import asyncio
from hashlib import sha256

from aiohttp import web

from bot.features.app.service import Addon, MenuEntry, Visit
from bot.features.canvas import document, service
from bot.features.canvas.tables import Canvas
from bot.web.api.requests import json_response
from bot.web.visits import Missing
from i18n import tr, tr_noop

addon = Addon(
    menu=MenuEntry(tr_noop("Canvases"), "/canvas", "M4 4h16v16H4zM8.5 16v-4M12 16V8M15.5 16v-5", 55),
    scripts=["canvas.js"],
    styles=["canvas.css"],
    slots={"beside-chat": "canvas/beside.html"},
    sources={"frame-src": "/app/canvas/frame/"},  # which also keeps a canvas from navigating its frame away
)


async def _found(visit: Visit) -> Canvas:
    """Somebody else's looks like one that never was."""
    if found := await service.visible(visit.app.store, visit.app.rights, visit.actor, visit.number("id")):
        return found
    raise Missing(tr("That canvas has been deleted, or belongs to a chat that you are not in."))


def _version(canvas: Canvas) -> str:
    return sha256(canvas.text.encode()).hexdigest()[:32]


@addon.get("/canvas")
async def listed(visit: Visit) -> web.Response:
    places = await service.places(visit.app.rights, visit.actor)
    found = await visit.app.store.read(service.headings, tuple(places))
    return await visit.render("canvas/list.html", canvases=found, places=places)


@addon.get("/canvas/frame/trial")
async def trial(visit: Visit) -> web.Response:
    """An empty page that only `NO_CONNECTIONS` keeps from fetching. It shows whether a browser obeys that."""
    policy = {"Content-Security-Policy": "default-src 'none'; connect-src 'self'; frame-ancestors 'self'"}
    return web.Response(
        text="<!doctype html>", content_type="text/html", headers=policy | document.NO_CONNECTIONS
    )


@addon.get("/canvas/frame/{id}")
async def frame(visit: Visit) -> web.Response:
    """`scripts` is the version that the viewer agreed to run, so a later one does not inherit that.

    In a tab of its own, a page could navigate away. Over plain HTTP a browser does not say what a request
    is for, so no script runs there.
    """
    canvas = await _found(visit)
    purpose = [visit.request.headers.get(f"Sec-Fetch-{name}") for name in ("Dest", "Site")]
    is_framed = purpose == ["iframe", "same-origin"]
    if any(purpose) and not is_framed:
        raise Missing(tr("There is no such page."))
    scripts = is_framed and visit.text("scripts") == _version(canvas)
    html = await asyncio.to_thread(document.render, canvas.text, scripts)
    return web.Response(text=html, content_type="text/html", headers=document.headers(scripts))


@addon.get("/canvas/{id}")
async def show(visit: Visit) -> web.Response:
    canvas = await _found(visit)
    may_delete = service.may_delete(visit.actor, canvas)
    return await visit.render("canvas/page.html", canvas=canvas, may_delete=may_delete)


@addon.get("/canvas/{id}/state")
async def state(visit: Visit) -> web.Response:
    canvas = await _found(visit)
    scripts = await asyncio.to_thread(document.has_scripts, canvas.text)
    return json_response({"title": canvas.title, "version": _version(canvas), "scripts": scripts})


@addon.post("/canvas/{id}/delete")
async def delete(visit: Visit) -> web.Response:
    await visit.perform(service.delete, await _found(visit))
    return visit.done(tr("The canvas is deleted."), "/app/canvas")
