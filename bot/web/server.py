"""The web server: the API's routes, and behind them the sites, each of which is loaded on its first visit."""

import asyncio
import logging
import socket
from collections.abc import Callable
from functools import cache, partial

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from bot.app import App
from bot.web.api import completions, health, runs, webhooks
from bot.web.api.requests import MAX_BODY, SHARED, Api, ApiError, json_errors
from bot.web.config import DashboardConfig
from bot.web.mounts import mounts

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


async def run(app: App, config: DashboardConfig, listener: socket.socket) -> None:
    sites: dict[str, Callable[[], Handler]] = {"": partial(_load_dashboard, app, config), **mounts(app)}

    @cache
    def loading(name: str) -> asyncio.Future[Handler]:
        return asyncio.ensure_future(asyncio.to_thread(sites[name]))

    async def site(request: web.Request) -> web.StreamResponse:
        if request.path.startswith(("/v1/", "/hooks/")):
            raise ApiError(404, "not_found", f"There is no route {request.method} {request.path}.")
        name = request.path[1:].partition("/")[0]
        return await (await asyncio.shield(loading(name if name in sites else "")))(request)

    server = web.Application(client_max_size=MAX_BODY, middlewares=[json_errors])
    server[SHARED] = Api(app, config)
    server.on_response_prepare.append(_add_headers)
    for module in (health, completions, runs, webhooks):
        server.add_routes(module.routes)
    server.router.add_route("*", "/{path:.*}", site)
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    runner = web.AppRunner(server, access_log=None, handler_cancellation=True, shutdown_timeout=0.5)
    await runner.setup()
    try:
        await web.SockSite(runner, listener.dup()).start()
        await asyncio.Future()
    finally:
        await runner.cleanup()


def _load_dashboard(app: App, config: DashboardConfig) -> Handler:
    from bot.web.site import Site

    return Site(app, config).handle


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers["Server"] = "Mynah"


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a malformed request with its bytes, which may be a token or somebody's words."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | ConnectionError))
