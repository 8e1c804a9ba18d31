"""Reaches the servers that members name, under the private-address guard.

No error repeats more of an address than its host, since a feed's address is a secret.
"""

import asyncio
import base64
import socket
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache

import aiohttp
from msgspec import Struct
from yarl import URL

from agent.shares.space import MB
from agent.web import addresses, fetch
from bot.features.connections.connectors import Login, Unreachable
from i18n import tr
from memory.errors import Refusal

SECONDS = 30
MOST_BYTES = 30 * MB


class Response(Struct, frozen=True):
    url: URL  # after redirects
    status: int
    etag: str
    body: bytes


class SiteLogin(Struct, frozen=True):
    """A login, and the address that its owner gave it for."""

    login: Login
    address: URL

    def covers(self, url: URL) -> bool:
        """Providers spread accounts over hosts of one domain, such as p12-caldav.icloud.com."""
        if (url.host, url.port) == (self.address.host, self.address.port):
            return True
        return url.scheme == "https" and _domain(url.origin()) == _domain(self.address.origin())


class Network:
    def __init__(self, allowed: Sequence[str]) -> None:
        """`allowed` are the operator's exceptions."""
        self._allowed = allowed

    async def request(
        self,
        method: str,
        url: URL,
        login: SiteLogin | None = None,
        headers: Mapping[str, str] = {},
        body: bytes | None = None,
    ) -> Response:
        """Follows redirects. Raises `Unreachable` for the statuses that say so."""
        headers = {"User-Agent": "Mynah", **headers}
        if login:
            headers["Authorization"] = _header(login.login)
        for _ in range(fetch.MAX_REDIRECTS):
            if login and not login.covers(url):
                raise Refusal(
                    tr(
                        "{host} points to {other}, which gets no password unless you connect that address.",
                        host=login.address.host,
                        other=url.host_port_subcomponent,
                    )
                )
            with failures_of(url.host or ""):
                async with asyncio.timeout(SECONDS):
                    if login and url.scheme == "http":
                        await self._require_listed(url)
                    answer = await self._send(method, url, headers, body)
            if isinstance(answer, Response):
                return answer
            url = answer
        raise Refusal(tr("{host} keeps redirecting.", host=url.host))

    async def dial(self, host: str, port: int) -> socket.socket:
        """A connected, blocking socket, through the operator's proxy if there is one."""
        with failures_of(host):
            if not (found := await fetch.resolve(host, port)):
                raise socket.gaierror
            fetch.require_allowed(host, port, found, self._allowed)
            proxy = fetch.proxy_for(URL.build(scheme="https", host=host, port=port))
            connected = await fetch.dial(host, port, found, proxy)
        connected.settimeout(SECONDS)
        return connected

    async def _send(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None
    ) -> Response | URL:
        async with (
            fetch.guarded_session(url, self._allowed) as session,
            session.request(method, url, headers=headers, data=body, allow_redirects=False) as response,
        ):
            if target := fetch.redirect_of(url, response):
                return target
            if response.status in (408, 429) or response.status >= 500:
                raise Unreachable(bad_status(url, response.status))
            content = await fetch.read_body(response, MOST_BYTES)
            return Response(url, response.status, response.headers.get("ETag", ""), content)

    async def _require_listed(self, url: URL) -> None:
        host, port = url.raw_host or "", url.port or 0
        found = await fetch.resolve(host, port)
        fetch.require_allowed(host, port, found, self._allowed)
        if not (found and all(addresses.is_listed(host, port, one, self._allowed) for one in found)):
            raise Refusal(
                tr("I send no password to {host} unencrypted. Use its https:// address.", host=host)
            )


def bad_status(url: URL, status: int) -> str:
    return tr("{host} answered with HTTP status {status}.", host=url.host, status=status)


@contextmanager
def failures_of(host: str) -> Iterator[None]:
    from python_socks import ProxyError

    try:
        yield
    except fetch.OutOfBounds:
        raise Refusal(
            tr(
                "{host} is on a private network. The operator can list it in allow_hosts under [web].",
                host=host,
            )
        ) from None
    except fetch.TooLarge:
        raise Refusal(tr("{host} sent more than {size} MB.", host=host, size=MOST_BYTES // MB)) from None
    except (ssl.SSLCertVerificationError, aiohttp.ClientConnectorCertificateError):
        raise Unreachable(tr("{host} has no valid certificate.", host=host)) from None
    except ssl.SSLError:
        raise Unreachable(tr("{host} offers no encrypted connection on that port.", host=host)) from None
    except (socket.gaierror, aiohttp.ClientConnectorDNSError):
        raise Unreachable(tr("The name {host} was not found.", host=host)) from None
    except TimeoutError:
        raise Unreachable(tr("{host} did not answer in time.", host=host)) from None
    except (OSError, EOFError, UnicodeError, ProxyError, aiohttp.ClientError, fetch.WebError):
        raise Unreachable(tr("{host} cannot be reached.", host=host)) from None


@lru_cache(256)
def _domain(url: URL) -> str | None:
    """What one owner registers, by the Public Suffix List."""
    from publicsuffixlist import PublicSuffixList

    domain: str | None = PublicSuffixList(accept_unknown=False).privatesuffix(url.raw_host or "")
    return domain or url.host


def _header(login: Login) -> str:
    if login.is_token:
        return f"Bearer {login.secret}"
    return "Basic " + base64.b64encode(f"{login.user}:{login.secret}".encode()).decode()
