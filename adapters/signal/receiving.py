"""One subscription. With `--receive-mode manual`, Signal's servers keep all messages while there is none."""

import asyncio
import logging
from contextlib import suppress
from functools import partial

from adapters.arrivals import Arrival, Arrivals
from adapters.channel import ChannelError, Host
from adapters.envelope import Envelope
from adapters.events import decoded
from adapters.signal.chats import target
from adapters.signal.events import Data, Notification, Received, Translator, chat_for
from adapters.signal.rpc import Connection, Json, Rpc, result_of, silence

log = logging.getLogger(__name__)
PING_SECONDS = 30.0
LEAVING_SECONDS = 2.0
WRONG_MODE = "signal-cli drops what arrives while Mynah is away; start it with --receive-mode manual"


class Subscription:
    def __init__(self, rpc: Rpc, translator: Translator, host: Host, arrivals: Arrivals) -> None:
        self._rpc, self._translator, self._host, self._arrivals = rpc, translator, host, arrivals
        self._number: int | None = None
        self._in_wrong_mode = False

    async def serve(self) -> None:
        """Receive until cancelled, or until messages cannot be stored."""
        async with self._rpc.connect() as connection:
            connection.ask("subscribeReceive")
            listening = asyncio.create_task(self._listen(connection))
            blocked = asyncio.create_task(self._arrivals.blocked.wait())
            try:
                await asyncio.wait([listening, blocked], return_when=asyncio.FIRST_COMPLETED)
                if listening.done():
                    listening.result()
            finally:
                blocked.cancel()
                if not listening.done():  # what is already in the socket comes before the answer
                    connection.ask("unsubscribeReceive", subscription=self._number)
                    with suppress(ChannelError, TimeoutError):
                        await asyncio.wait_for(listening, LEAVING_SECONDS)

    async def _listen(self, connection: Connection) -> None:
        is_pinged = False
        while True:
            try:
                async with asyncio.timeout(PING_SECONDS):
                    frame = await connection.read()
            except TimeoutError:
                if is_pinged:
                    raise silence() from None
                is_pinged = True
                connection.ask("version")
                continue
            is_pinged = False
            if frame.get("method") == "receive":
                self._on_notification(frame.get("params") or {})
            elif frame.get("id") == "unsubscribeReceive":
                return
            elif frame.get("id") == "subscribeReceive":
                self._number = result_of(frame)
            if self._in_wrong_mode:
                self._host.troubled(WRONG_MODE)
            else:
                self._arrivals.receiving()

    def _on_notification(self, parameters: Json) -> None:
        # A copy outside any subscription is sent only by a daemon that receives unasked.
        self._in_wrong_mode |= "envelope" in parameters
        for notification in decoded(Notification, [parameters.get("result", parameters)]):
            received = notification.envelope
            if notification.account not in (None, self._translator.account) and "result" not in parameters:
                continue  # it is for another of the daemon's accounts
            self._translator.account = notification.account or self._translator.account
            if fault := notification.exception:
                log.warning("signal-cli could not read a message: %s", fault.get("type"))
            data = received.edit_message.data_message if received.edit_message else received.data_message
            if data and received.source_uuid:
                self._on_message(received.source_uuid, received, data)

    def _on_message(self, user: str, received: Received, data: Data) -> None:
        chat = chat_for(user, data)
        if data.remote_delete:
            for identity in self._translator.deleted(chat, user, data.remote_delete.timestamp):
                self._arrivals.add(partial(self._host.deleted, identity))
        elif envelope := self._translator.envelope(user, received, data):
            self._arrivals.add(Arrival(envelope, then=partial(self._mark_read, envelope, received.timestamp)))
        elif data.group_info and data.group_info.type == "UPDATE":
            self._arrivals.in_background(partial(self._on_group_change, chat, user))

    async def _mark_read(self, envelope: Envelope, timestamp: int) -> None:
        """signal-cli reports delivery before Mynah has the message. This tells its sender that it is safe."""
        user = envelope.sender.id
        if (envelope.direct or envelope.mentioned) and await self._host.admits(user):
            await self._rpc.call("sendReceipt", recipient=user, targetTimestamp=[timestamp], type="read")

    async def _on_group_change(self, chat: str, by: str) -> None:
        """Somebody who lacks the bot's profile can only invite it. A member's invitation is accepted."""
        for group in await self._rpc.call("listGroups", **target(chat)):
            pending = [one.get("number") for one in group.get("pendingMembers", ())]
            joins = self._translator.account in pending and await self._host.admits(by)
            if joins:
                await self._rpc.call("updateGroup", **target(chat))
            if joins or group.get("isMember"):
                await self._host.added(chat, group.get("name") or "")
