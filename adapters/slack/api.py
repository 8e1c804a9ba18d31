"""Slack's Web API, with every failure as a `ChannelError`."""

import logging
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from adapters.channel import (
    ChannelError,
    Misconfigured,
    OutcomeUnknown,
    RateLimited,
    Refused,
    Unreachable,
)
from adapters.network import connection_faults, file_from, retrying, server_fault
from adapters.slack.config import SlackConfig
from proxies.sessions import session_for

Json = dict[str, Any]

# At the debug level the libraries log whole requests, with people's text.
library_log = logging.getLogger("slack_sdk")
library_log.setLevel(logging.WARNING)

_BAD_TOKEN = ("invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired")
_ADVICE = {
    "not_in_channel": "Mynah is not in that channel; type /invite @Mynah there",
    "channel_not_found": "Slack knows no such chat, or Mynah has not been invited to it",
}
_FILE_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=15)


class Denied(Refused):
    def __init__(self, code: str) -> None:
        super().__init__(_ADVICE.get(code, f"Slack refused: {code}"))
        self.code = code
        self.unknown_chat = code == "channel_not_found"


class Api:
    def __init__(self, config: SlackConfig) -> None:
        self._config = config
        timeout = aiohttp.ClientTimeout(total=30, sock_connect=15)
        self.http = session_for(config.api_url, timeout=timeout)
        # The default retry handler would post a message again after a dropped connection.
        self.client = AsyncWebClient(
            config.bot_token, f"{config.api_url}/", session=self.http, retry_handlers=[], logger=library_log
        )
        self.client.proxy = None  # the session has it; the library's own choice ignores NO_PROXY

    async def write(self, method: str, **arguments: Any) -> Json:
        return _body(await self.request(method, json=_given(arguments)))

    async def read(self, method: str, **arguments: Any) -> Json:
        """Most methods that read take a form, not JSON."""
        return _body(await self.request(method, data=_given(arguments)))

    async def read_retrying(self, method: str, **arguments: Any) -> Json:
        return await retrying(lambda: self.read(method, **arguments))

    async def pages(self, method: str, **arguments: Any) -> AsyncIterator[Json]:
        cursor = None
        while True:
            page = await self.read_retrying(method, limit=200, cursor=cursor, **arguments)
            yield page
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return

    async def socket_url(self) -> str:
        headers = {"Authorization": f"Bearer {self._config.app_token}"}
        try:
            return str(_body(await self.request("apps.connections.open", headers=headers))["url"])
        except Misconfigured:
            raise Misconfigured(
                "Slack rejects `app_token`; make one with the scope connections:write under Basic Information"
            ) from None

    async def request(self, method: str, **options: Any) -> AsyncSlackResponse:
        try:
            with connection_faults("Slack"):
                return await self.client.api_call(method, **options)
        except SlackApiError as error:
            raise _fault(error.response) from None

    async def upload(self, url: str, data: bytes) -> None:
        with connection_faults("Slack"):
            async with self.http.post(url, data=data, timeout=_FILE_TIMEOUT) as response:
                if response.status != 200:
                    raise Unreachable(f"Slack did not take the file (HTTP {response.status})")

    async def download(self, url: str, max_bytes: int) -> bytes:
        ours, theirs = URL(self._config.api_url), URL(url)
        if theirs.scheme != ours.scheme or not f".{theirs.host}".endswith(f".{ours.host}"):
            raise Refused("the file is stored outside Slack")  # and must not be sent our token
        headers = {"Authorization": f"Bearer {self._config.bot_token}"}
        with connection_faults("Slack"):
            async with self.http.get(url, headers=headers, timeout=_FILE_TIMEOUT) as response:
                return await file_from("Slack", response, max_bytes)


def _given(arguments: Json) -> Json:
    return {name: value for name, value in arguments.items() if value is not None}


def _body(response: AsyncSlackResponse) -> Json:
    if not isinstance(response.data, dict):
        raise OutcomeUnknown("Slack's answer cannot be read")
    return response.data


def _fault(response: object) -> ChannelError:
    if not isinstance(response, AsyncSlackResponse):
        return OutcomeUnknown("Slack's answer cannot be read")
    body = response.data if isinstance(response.data, dict) else {}
    code = body.get("error", "")
    if response.status_code == 429 or code in ("ratelimited", "rate_limited"):
        return RateLimited(float(response.headers.get("Retry-After", 5)))
    if response.status_code >= 500:
        return server_fault("Slack", response.status_code)
    if code in (*_BAD_TOKEN, "not_allowed_token_type"):
        return Misconfigured(f"Slack rejects `bot_token` ({code}); copy it from OAuth & Permissions")
    if code == "missing_scope":
        return missing_scopes(body.get("needed", "that this needs"))
    if code in ("internal_error", "fatal_error", "request_timeout"):
        return OutcomeUnknown(f"Slack is having trouble ({code})")
    if code in ("", "service_unavailable", "org_login_required", "team_added_to_org"):
        return Unreachable(f"Slack's API gave no usable answer (HTTP {response.status_code})")
    return Denied(code)


def missing_scopes(names: str) -> Misconfigured:
    return Misconfigured(
        f"the Slack app lacks the scope {names}; add it under OAuth & Permissions and reinstall"
    )
