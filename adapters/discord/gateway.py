"""The gateway connection. The library identifies, keeps the heartbeat and resumes; events come out raw."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

import aiohttp
import discord
import msgspec
import yarl

from adapters.channel import Host, Misconfigured, Unreachable
from adapters.discord.api import PORTAL, Api, Http

log = logging.getLogger(__name__)

NO_MESSAGE_CONTENT = (
    "The Message Content intent is off, so only direct messages and mentions can be read. "
    f"To let Mynah follow a room's talk, turn it on under Bot at {PORTAL}, and restart."
)
_HEARTBEAT_ACK = 11
_SPARE_LOGINS = 20  # Discord resets the token of a bot that uses up its day's logins

# Mynah has no use for voice.
discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


class _Frame(msgspec.Struct):
    op: int
    t: str | None = None
    d: Any = None


class _Client(discord.Client):
    def __init__(self, http: Http, on_frame: Callable[[_Frame], None], *, message_content: bool) -> None:
        intents = discord.Intents(guilds=True, messages=True, message_content=message_content)
        super().__init__(intents=intents, enable_debug_events=True, max_messages=None)
        self.http = http
        self._on_frame = on_frame
        # Its parsers would cache every server, and hand events to tasks that run in any order.
        self._connection.parsers.clear()

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        if event == "socket_raw_receive":
            self._on_frame(msgspec.json.decode(args[0], type=_Frame))

    async def close(self) -> None:
        """Leave the HTTP client open, for replies that are still to be sent."""
        if self.ws:
            await self.ws.close(code=1000)


class Gateway:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._message_content = True

    async def listen(self, host: Host, on_event: Callable[[str, Any], None]) -> None:
        """Pass events on until the connection is lost for good."""
        signed_in = False

        def on_frame(frame: _Frame) -> None:
            nonlocal signed_in
            signed_in = signed_in or frame.t == "READY"
            if signed_in and (frame.op == _HEARTBEAT_ACK or frame.t in ("READY", "RESUMED")):
                host.receiving()
            if frame.t:
                on_event(frame.t, frame.d)

        while True:
            http = await self._prepare_login(host)
            try:
                async with _Client(http, on_frame, message_content=self._message_content) as client:
                    await client.connect(reconnect=False)
            except discord.ConnectionClosed as closed:
                if closed.code == 4014 and self._message_content:
                    log.warning(NO_MESSAGE_CONTENT)
                    self._message_content = False
                    continue
                if closed.code == 4004:
                    raise Misconfigured(self._api.bad_token) from None
                raise Unreachable(f"Discord closed the gateway with code {closed.code}") from None
            except (OSError, aiohttp.ClientError, discord.DiscordException) as error:
                raise Unreachable(f"Discord's gateway cannot be reached ({type(error).__name__})") from None
            raise Unreachable("Discord closed the gateway")

    async def _prepare_login(self, host: Host) -> Http:
        gateway = await self._api.call_retrying("GET", "/gateway/bot")
        logins = gateway["session_start_limit"]
        if logins["remaining"] < _SPARE_LOGINS:
            wait = logins["reset_after"] / 1000
            host.troubled(
                f"the day's Discord logins are nearly used up; waiting {wait / 3600:.1f} hours for more"
            )
            await asyncio.sleep(wait)
        http = await self._api.http()
        http.gateway_url = yarl.URL(gateway["url"])
        return http
