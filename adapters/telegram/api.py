"""Bot API calls that take and give plain data, and fail only with `ChannelError`s."""

import io
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any

import aiohttp
import msgspec

from adapters.channel import ChannelError, Misconfigured, OutcomeUnknown, RateLimited, Refused, Unreachable
from adapters.files import read_download
from adapters.network import connection_fault, server_fault
from i18n import english
from proxies.sessions import pool_through
from proxies.settings import proxy_for

CONNECT_TIMEOUT, READ_TIMEOUT = 10.0, 30.0
MOST_CONNECTIONS = 128
_UNSENDABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")  # in a header


class Upload(msgspec.Struct):
    """A parameter that is a file."""

    name: str
    content: bytes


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


class Api:
    """One bot's calls, over one pool of connections."""

    def __init__(self, name: str, token: str, url: str) -> None:
        self._name, self._token, self._url = name, token, url
        self._proxy = proxy_for(url)

    async def call(self, method: str, *, wait: float = READ_TIMEOUT, **parameters: Any) -> Any:
        """A parameter that is `None` is left out."""
        given = {name: value for name, value in parameters.items() if value is not None}
        async with self._exchange("POST", f"bot{self._token}/{method}", _body(given), wait) as response:
            body = await response.read()
        if response.status != 200:
            raise self._refusal(response.status, body)
        try:  # unlike msgspec, this reads half a surrogate pair, so one update cannot hold up the others
            return json.loads(body.decode(errors="replace"))["result"]
        except (ValueError, KeyError, TypeError):
            raise OutcomeUnknown("the answer did not come from a Telegram Bot API server") from None

    async def fetch(self, file_path: str, max_bytes: int) -> bytes:
        async with self._exchange("GET", f"file/bot{self._token}/{file_path}") as response:
            if response.status != 200:
                raise Refused("Telegram no longer has the file")
            return await read_download(response.content.iter_any(), max_bytes)

    async def close(self) -> None:
        if session := vars(self).pop("_session", None):
            await session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return pool_through(self._proxy, MOST_CONNECTIONS)

    @asynccontextmanager
    async def _exchange(
        self, method: str, path: str, body: object = None, wait: float = READ_TIMEOUT
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT, sock_read=wait)
        try:
            async with self._session.request(
                method, f"{self._url}/{path}", data=body, timeout=timeout, allow_redirects=False
            ) as response:
                if response.status >= 500:
                    raise server_fault("Telegram", response.status)
                yield response
        except ChannelError:
            raise
        except Exception as error:  # the text of any can hold the URL, and with it the token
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


def _body(parameters: dict[str, Any]) -> aiohttp.Payload | aiohttp.FormData:
    if not any(isinstance(value, Upload) for value in parameters.values()):
        return aiohttp.BytesPayload(msgspec.json.encode(parameters), content_type="application/json")
    form = aiohttp.FormData(quote_fields=False)
    for name, value in parameters.items():
        if isinstance(value, Upload):
            # As a file object it goes out in pieces; copying a large one whole would hold up the event loop.
            form.add_field(name, io.BytesIO(value.content), filename=_UNSENDABLE.sub("_", value.name))
        else:
            form.add_field(name, value if isinstance(value, str) else json.dumps(value))
    return form
