"""One long connection: JSON frames over a WebSocket, with every failure as a `ChannelError`."""

import asyncio
import json
import logging
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from weakref import WeakValueDictionary

import aiohttp

from adapters.channel import ChannelError, Misconfigured, OutcomeUnknown, RateLimited, Refused, Unreachable
from adapters.network import connection_faults
from adapters.wecom.config import WeComConfig
from i18n import english

log = logging.getLogger(__name__)
Json = dict[str, Any]

PING_SECONDS, ANSWER_SECONDS = 15.0, 15.0
RATE_LIMIT_PAUSE = 5.0  # WeCom names none
UNKNOWN_CHAT = 93006
_BUSY, _BAD_SECRET, _NOT_SUBSCRIBED = -1, 853000, 846609
_RATE_LIMITS = (45009, 45033, 846607)
_EVICTED = "another program has connected as this bot; stop it, or give Mynah a bot of its own"


class Denied(Refused):
    def __init__(self, code: int, text: str) -> None:
        reason = f"{text.partition(', hint')[0]} ({code})"  # the hint has this machine's address
        super().__init__(english("{platform} refused: {reason}", platform="WeCom", reason=reason))
        self.code = code


class Connection:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, on_callback: Callable[[Json], None]) -> None:
        self._socket, self._on_callback = socket, on_callback
        self._answers: dict[str, asyncio.Future[Json]] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.ended: asyncio.Future[ChannelError] = asyncio.get_running_loop().create_future()

    async def request(self, command: str, body: Json | None = None, request_id: str = "") -> Json:
        """A reply has its callback's id. So has its answer, which is why replies take turns."""
        request_id = request_id or secrets.token_hex(12)
        frame = {"cmd": command, "headers": {"req_id": request_id}} | ({"body": body} if body else {})
        async with self._locks.setdefault(request_id, asyncio.Lock()):
            if earlier := self._answers.get(request_id):  # its caller was cancelled
                await self._wait_for(earlier)
            if self.ended.done():
                raise not_connected()
            answer = self._answers[request_id] = asyncio.get_running_loop().create_future()
            with suppress(aiohttp.ClientError, OSError):  # `listen` notices
                await asyncio.wait_for(self._socket.send_json(frame), ANSWER_SECONDS)
            await self._wait_for(answer)
        if not answer.done():
            raise OutcomeUnknown(str(self.ended.result()))
        return self._body(answer.result())

    async def keep_alive(self, on_pong: Callable[[], None]) -> None:
        """Raises why the connection ended."""
        while not self.ended.done():
            on_pong()
            await asyncio.wait([self.ended], timeout=PING_SECONDS)
            with suppress(ChannelError):
                await self.request("ping")
        raise self.ended.result()

    async def listen(self) -> None:
        try:
            async for message in self._socket:
                if message.type is aiohttp.WSMsgType.TEXT:
                    self._on_frame(message.data)
        finally:
            self._end(Unreachable(english("the connection to {platform} was lost", platform="WeCom")))

    def _on_frame(self, text: str) -> None:
        try:
            frame = json.loads(text, strict=False)
            request_id, event = frame["headers"]["req_id"], (frame.get("body") or {}).get("event") or {}
            is_eviction = event.get("eventtype") == "disconnected_event"
        except (ValueError, LookupError, TypeError, AttributeError):
            log.warning("Skipped a malformed frame from WeCom")
            return
        if is_eviction:
            self._end(Misconfigured(_EVICTED))
        elif frame.get("cmd") in ("aibot_msg_callback", "aibot_event_callback"):
            self._on_callback(frame)
        elif answer := self._answers.pop(request_id, None):
            answer.set_result(frame)

    async def _wait_for(self, answer: asyncio.Future[Json]) -> None:
        either: list[asyncio.Future[Any]] = [answer, self.ended]
        await asyncio.wait(either, timeout=ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            name = "TimeoutError"
            self._end(Unreachable(english("{platform} did not answer ({name})", platform="WeCom", name=name)))

    def _body(self, answer: Json) -> Json:
        code = answer.get("errcode", 0)
        if not code:
            return answer.get("body") or {}
        if code in _RATE_LIMITS:
            raise RateLimited(RATE_LIMIT_PAUSE)
        if code == _BAD_SECRET:
            raise Misconfigured("WeCom knows no bot with that bot_id and secret; copy both from its page")
        if code == _NOT_SUBSCRIBED:  # the socket is open, but nothing will arrive on it
            self._end(not_connected())
            raise not_connected()
        denial = Denied(code, str(answer.get("errmsg")))
        raise OutcomeUnknown(str(denial)) if code == _BUSY else denial

    def _end(self, reason: ChannelError) -> None:
        if not self.ended.done():
            self.ended.set_result(reason)


def not_connected() -> ChannelError:
    return Unreachable(english("{name} is not connected", name="WeCom"))


@asynccontextmanager
async def subscribed(
    http: aiohttp.ClientSession, config: WeComConfig, on_callback: Callable[[Json], None]
) -> AsyncIterator[Connection]:
    """A bot has one connection, so this ends any other."""
    with connection_faults("WeCom"):
        async with asyncio.timeout(ANSWER_SECONDS):
            socket = await http.ws_connect(config.api_url, timeout=aiohttp.ClientWSTimeout(ws_close=1))
    connection = Connection(socket, on_callback)
    listening = asyncio.create_task(connection.listen())
    try:
        await connection.request("aibot_subscribe", {"bot_id": config.bot_id, "secret": config.secret})
        yield connection
    finally:
        listening.cancel()
        await asyncio.wait([listening])
        await socket.close()
