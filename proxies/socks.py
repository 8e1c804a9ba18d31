"""SOCKS for aiohttp."""

from typing import Any

from aiohttp import ClientProxyConnectionError, ClientRequest
from aiohttp.connector import Connection
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError


class Connector(ProxyConnector):
    """Fails as an HTTP proxy does, so that callers need only know aiohttp's errors."""

    async def connect(self, req: ClientRequest, *arguments: Any, **options: Any) -> Connection:
        try:
            return await super().connect(req, *arguments, **options)
        except (ProxyError, ProxyConnectionError, ProxyTimeoutError, EOFError, ConnectionError) as error:
            cause = OSError(0, "the SOCKS proxy failed")
            raise ClientProxyConnectionError(req.connection_key, cause) from error
