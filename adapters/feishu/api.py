"""Feishu's HTTP API, with every failure as a `ChannelError`.

On a free plan each call counts against a monthly quota, except those for tokens, the socket and contacts.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

import aiohttp
import msgspec

from adapters.channel import ChannelError, Misconfigured, OutcomeUnknown, RateLimited, Refused, Unreachable
from adapters.feishu.config import FeishuConfig
from adapters.network import connection_faults, file_from, retrying, server_fault
from i18n import english
from proxies.sessions import session_for

Json = dict[str, Any]

_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=15)
_FILE_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=15)
_RENEW_EARLY = 600  # seconds; Feishu gives a new token during the old one's last half hour
_TOO_FAST = (230020, 99991400)
_BAD_TOKEN = (99991661, 99991663, 99991664, 99991665)
_NOT_TAKEN = (1, 232096, 234019, 1000040343)
_UNSETTLED = (2200, 10101, 10500, 230049)  # inner errors, and "it is being sent"
_NO_BOT = (11205, 230006, 232025, 234007)
_QUOTA_SPENT, _NO_SCOPE = 99991403, 99991672
_GONE = (230011, 230019, 230031, 230110)  # recalled, or too old to change


class Denied(Refused):
    def __init__(self, platform: str, code: int, reason: str) -> None:
        super().__init__(english("{platform} refused: {reason}", platform=platform, reason=reason))
        self.is_gone = code in _GONE
        self.reason = reason


class Api:
    def __init__(self, config: FeishuConfig) -> None:
        self._config = config
        self.platform = "Lark" if "larksuite" in config.domain else "Feishu"
        self.app_id = config.app_id
        self.console = f"{config.domain}/app/{config.app_id}"
        self._token, self._token_ends = "", 0.0
        self._signing_in = asyncio.Lock()
        self._clock_error = 0.0

    @cached_property
    def http(self) -> aiohttp.ClientSession:
        return session_for(self._config.domain, timeout=_TIMEOUT)

    async def close(self) -> None:
        if http := self.__dict__.pop("http", None):
            await http.close()

    def now(self) -> int:
        """By Feishu's clock, in milliseconds, and up to a second early."""
        return int((time.time() - self._clock_error) * 1000)

    async def sign_in(self) -> None:
        login = {"app_id": self.app_id, "app_secret": self._config.app_secret}
        answer = await self._with_secret("/open-apis/auth/v3/tenant_access_token/internal", login)
        self._token = answer["tenant_access_token"]
        self._token_ends = time.time() + answer["expire"] - _RENEW_EARLY

    async def socket_url(self) -> str:
        login = {"AppID": self.app_id, "AppSecret": self._config.app_secret}
        return str((await self._with_secret("/callback/ws/endpoint", login))["URL"])

    async def call(self, method: str, path: str, body: Json | None = None, **query: str | int) -> Json:
        headers = await self._authorization() | {"Content-Type": "application/json; charset=utf-8"}
        data = None if body is None else msgspec.json.encode(body)
        return await self._request(method, f"/open-apis/{path}", headers=headers, params=query, data=data)

    async def read(self, path: str, **query: str | int) -> Json:
        return await retrying(lambda: self.call("GET", path, None, **query))

    async def pages(self, path: str, **query: str | int) -> AsyncIterator[list[Json]]:
        while True:
            page = await self.read(path, **query)
            yield page.get("items") or []
            if not page.get("has_more"):
                return
            query["page_token"] = page["page_token"]

    async def upload(self, path: str, fields: dict[str, str], name: str, content: bytes) -> Json:
        form = aiohttp.FormData(fields)
        form.add_field(name, content, filename=name)
        options = {"headers": await self._authorization(), "data": form, "timeout": _FILE_TIMEOUT}
        try:
            return await self._request("POST", f"/open-apis/{path}", **options)
        except OutcomeUnknown as error:  # an upload shows nothing
            raise Unreachable(str(error)) from None

    async def download(self, path: str, kind: str, max_bytes: int) -> bytes:
        url, headers = f"{self._config.domain}/open-apis/{path}", await self._authorization()
        with connection_faults(self.platform):
            request = self.http.get(url, params={"type": kind}, headers=headers, timeout=_FILE_TIMEOUT)
            async with request as response:
                if response.status != 200:
                    await self._answer(response)
                return await file_from(self.platform, response, max_bytes)

    def lacking(self, scopes: str) -> Misconfigured:
        return Misconfigured(
            english(
                "the app lacks the scope {scopes}; add it at {url} and publish a new version",
                scopes=scopes,
                url=f"{self.console}/auth",
            )
        )

    def without_bot(self) -> Misconfigured:
        return Misconfigured(
            english(
                "the app has no bot yet; add that feature at {url} and publish a version", url=self.console
            )
        )

    async def _authorization(self) -> dict[str, str]:
        async with self._signing_in:
            if time.time() >= self._token_ends:
                await self.sign_in()
        return {"Authorization": f"Bearer {self._token}"}

    async def _with_secret(self, path: str, login: Json) -> Json:
        try:
            return await self._request("POST", path, json=login)
        except OutcomeUnknown as error:
            raise Unreachable(str(error)) from None
        except Denied as refusal:
            raise Misconfigured(
                english(
                    '{platform} rejects `app_id` or `app_secret`: {reason}. A Lark app needs domain = "lark"',
                    platform=self.platform,
                    reason=refusal.reason,
                )
            ) from None

    async def _request(self, method: str, path: str, **options: Any) -> Json:
        url = self._config.domain + path
        with connection_faults(self.platform):
            async with self.http.request(method, url, allow_redirects=False, **options) as response:
                return await self._answer(response)

    async def _answer(self, response: aiohttp.ClientResponse) -> Json:
        try:
            body = msgspec.json.decode(await response.read(), type=Json)
        except msgspec.DecodeError:
            body = {}
        if body.get("code") != 0:
            raise self._fault(response, body.get("code"), " ".join(str(body.get("msg")).split()))
        if date := response.headers.get("Date"):
            self._clock_error = time.time() - parsedate_to_datetime(date).timestamp()
        return body.get("data") or body  # the oldest calls have no `data`

    def _fault(self, response: aiohttp.ClientResponse, code: int | None, message: str) -> ChannelError:
        platform, status = self.platform, response.status
        if code == _QUOTA_SPENT:
            return Misconfigured(
                english(
                    "this month's {platform} API calls are spent; they renew on the 1st", platform=platform
                )
            )
        if code in _TOO_FAST or status == 429:
            return RateLimited(float(response.headers.get("x-ogw-ratelimit-reset", 1)))
        if status >= 500:
            return server_fault(platform, status)
        if code in _NO_BOT:
            return self.without_bot()
        if code == _NO_SCOPE:
            return self.lacking(next(iter(re.findall(r"\[([\w:.]+)", message)), "?"))
        if code in _BAD_TOKEN:
            self._token_ends = 0
        reason = f"{message[:200].rstrip('.')} ({code})" if code else f"HTTP {status}"
        trouble = english("{platform} gave no usable answer: {reason}", platform=platform, reason=reason)
        if code in _UNSETTLED or (code is None and status == 200):
            return OutcomeUnknown(trouble)
        # Codes from 99991000 to 99991999 come from the gateway, and are about the app, not this request.
        if code is None or code in _NOT_TAKEN or code // 1000 == 99991:
            return Unreachable(trouble)
        return Denied(platform, code, reason)


def checked_id(text: str) -> str:
    """For a URL's path. A thread's id can come from the model."""
    if not re.fullmatch(r"[\w-]+", text, re.ASCII):
        raise Refused(f"{text[:50]!r} is not an id")
    return text
