"""REST calls that take and give plain data, and fail only with `ChannelError`s."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import aiohttp
import discord
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import HTTPClient, Route

from adapters.channel import ChannelError, Misconfigured, RateLimited, Refused, Unreachable
from adapters.network import connection_fault, file_from, retrying, server_fault
from i18n import english
from proxies.sessions import connector_and_proxy
from proxies.settings import proxy_for

PORTAL = "https://discord.com/developers/applications"
_TIMEOUT = aiohttp.ClientTimeout(total=180, sock_connect=10, sock_read=30)
_UNKNOWN_CHANNEL, _MISSING_ACCESS, _MISSING_PERMISSIONS = 10003, 50001, 50013
_PERMISSIONS = "View Channel, Send Messages, Send Messages in Threads, Attach Files and Read Message History"

# At its debug level the library logs every message, and the tokens of interactions.
logging.getLogger("discord").setLevel(logging.WARNING)


class Gone(Refused):
    """There is no such message, channel or member."""


class Http(HTTPClient):
    """The library's client with addresses of its own, which are otherwise shared by the whole process."""

    def __init__(self, url: str) -> None:
        trace = aiohttp.TraceConfig()
        trace.on_request_end.append(_stop_retries)
        connector, proxy = connector_and_proxy(proxy_for(url))
        super().__init__(asyncio.get_running_loop(), connector, proxy=proxy, http_trace=trace)
        self.url, self.gateway_url = url, DiscordWebSocket.DEFAULT_GATEWAY

    async def request(self, route: Route, **options: Any) -> Any:
        route.url = self.url + route.url.removeprefix(Route.BASE)
        return await super().request(route, timeout=_TIMEOUT, **options)

    async def ws_connect(self, url: str, *, compress: int = 0) -> aiohttp.ClientWebSocketResponse:
        wanted = yarl.URL(url)
        if wanted.host == DiscordWebSocket.DEFAULT_GATEWAY.host:
            wanted = self.gateway_url.with_query(wanted.query)
        return await super().ws_connect(str(wanted), compress=compress)


async def _stop_retries(_: Any, __: Any, ended: aiohttp.TraceRequestEndParams) -> None:
    """The library would retry silently; only Mynah's delivery may decide to send again."""
    response = ended.response
    if response.status == 429:
        response.release()
        raise RateLimited(float(response.headers.get("Retry-After", 5)))
    if response.status >= 500:
        response.release()
        raise server_fault("Discord", response.status)


class Api:
    def __init__(self, name: str, token: str, url: str) -> None:
        self._token, self._url = token, url
        self._http: Http | None = None
        self._signing_in = asyncio.Lock()
        self.me: dict[str, Any] = {}  # the bot's user, once signed in
        self.bad_token = f"Discord rejects `token` in [channels.{name}]; reset it under Bot at {PORTAL}"

    async def http(self) -> Http:
        async with self._signing_in:
            if not self._http:
                http = Http(self._url)
                try:
                    with self._translated():
                        self.me = dict(await http.static_login(self._token))
                except BaseException:
                    await http.close()
                    raise
                self._http = http
            return self._http

    async def call(self, method: str, path: str, *, channel: str | None = None, **options: Any) -> Any:
        """`path` lies under `channel`, if given. Other parts of it in braces are filled from `ids`."""
        http = self._http or await self.http()
        path = f"/channels/{{channel_id}}{path}" if channel else path
        with self._translated():
            return await http.request(
                Route(method, path, channel_id=channel, **options.pop("ids", {})), **options
            )

    async def call_retrying(self, method: str, path: str, **options: Any) -> Any:
        return await retrying(lambda: self.call(method, path, **options))

    async def fetch(self, url: str, max_bytes: int) -> bytes:
        http = await self.http()
        with self._translated():
            async with (
                aiohttp.ClientSession(connector=http.connector, connector_owner=False) as session,
                session.get(url, proxy=http.proxy, timeout=_TIMEOUT) as response,
            ):
                return await file_from("Discord", response, max_bytes)

    async def close(self) -> None:
        if http := self._http:
            self._http = None
            await http.close()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except ChannelError:
            raise
        except discord.LoginFailure:
            raise Misconfigured(self.bad_token) from None
        except discord.HTTPException as error:
            if error.status == 401:
                raise Misconfigured(self.bad_token) from None
            if not error.code and error.status != 413:  # Discord's own refusals have one; a proxy's do not
                raise Unreachable(f"Discord cannot be reached (HTTP {error.status})") from None
            reason = " ".join(error.text.split())[:200]
            if error.code in (_MISSING_ACCESS, _MISSING_PERMISSIONS):
                reason += f"; in that channel's settings give the bot {_PERMISSIONS}"
            refusal = (Gone if error.status == 404 else Refused)(
                english("{platform} refused: {reason}", platform="Discord", reason=reason)
            )
            refusal.unknown_chat = error.code in (_UNKNOWN_CHANNEL, _MISSING_ACCESS)
            raise refusal from None
        except Exception as error:
            raise connection_fault("Discord", error) from None
