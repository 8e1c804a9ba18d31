"""One long connection. An event is acknowledged once it is stored."""

import asyncio
import logging
from contextlib import suppress

import aiohttp
import msgspec
from msgspec.structs import replace
from yarl import URL

from adapters.channel import Host, Unreachable
from adapters.events import decoded
from adapters.feishu import frames, messages
from adapters.feishu.api import Api, Json
from adapters.feishu.events import Press, Translator
from adapters.feishu.frames import Frame
from adapters.feishu.history import History
from adapters.network import connection_faults
from i18n import english

log = logging.getLogger(__name__)

PING_SECONDS = 25.0  # pings cost no quota
SILENT_SECONDS = 60.0  # a socket can die without closing


class Header(msgspec.Struct):
    event_id: str
    event_type: str
    create_time: int = 0


class Event(msgspec.Struct):
    header: Header
    event: Json


class Connection:
    _socket: aiohttp.ClientWebSocketResponse

    def __init__(self, api: Api, translator: Translator, host: Host) -> None:
        self._api, self._translator, self._host = api, translator, host
        self._history = History(api, translator, host)
        self._arrived: asyncio.Queue[tuple[Frame, Event]] = asyncio.Queue()
        self._parts: dict[str, dict[int, bytes]] = {}
        self._tasks = asyncio.TaskGroup()

    async def serve(self) -> None:
        url = URL(await self._api.socket_url())
        await self._history.load()
        with connection_faults(self._api.platform):
            timeout = aiohttp.ClientWSTimeout(ws_receive=SILENT_SECONDS, ws_close=2)
            self._socket = await self._api.http.ws_connect(url, timeout=timeout)
        try:
            async with self._socket, self._tasks:
                self._tasks.create_task(self._ping(int(url.query["service_id"])))
                self._tasks.create_task(self._history.catch_up())
                self._tasks.create_task(self._handle_in_order())
                await self._listen()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _ping(self, service: int) -> None:
        while True:
            await self._send(Frame(service=service, headers={"type": "ping"}))
            await asyncio.sleep(PING_SECONDS)

    async def _send(self, frame: Frame) -> None:
        with suppress(aiohttp.ClientError, OSError):  # `_listen` notices
            await self._socket.send_bytes(frames.encode(frame))

    async def _listen(self) -> None:
        with suppress(aiohttp.ClientError, OSError):
            async for arrival in self._socket:
                if arrival.type is not aiohttp.WSMsgType.BINARY:
                    continue
                self._host.receiving()
                try:
                    self._take(frames.decode(arrival.data))
                except ValueError as error:
                    log.warning("Skipped a malformed frame from %s: %s", self._api.platform, error)
        raise Unreachable(english("the connection to {platform} was lost", platform=self._api.platform))

    def _take(self, frame: Frame) -> None:
        if frame.method != frames.DATA or frame.headers.get("type") != "event":
            return
        # A large event comes in parts, in any order.
        whole = frame.headers.get("message_id", "")
        parts = self._parts.setdefault(whole, {})
        parts[int(frame.headers.get("seq", 0))] = frame.payload
        if len(parts) < int(frame.headers.get("sum", 1)):
            return
        del self._parts[whole]
        payload = b"".join(parts[number] for number in sorted(parts))
        event = msgspec.json.decode(payload, type=Event, strict=False)  # times come as strings
        if event.header.event_type == "card.action.trigger":  # it has three seconds, and is not repeated
            self._tasks.create_task(self._handle(frame, event))
        else:
            self._arrived.put_nowait((frame, event))

    async def _handle_in_order(self) -> None:
        while True:
            await self._handle(*await self._arrived.get())

    async def _handle(self, frame: Frame, event: Event) -> None:
        """An error ends the connection, and the next one catches up from before this event."""
        began, data = asyncio.get_running_loop().time(), event.event
        match event.header.event_type, data:
            case "im.message.receive_v1", {"message": {"chat_type": kind}, "sender": {"sender_id": {}}}:
                for message in messages.from_event(data):
                    await self._history.receive(
                        message.sender.id if kind == "p2p" else message.chat_id, message
                    )
            case "im.message.recalled_v1", {"message_id": str(message_id)}:
                await self._host.deleted(message_id)
            case "im.chat.member.bot.added_v1", {"chat_id": str(room)}:
                await self._history.joined(room, event.header.create_time)
                await self._host.added(room, data.get("name") or "")
            case "card.action.trigger", _:
                for press in decoded(Press, [data]):
                    if envelope := await self._translator.press(event.header.event_id, press):
                        await self._host.accept([envelope])
        took = {"biz_rt": str(round((asyncio.get_running_loop().time() - began) * 1000))}
        await self._send(replace(frame, headers=frame.headers | took, payload=b'{"code":200}'))
