"""The hub's listener. It has its own port and serves only the hub's items."""

import asyncio
import hmac
import logging

import msgspec
from aiohttp import web

from bot.features.hub.config import HubConfig
from memory.identity import tokens
from memory.knowledge import hub
from memory.knowledge.hub import ITEM_BYTES, HubError, Item
from memory.scopes import SHARED
from memory.store import Store

log = logging.getLogger(__name__)


async def serve(store: Store, config: HubConfig) -> None:
    async def authenticate(request: web.Request) -> str:
        """Returns the name of the install that asks."""
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        key = given.partition(".")[0]
        genuine = given.isascii() and hmac.compare_digest(given, config.signed(key))
        if not (genuine and (token := await store.read(tokens.find, key, "hub-read", "hub-publish"))):
            raise web.HTTPUnauthorized(text="The hub refused the token: it is wrong, expired or revoked.")
        if request.method != "GET" and token.kind != "hub-publish":
            raise web.HTTPForbidden(text="This install's token may only read the hub.")
        return token.name

    async def perform(request: web.Request, publisher: str) -> object:
        match request.method, int(request.match_info.get("id", 0)):
            case "POST", _:
                item = msgspec.json.decode(await request.read(), type=Item)
                if "\0" in item.text + item.summary:
                    raise HubError("An item's text cannot hold a NUL.")
                return await store.write(hub.publish, item, publisher, SHARED)
            case "DELETE", item_id:
                await store.write(hub.withdraw, item_id, publisher)
                return None
            case _, item_id:
                return await (store.read(hub.get, item_id) if request.match_info else store.read(hub.listing))

    async def handle(request: web.Request) -> web.Response:
        try:
            answer = await perform(request, await authenticate(request))
        except (HubError, msgspec.DecodeError, UnicodeError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        body = msgspec.json.encode(answer)
        # Without that size, aiohttp would compress even the largest answer on the event loop.
        response = web.Response(body=body, content_type="application/json", zlib_executor_size=1 << 16)
        response.enable_compression()
        return response

    server = web.Application(client_max_size=ITEM_BYTES)
    one = "/hub/items/{id:[0-9]{1,18}}"
    routes = [("GET", "/hub/items"), ("POST", "/hub/items"), ("GET", one), ("DELETE", one)]
    server.add_routes([web.route(method, path, handle) for method, path in routes])
    runner = web.AppRunner(server, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        await web.TCPSite(runner, config.host, config.port).start()
        log.info("the hub listens on %s:%d", config.host, config.port)
        await asyncio.Future()
    finally:
        await runner.cleanup()
