"""Points aiohttp at a proxy. It knows only HTTP proxies, and its `trust_env` also sends ~/.netrc."""

from typing import Any

import aiohttp

from proxies.certificates import trusted
from proxies.settings import proxy_for

# Their text is not for a chat: it can have the proxy's address, with its password.
PROXY_ERRORS = (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError)
NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
KEEP_ALIVE = 30  # seconds


def session_for(url: str, *, spare_loopback: bool = False, **options: Any) -> aiohttp.ClientSession:
    """A session for the server at this address."""
    return session_through(proxy_for(url, spare_loopback=spare_loopback), **options)


def session_through(proxy: str | None, **options: Any) -> aiohttp.ClientSession:
    connector, http_proxy = connector_and_proxy(proxy)
    return aiohttp.ClientSession(connector=connector, proxy=http_proxy, **options)


def pool_through(proxy: str | None, limit: int = 0, **options: Any) -> aiohttp.ClientSession:
    """A session for an API that is called all day. It keeps up to `limit` connections, and no cookies."""
    pool: dict[str, Any] = {"ssl": trusted(), "limit": limit, "keepalive_timeout": KEEP_ALIVE}
    socks, http_proxy = connector_and_proxy(proxy, **pool)
    connector = socks or aiohttp.TCPConnector(**pool)
    return aiohttp.ClientSession(
        connector=connector, proxy=http_proxy, cookie_jar=aiohttp.DummyCookieJar(), **options
    )


def connector_and_proxy(proxy: str | None, **options: Any) -> tuple[aiohttp.BaseConnector | None, str | None]:
    """`options` are those of a SOCKS connector."""
    if not proxy or not proxy.startswith("socks"):
        return None, proxy
    from proxies.socks import Connector

    return Connector.from_url(proxy, rdns=True, **options), None
