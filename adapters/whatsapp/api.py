"""The Agent Platform's HTTP calls, with its errors as the channel's."""

from contextlib import suppress
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from adapters.channel import ChannelError, Misconfigured, OutcomeUnknown, RateLimited, Refused, Unreachable
from adapters.network import connection_faults, file_from, server_fault
from i18n import english
from proxies.sessions import session_for

PLATFORM = "WhatsApp"
# A minute allows 12 sends and 15 polls, and a 429 names no time. At this rate, retries alone stay below both.
PAUSE = 6.0
INVALID, NO_TOKEN, POLL_REPLACED = 100, 190, 1752041
MEDIA_HOST = "lookaside.fbsbx.com"


class PollReplaced(Unreachable):
    pass


class _Details(msgspec.Struct):
    details: str = ""


class _Error(msgspec.Struct):
    code: int
    message: str = ""
    error_data: _Details = msgspec.field(default_factory=_Details)


class _Failure(msgspec.Struct):
    error: _Error


class Api:
    def __init__(self, channel: str, token: str, url: str) -> None:
        self._channel, self._token, self._url = channel, token, url
        self._session: aiohttp.ClientSession | None = None

    async def call(self, method: str, path: str, seconds: float = 60, **options: Any) -> Any:
        """`None` for an answer without content."""
        with connection_faults(PLATFORM):
            async with self._request(method, f"{self._url}/{path}", seconds, **options) as response:
                body = await response.read()
        if response.status not in (200, 204):
            raise self._fault(response, body, names_media=path.startswith("media/"))
        try:
            return msgspec.json.decode(body) if response.status == 200 else None
        except msgspec.DecodeError:
            raise unreadable() from None

    async def fetch(self, url: str, max_bytes: int) -> bytes:
        if URL(url).origin() not in (URL(self._url).origin(), URL(f"https://{MEDIA_HOST}")):
            raise Refused(f"{PLATFORM} keeps the file on a host that is not known to be its own")
        with connection_faults(PLATFORM):
            async with self._request("GET", url, 180) as response:
                if response.status == 429:
                    raise RateLimited(PAUSE)
                return await file_from(PLATFORM, response, max_bytes)

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    def _request(self, method: str, url: str, seconds: float, **options: Any) -> Any:
        headers = {"Authorization": f"Bearer {self._token}"}
        self._session = self._session or session_for(self._url, headers=headers)
        timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=10)
        return self._session.request(method, url, timeout=timeout, allow_redirects=False, **options)

    def _fault(self, response: aiohttp.ClientResponse, body: bytes, names_media: bool) -> ChannelError:
        status = response.status
        if status == 429:
            asked = response.headers.get("Retry-After", "")
            return RateLimited(float(asked) if asked.isdecimal() else PAUSE)
        if status >= 500:
            return server_fault(PLATFORM, status)
        with suppress(msgspec.DecodeError):
            error = msgspec.json.decode(body, type=_Failure).error
            if error.code == POLL_REPLACED:
                return PollReplaced("another program is polling with this agent's key; stop it")
            # That code also stands for an unknown file, and for a text that is too long, which none is.
            if error.code == NO_TOKEN or (error.code == INVALID and not names_media):
                return Misconfigured(
                    f"{PLATFORM} does not accept the token in [channels.{self._channel}]; "
                    "copy the API key again from the info of the agent's chat"
                )
            said = (error.error_data.details or error.message).replace(self._token, "")
            return Refused(f"{PLATFORM} refused it ({error.code}): {said[:200]}")
        return Unreachable(
            english("{platform} is having trouble (HTTP {status})", platform=PLATFORM, status=status)
        )


def unreadable() -> ChannelError:
    return OutcomeUnknown(f"{PLATFORM} gave an answer that cannot be read")
