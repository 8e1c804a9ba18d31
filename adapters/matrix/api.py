"""HTTP to the homeserver, with every failure as a `ChannelError`. Nothing is retried here."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec
from yarl import URL

from adapters.channel import ChannelError, Misconfigured, RateLimited, Refused, Unreachable
from adapters.files import read_download
from adapters.network import connection_faults, server_fault
from i18n import english
from proxies.sessions import session_for

Json = dict[str, Any]


class LoggedOut(Unreachable):
    """The access token has stopped working. The next connection logs in again, if it can."""


class Denied(Refused):
    def __init__(self, status: int, body: Json) -> None:
        reason = str(body.get("error") or f"HTTP {status}")[:200]
        super().__init__(english("{platform} refused: {reason}", platform="Matrix", reason=reason))
        self.status, self.body = status, body


def route(*segments: str, under: str = "client/v3") -> str:
    return f"/_matrix/{under}/" + "/".join(quote(segment, safe="") for segment in segments)


class Api:
    def __init__(self, homeserver: str) -> None:
        self.homeserver = homeserver
        self.token = ""
        self._http = session_for(homeserver)

    async def aclose(self) -> None:
        await self._http.close()

    async def call(self, method: str, path: str, body: Json | None = None, **query: str | int) -> Json:
        data = None if body is None else msgspec.json.encode(body)
        async with self._request(method, path, query, data, "application/json", 60) as response:
            return await self._json(response)

    async def upload(self, data: bytes, media_type: str) -> str:
        path = route("upload", under="media/v3")
        async with self._request("POST", path, {}, data, media_type, 600) as response:
            return str((await self._json(response))["content_uri"])

    async def download(self, uri: str, max_bytes: int) -> bytes:
        server, _, media = uri.removeprefix("mxc://").partition("/")
        path = route("media", "download", server, media, under="client/v1")
        async with self._request("GET", path, {}, None, "application/json", 600) as response:
            return await read_download(response.content.iter_any(), max_bytes)

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, query: Mapping[str, str | int], data: bytes | None, kind: str, wait: int
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if self._http.closed:
            raise Unreachable("Matrix is not connected")
        # Already encoded, so that ".." in an id from a message cannot climb to another endpoint.
        url = URL(str(URL(self.homeserver)).rstrip("/") + path.replace("/.", "/%2E"), encoded=True)
        headers = {"Content-Type": kind} | ({"Authorization": f"Bearer {self.token}"} if self.token else {})
        timeout = aiohttp.ClientTimeout(total=wait, sock_connect=15)
        with connection_faults("Matrix"):
            async with self._http.request(
                method, url, params=query, data=data, headers=headers, timeout=timeout
            ) as response:
                if response.status != 200:
                    raise await self._fault(response)
                yield response

    async def _json(self, response: aiohttp.ClientResponse) -> Json:
        try:
            return msgspec.json.decode(await response.read(), type=Json)
        except msgspec.DecodeError:
            raise Misconfigured(f"{self.homeserver} is not a Matrix server; correct `homeserver`") from None

    async def _fault(self, response: aiohttp.ClientResponse) -> ChannelError:
        body: Json = {}
        with suppress(msgspec.DecodeError):
            body = msgspec.json.decode(await response.read(), type=Json)
        if response.status == 429:
            header = response.headers.get("Retry-After", "")
            return RateLimited(
                body.get("retry_after_ms", 0) / 1000 or (int(header) if header.isdigit() else 5)
            )
        if response.status >= 500:
            return server_fault("Matrix", response.status)
        if body.get("errcode") == "M_UNKNOWN_TOKEN":
            return LoggedOut("Matrix has logged Mynah out")
        if body.get("errcode") in ("M_MISSING_TOKEN", "M_USER_LOCKED", "M_RESOURCE_LIMIT_EXCEEDED"):
            return Unreachable(f"Matrix is turning Mynah away for now ({body['errcode']})")
        if not body.keys() & {"errcode", "flows"} and response.status != 413:  # it is a proxy's answer
            return Unreachable(f"{self.homeserver} gave HTTP {response.status}; is `homeserver` right?")
        return Denied(response.status, body)
