"""The browser's only way out: a SOCKS5 proxy on loopback that dials by the web tools' address rules.

Names are resolved here, so the address that is judged is the one that is dialled, for every kind of request.
"""

import asyncio
from collections.abc import Sequence
from contextlib import closing, suppress

from python_socks import ProxyError
from python_socks.async_.asyncio import Proxy
from yarl import URL

from agent.web.fetch import WebError, proxy_for, require_allowed, resolve

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
CONNECT_BY_NAME = b"\x05\x01\x00\x03"  # Chromium sends addresses as names too
GRANTED, REFUSED = (bytes([5, code, 0, 1, 0, 0, 0, 0, 0, 0]) for code in (0, 2))
DIAL_SECONDS = 10
NOWHERE = "nowhere.invalid"
# Always refused. Chromium contacts these whatever its flags, and reports each form to the first.
CHROMIUM_HOSTS = ("content-autofill.googleapis.com", "update.googleapis.com", NOWHERE)


class Gate:
    def __init__(self, allowed: Sequence[str]) -> None:
        self.refusals: set[str] = set()
        self._allowed = allowed

    async def open(self) -> asyncio.Server:
        return await asyncio.start_server(self._serve, "127.0.0.1", 0)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, ValueError):
            await reader.readexactly((await reader.readexactly(2))[1])
            writer.write(b"\x05\x00")
            if await reader.readexactly(4) != CONNECT_BY_NAME:
                return
            host = (await reader.readexactly((await reader.readexactly(1))[0])).decode()
            port = int.from_bytes(await reader.readexactly(2))
            remote = None if host in CHROMIUM_HOSTS else await self._dial(host, port)
            writer.write(GRANTED if remote else REFUSED)
            if remote:
                await asyncio.gather(_copy(reader, remote[1]), _copy(remote[0], writer))

    async def _dial(self, host: str, port: int) -> Streams | None:
        try:
            candidates = await resolve(host, port)
            require_allowed(host, port, candidates, self._allowed)
            proxy = proxy_for(URL.build(scheme="https", host=host))
        except WebError as error:
            self.refusals.add(str(error))
            return None
        for address in candidates:
            with suppress(OSError, ProxyError):
                async with asyncio.timeout(DIAL_SECONDS):
                    if proxy:
                        tunnel = await Proxy.from_url(proxy).connect(host, port)
                        return await asyncio.open_connection(sock=tunnel)
                    return await asyncio.open_connection(address, port)
        return None


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while (data := await reader.read(1 << 16)) and not writer.is_closing():
            writer.write(data)
            await writer.drain()
