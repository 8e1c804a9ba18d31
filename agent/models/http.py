"""Connections to model servers, and the framing of their event streams."""

from collections.abc import Mapping
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from agent.models.failures import ENDLESS, Failure
from proxies.sessions import pool_through
from proxies.settings import proxy_for

HEADERS = {"User-Agent": "mynah", "Accept-Encoding": "identity", "Content-Type": "application/json"}
CONNECT_TIMEOUT = 10
LONGEST_EVENT = 2**24


class Http:
    """One pool of connections for each server. Redirects are not followed, as they would get the key."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._pools: dict[tuple[str, str, bool], aiohttp.ClientSession] = {}

    async def send(
        self, url: str, headers: Mapping[str, str], body: Any, timeout: float
    ) -> aiohttp.ClientResponse:
        """POST `body` as JSON, or GET without one. The caller releases the response."""
        try:
            return await self._send(url, headers, body, timeout, fresh=False)
        except (aiohttp.ClientConnectorError, aiohttp.ServerTimeoutError):
            raise
        except aiohttp.ClientConnectionError:
            pass
        # A server may close a kept connection just as it is used again. llama.cpp does after every stream.
        return await self._send(url, {**headers, "Connection": "close"}, body, timeout, fresh=True)

    async def _send(
        self, url: str, headers: Mapping[str, str], body: Any, timeout: float, *, fresh: bool
    ) -> aiohttp.ClientResponse:
        parsed = URL(url)
        server = parsed.scheme, parsed.raw_authority, fresh
        if server not in self._pools:
            proxy = proxy_for(url, self._env, spare_loopback=True)
            self._pools[server] = pool_through(proxy, headers=HEADERS, skip_auto_headers=["Accept"])
        return await self._pools[server].request(
            "GET" if body is None else "POST",
            parsed,
            headers=headers,
            data=None if body is None else msgspec.json.encode(body),
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT, sock_read=timeout),
        )

    async def close(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].close()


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
