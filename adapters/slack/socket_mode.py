"""One Socket Mode connection, with Bolt routing what arrives. An event is acknowledged once it is stored.

The SDK's own socket client is not used: it reconnects silently, which would skip the catch-up, and it
handles events out of order.
"""

import asyncio
import re
from contextlib import suppress

import aiohttp
import msgspec
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult

from adapters.channel import ChannelError, Host, Misconfigured, Unreachable
from adapters.envelope import Address
from adapters.events import decoded, typed_command
from adapters.network import connection_faults
from adapters.slack.api import Api, Denied, Json, library_log
from adapters.slack.events import Message, Translator, is_direct
from adapters.slack.history import History

PING_SECONDS = 20.0  # of quiet before a ping; a pong may take half as long


class Connection:
    def __init__(self, api: Api, translator: Translator, host: Host, cursors: dict[str, str]) -> None:
        self._api, self._translator, self._host = api, translator, host
        self._channel = translator.channel
        self._history = History(api, translator, host, cursors)
        self._arrived: asyncio.Queue[Json | None] = asyncio.Queue()
        self._fault: ChannelError | None = None
        self._is_renewal = False

        async def authorize() -> AuthorizeResult:
            team = translator.workspace.team_id
            return AuthorizeResult(enterprise_id=None, team_id=team, bot_token=api.client.token)

        self._app = AsyncApp(
            authorize=authorize,
            logger=library_log,
            process_before_response=True,
            request_verification_enabled=False,
            ignoring_self_events_enabled=False,
        )
        self._app.event(re.compile("^(message|app_mention)$"))(self._on_message)
        self._app.command(re.compile(""))(self._on_command)
        self._app.action(re.compile("^mynah-"))(self._on_press)
        self._app.error(self._on_error)

    async def serve(self) -> None:
        """Receive until Slack asks for a new connection, as it does every few hours."""
        url = await self._api.socket_url()
        with connection_faults("Slack"):
            socket = await self._api.http.ws_connect(
                url, autoping=False, heartbeat=PING_SECONDS, timeout=aiohttp.ClientWSTimeout(ws_close=2)
            )
        try:
            async with socket, asyncio.TaskGroup() as tasks:
                tasks.create_task(self._listen(socket))
                await self._history.survey()
                catching_up = tasks.create_task(self._history.catch_up())
                while request := await self._arrived.get():
                    await self._dispatch(request)
                    with suppress(aiohttp.ClientError, OSError):  # Slack will send it again
                        await socket.send_json({"envelope_id": request["envelope_id"]})
                catching_up.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        if not self._is_renewal:
            raise Unreachable("the connection to Slack was lost")

    async def _listen(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        with suppress(aiohttp.ClientError, OSError):
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.ERROR:
                    break
                self._host.receiving()
                if frame.type is aiohttp.WSMsgType.PING:
                    await socket.pong(frame.data)
                elif frame.type is aiohttp.WSMsgType.TEXT:
                    request = frame.json()
                    if "envelope_id" in request:
                        self._arrived.put_nowait(request)
                    elif request.get("reason") == "link_disabled":
                        raise Misconfigured("Socket Mode is off; turn it on in the Slack app's settings")
                    elif request.get("type") == "disconnect":
                        self._is_renewal = True
                        break
        self._arrived.put_nowait(None)

    async def _dispatch(self, request: Json) -> None:
        await self._app.async_dispatch(AsyncBoltRequest(body=request["payload"], mode="socket_mode"))
        if self._fault:  # unacknowledged, and the next connection catches up from before it
            raise self._fault

    async def _on_error(self, error: Exception) -> None:
        if isinstance(error, ChannelError):
            self._fault = error
        else:
            library_log.error("A Slack event could not be stored", exc_info=error)
            self._fault = Unreachable("an event could not be stored")

    async def _on_message(self, event: Json) -> None:
        chat = event["channel"]
        await self._history.catch_up_in(chat)
        if event.get("subtype") == "message_deleted":
            await self._host.deleted(f"{chat}:{event['deleted_ts']}")
        elif event.get("subtype") == "message_changed":
            await self._on_change(chat, event)
        elif event["type"] == "message" or "edited" not in event:
            await self._history.store(chat, decoded(Message, [event]))

    async def _on_change(self, chat: str, event: Json) -> None:
        for message in decoded(Message, [event["message"]]):
            if message.subtype == "tombstone":  # a deleted message that has replies
                await self._host.deleted(f"{chat}:{message.ts}")
            # Link previews and reply counts also arrive as changes.
            elif message.text != event.get("previous_message", {}).get("text", message.text) and (
                envelope := await self._translator.message(chat, message, self._host.menu, [message.thread])
            ):
                identity = f"{envelope.id}:{event['ts']}"
                await self._host.accept([msgspec.structs.replace(envelope, id=identity, edited=True)])

    async def _on_command(self, ack: AsyncAck, command: Json) -> None:
        chat, user = command["channel_id"], command["user_id"]
        if is_direct(chat):  # it may be the person's chat with somebody else
            with suppress(Denied):
                chat = (await self._api.read_retrying("conversations.open", users=user))["channel"]["id"]
        text = command.get("text", "").strip()
        text = typed_command(f"!{text.lstrip('/!')}", self._host.menu) or text or "/help"
        await self._accept(command["trigger_id"], Address(self._channel, chat), user, text)
        await ack()

    async def _on_press(self, ack: AsyncAck, body: Json, action: Json) -> None:
        chat = body["channel"]["id"]
        thread = "".join(each.thread for each in decoded(Message, [body["message"]]))
        address = Address(self._channel, chat, thread)
        identity = f"{chat}:{action['action_ts']}"
        await self._accept(identity, address, body["user"]["id"], action["value"], body["message"]["ts"])
        await ack()

    async def _accept(self, identity: str, address: Address, user: str, text: str, pressed: str = "") -> None:
        await self._history.catch_up_in(address.chat)
        await self._host.accept([await self._translator.action(identity, address, user, text, pressed)])
