"""Bot API calls that take and give plain data, and fail only with `ChannelError`s."""

import io
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx
import msgspec
from httpx_aiohttp import AiohttpTransport
from telegram import Bot
from telegram.error import TelegramError
from telegram.request import BaseRequest, RequestData

from adapters.channel import ChannelError, Misconfigured, OutcomeUnknown, RateLimited, Refused, Unreachable
from adapters.files import read_download
from adapters.network import connection_fault, server_fault
from i18n import english
from proxies.settings import proxy_for
from proxies.transports import transport_through

CONNECT_TIMEOUT, READ_TIMEOUT = 10.0, 30.0
_JSON = {"Content-Type": "application/json"}

# At its debug level the library logs the token and every message.
logging.getLogger("telegram").setLevel(logging.WARNING)


class Conflict(Misconfigured):
    """Another poller or a webhook takes this bot's updates."""


class NotFound(Misconfigured):
    """The server does not know the method."""


class Migrated(Refused):
    def __init__(self, new_chat: str) -> None:
        super().__init__("the group has become a supergroup with a new id")
        self.new_chat = new_chat


class _Details(msgspec.Struct):
    retry_after: float = 5
    migrate_to_chat_id: int = 0


class _Failure(msgspec.Struct):
    description: str = "no reason given"
    parameters: _Details = msgspec.field(default_factory=_Details)


class Api(BaseRequest):
    """The library's `Bot`, and the one connection pool under it."""

    def __init__(self, name: str, token: str, url: str) -> None:
        self._name, self._token = name, token
        self._transport = _transport(url)
        self._bot = Bot(token, f"{url}/bot", f"{url}/file/bot", request=self, get_updates_request=self)

    async def call(self, method: str, *, wait: float = READ_TIMEOUT, **parameters: Any) -> Any:
        # The typed methods build objects that cost more than the request. Method names ignore case,
        # and in lower case the library does not warn that a typed one exists.
        try:
            return await self._bot.do_api_request(method.lower(), parameters, read_timeout=wait)
        except (TelegramError, KeyError) as error:
            if isinstance(error.__cause__, ChannelError):
                raise error.__cause__ from None
            raise OutcomeUnknown("the answer did not come from a Telegram Bot API server") from None

    async def fetch(self, file_path: str, max_bytes: int) -> bytes:
        async with self._exchange(httpx.Request("GET", f"{self._bot.base_file_url}/{file_path}")) as response:
            if response.status_code != 200:
                raise Refused("Telegram no longer has the file")
            return await read_download(response.aiter_bytes(), max_bytes)

    @property
    def read_timeout(self) -> float:
        return READ_TIMEOUT

    async def initialize(self) -> None:
        """Connections open on first use."""

    async def shutdown(self) -> None:
        await self._transport.aclose()

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        read_timeout: Any = READ_TIMEOUT,
        *_: Any,
        **__: Any,
    ) -> tuple[int, bytes]:
        data = request_data or RequestData()
        if data.contains_files:
            # As file objects they go out in pieces; copying a large one whole would hold up the event loop.
            files = {
                field: (name, io.BytesIO(content) if isinstance(content, bytes) else content, media_type)
                for field, (name, content, media_type) in data.multipart_data.items()
            }
            request = httpx.Request(method, url, data=data.json_parameters, files=files)
        else:
            request = httpx.Request(method, url, content=msgspec.json.encode(data.parameters), headers=_JSON)
        async with self._exchange(request, read_timeout) as response:
            body = await response.aread()
        if response.status_code != 200:
            raise self._refusal(response.status_code, body)
        return 200, body

    @asynccontextmanager
    async def _exchange(
        self, request: httpx.Request, wait: float = READ_TIMEOUT
    ) -> AsyncIterator[httpx.Response]:
        """Straight to the transport: httpx's client would log the URL, and with it the token."""
        request.extensions["timeout"] = {"connect": CONNECT_TIMEOUT, "read": wait}
        try:
            response = await self._transport.handle_async_request(request)
            try:
                if response.status_code >= 500:
                    raise server_fault("Telegram", response.status_code)
                yield response
            finally:
                await response.aclose()
        except ChannelError:
            raise
        except httpx.HTTPError as error:  # its class calls even a cut response a failure to connect
            raise connection_fault("Telegram", error.__cause__ or error) from None
        except Exception as error:
            raise connection_fault("Telegram", error) from None

    def _refusal(self, status: int, body: bytes) -> ChannelError:
        try:
            failure = msgspec.json.decode(body, type=_Failure)
        except msgspec.DecodeError:
            failure = _Failure(f"HTTP {status}")
        from_proxy = b'"ok"' not in body
        reason = failure.description.replace(self._token, "<token>")
        section = f"[channels.{self._name}]"
        if failure.parameters.migrate_to_chat_id:
            return Migrated(str(failure.parameters.migrate_to_chat_id))
        match status:
            case 429:
                return RateLimited(failure.parameters.retry_after)
            case 401:
                return Misconfigured(
                    f"Telegram rejects `token` in {section}; get the current one from @BotFather"
                )
            case 409:
                return Conflict(reason)
            case 400 | 403 | 413 if status == 413 or not from_proxy:
                return Refused(english("{platform} refused: {reason}", platform="Telegram", reason=reason))
        kind = NotFound if status == 404 else Unreachable
        return kind(
            f"the server answered HTTP {status}; check `token` and `api_url` in {section}, and any proxy"
        )


def _transport(url: str) -> AiohttpTransport:
    # Loading the certificates takes tens of milliseconds, so plain HTTP gets a context that trusts nobody.
    tls = httpx.create_ssl_context() if url.startswith("https:") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    limits = httpx.Limits(max_connections=128, keepalive_expiry=30)
    return transport_through(proxy_for(url), tls, limits)
