"""Downloads for addresses that the operator did not choose: bounded, and kept off private networks."""

import asyncio
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
from msgspec import Struct
from yarl import URL

from agent.tools.base import ToolError
from agent.web import addresses
from agent.web.config import WebConfig
from proxies import settings
from proxies.sessions import PROXY_ERRORS, session_through

MAX_REDIRECTS = 10
DIAL_SECONDS = 10
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Mynah)", "Accept": "text/html,text/*;q=0.9,*/*;q=0.8"}


class WebError(ToolError):
    """The text is one plain sentence with the cause."""


class OutOfBounds(WebError):
    """The address is private, and the operator has made no exception for it."""


class TooLarge(WebError):
    pass


class Download(Struct, frozen=True):
    url: str  # after redirects
    media_type: str
    charset: str | None
    body: bytes


async def fetch(url: str, config: WebConfig) -> Download:
    """GET a URL. Each hop is checked on the very address that its socket is opened for."""
    try:
        async with asyncio.timeout(config.timeout):
            target = URL(url)
            for _ in range(MAX_REDIRECTS + 1):
                answer = await _get(target, config)
                if isinstance(answer, Download):
                    return answer
                target = answer
    except TimeoutError:
        raise WebError(f"The download took more than {config.timeout:g} seconds.") from None
    except PROXY_ERRORS:
        raise WebError("The download failed at the operator's proxy.") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise WebError(f"The download failed: {error}") from None
    raise WebError(f"The page redirects more than {MAX_REDIRECTS} times.")


async def resolve(host: str, port: int) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        return []
    return [str(address[0]) for *_, address in found]


def require_allowed(host: str, port: int, found: Sequence[str], allowed: Sequence[str]) -> None:
    """For when another dials, such as a proxy or a browser: refuse by what the name resolves to now."""
    for address in found:
        if reason := addresses.refusal(host, port, address, allowed):
            raise OutOfBounds(reason)


def proxy_for(url: URL) -> str | None:
    return settings.proxy_for(str(url))


async def dial(host: str, port: int, found: Sequence[str], proxy: str | None) -> socket.socket:
    """By way of the operator's proxy, or else to the first of the host's checked addresses that answers."""
    if proxy:
        from python_socks.async_.asyncio import Proxy

        async with asyncio.timeout(DIAL_SECONDS):
            tunnel: socket.socket = await Proxy.from_url(proxy).connect(host, port)
        return tunnel
    for address in found[:-1]:
        with suppress(OSError):
            return await _connect(address, port)
    return await _connect(found[-1], port)


async def _connect(address: str, port: int) -> socket.socket:
    opened = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        opened.setblocking(False)
        async with asyncio.timeout(DIAL_SECONDS):
            await asyncio.get_running_loop().sock_connect(opened, (address, port))
    except BaseException:
        opened.close()
        raise
    return opened


async def read_body(response: aiohttp.ClientResponse, limit: int) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_chunked(1 << 16):
        body += chunk
        if max(len(body), response.content_length or 0) > limit:
            raise TooLarge(f"The download is larger than the limit of {limit:,} bytes.")
    return bytes(body)


@asynccontextmanager
async def guarded_session(url: URL, allowed: Sequence[str]) -> AsyncIterator[aiohttp.ClientSession]:
    """For requests to this one host and port, so they must not follow redirects."""
    if url.scheme not in ("http", "https") or not url.raw_host or not url.port:
        raise WebError("Only http:// and https:// addresses can be read.")
    host, port = url.raw_host, url.port
    refused: list[str] = []

    def guarded_socket(info: tuple[Any, ...]) -> socket.socket:
        family, kind, protocol, _, address = info
        if reason := addresses.refusal(host, port, address[0], allowed):
            refused.append(reason)
            raise PermissionError(reason)
        return socket.socket(family, kind, protocol)

    if proxy := proxy_for(url):
        if not (found := await resolve(host, port)):
            raise WebError(f"The name {host} was not found.")
        require_allowed(host, port, found, allowed)
        session = session_through(proxy)
    else:
        session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(socket_factory=guarded_socket))
    try:
        async with session:
            yield session
    except aiohttp.ClientConnectorError:
        if refused:
            raise OutOfBounds(refused[0]) from None
        raise


def redirect_of(url: URL, response: aiohttp.ClientResponse) -> URL | None:
    is_redirect = response.status in (301, 302, 303, 307, 308) and "Location" in response.headers
    return url.join(URL(response.headers["Location"])) if is_redirect else None


async def _get(url: URL, config: WebConfig) -> Download | URL:
    """The answer, or where it redirects to."""
    async with (
        guarded_session(url, config.allow_hosts) as session,
        session.get(url, headers=HEADERS, allow_redirects=False) as response,
    ):
        if target := redirect_of(url, response):
            return target
        if response.status >= 300:
            raise WebError(f"{url.raw_host} answered with HTTP status {response.status}.")
        body = await read_body(response, config.max_bytes)
        return Download(str(url), response.content_type, response.charset, body)
