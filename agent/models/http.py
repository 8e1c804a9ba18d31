"""Connections to model servers, and the framing of their event streams."""

import asyncio
import ssl
from collections.abc import Mapping
from typing import Any

import httpx
import msgspec
from aiohttp import ClientConnectorError
from httpx_aiohttp import AiohttpTransport

from agent.models.failures import ENDLESS, Failure
from proxies.settings import proxy_for
from proxies.transports import transport_through

LIMITS = httpx.Limits(max_connections=None, keepalive_expiry=30)
HEADERS = {"User-Agent": "mynah", "Accept-Encoding": "identity", "Content-Type": "application/json"}
CONNECT_TIMEOUT = 10
LONGEST_EVENT = 2**24


class Http:
    """One transport per server. There is no httpx client: its cookies and redirects are not wanted here."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._urls: dict[str, httpx.URL] = {}  # parsing one is slow
        self._transports: dict[tuple[str, bytes, bool], AiohttpTransport] = {}
        self._tls: ssl.SSLContext | None = None

    async def send(self, url: str, headers: Mapping[str, str], body: Any, timeout: float) -> httpx.Response:
        """POST `body` as JSON, or GET without one. The caller closes the response."""
        try:
            return await self._send(url, headers, body, timeout, fresh=False)
        except httpx.ConnectError as error:
            if isinstance(error.__cause__, ClientConnectorError):  # no connection was made at all
                raise
        # A server may close a kept connection just as it is used again. llama.cpp does after every stream.
        return await self._send(url, {**headers, "Connection": "close"}, body, timeout, fresh=True)

    async def _send(
        self, url: str, headers: Mapping[str, str], body: Any, timeout: float, *, fresh: bool
    ) -> httpx.Response:
        parsed = self._urls.get(url) or self._urls.setdefault(url, httpx.URL(url))
        if parsed.scheme == "https" and not self._tls:
            self._tls = await asyncio.to_thread(httpx.create_ssl_context)
        server = parsed.scheme, parsed.netloc, fresh
        if server not in self._transports:
            # Plain HTTP gets a context with no certificates, which takes no time to load.
            tls = self._tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            proxy = proxy_for(url, self._env, spare_loopback=True)
            self._transports[server] = transport_through(proxy, tls, LIMITS)
        request = httpx.Request(
            "GET" if body is None else "POST",
            parsed,
            headers={**HEADERS, **headers},
            content=None if body is None else msgspec.json.encode(body),
            extensions={"timeout": {"connect": CONNECT_TIMEOUT, "read": timeout}},
        )
        return await self._transports[server].handle_async_request(request)

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()
        self._transports.clear()


class EventSplitter:
    """Server-sent events, cut from bytes: as text, they would also split at U+2028 inside a JSON string."""

    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that this chunk completes. No provider spreads one over several lines."""
        *lines, rest = chunk.split(b"\n")
        if len(self._rest) + len(lines[0] if lines else rest) > LONGEST_EVENT:
            raise Failure(ENDLESS, f"{LONGEST_EVENT >> 20} MiB in one event")
        if lines and self._rest:
            lines[0] = bytes(self._rest) + lines[0]
            self._rest.clear()
        self._rest += rest
        # llama.cpp has also sent errors in a field of their own.
        fields = (line.partition(b":") for line in lines if line)
        return [data for name, _, rest in fields if name in (b"data", b"error") and (data := rest.strip())]
