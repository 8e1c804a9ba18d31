"""The hub's listener. It has its own port and reads only the hub's tables, so nothing else is exposed."""

import asyncio
import hmac
import logging

import msgspec
from aiohttp import web

from bot.features.hub.install import HubConfig
from bot.features.hub.service import ITEM_BYTES, signed
from memory.knowledge import hub
from memory.knowledge.hub import HubError, Item, Token
from memory.scopes import SHARED
from memory.store import Store

log = logging.getLogger(__name__)


async def serve(store: Store, config: HubConfig) -> None:
    async def token_of(request: web.Request) -> Token:
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        token_id = given.partition(".")[0]
        genuine = given.isascii() and hmac.compare_digest(given, signed(config.secret, token_id))
        if not (genuine and (token := await store.read(hub.valid_token, token_id))):
            raise web.HTTPUnauthorized(text="The hub refused the token: it is wrong, expired or revoked.")
        if request.method != "GET" and not token.may_publish:
            raise web.HTTPForbidden(text="This install's token may only read the hub.")
        return token

    async def perform(request: web.Request, token: Token) -> object:
        match request.method, int(request.match_info.get("id", 0)):
            case "POST", _:
                item = msgspec.json.decode(await request.read(), type=Item)
                if "\0" in item.text + item.summary:
                    raise HubError("An item's text cannot hold a NUL.")
                return await store.write(hub.publish, item, token.name, SHARED)
            case "DELETE", item_id:
                await store.write(hub.withdraw, item_id, token.name)
                return None
            case _, item_id:
                return await (store.read(hub.get, item_id) if request.match_info else store.read(hub.listing))

    async def handle(request: web.Request) -> web.Response:
        try:
            answer = await perform(request, await token_of(request))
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
