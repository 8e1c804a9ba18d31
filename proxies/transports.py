"""Points httpx, as it runs on aiohttp, at a proxy."""

import ssl

import httpx
from aiohttp import ClientSession, DummyCookieJar
from httpx_aiohttp import AiohttpTransport

from proxies.sessions import connector_and_proxy


def transport_through(proxy: str | None, tls: ssl.SSLContext, limits: httpx.Limits) -> AiohttpTransport:
    if not proxy or not proxy.startswith("socks"):
        return AiohttpTransport(tls, limits=limits, proxy=httpx.Proxy(proxy) if proxy else None)

    def session() -> ClientSession:
        connector, _ = connector_and_proxy(proxy, ssl=tls, limit=limits.max_connections or 0)
        return ClientSession(connector=connector, cookie_jar=DummyCookieJar())

    return AiohttpTransport(tls, client=session)
