"""The channel that sends notifications. Its chats are the subscriptions, and it receives nothing."""

import asyncio
import time
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING

import msgspec

from adapters.channel import Outgoing, Preview
from adapters.envelope import Address
from adapters.local import LocalChannel
from adapters.markdown import parse
from adapters.page import Page
from agent.web.config import WebConfig
from bot.app import App
from bot.features.push import service
from bot.web import intake
from bot.web.config import DashboardConfig
from memory import outbox

if TYPE_CHECKING:
    from bot.features.push.protocol import PushClient

SHOWN_CHARS = 400  # about what a phone shows, and within every service's limit in any script
PARSED_CHARS = 4000
SEEN_WITHIN = 3  # seconds for an open app to say that its user has seen the post


class PushChannel(LocalChannel):
    def __init__(self, app: App) -> None:
        super().__init__(service.CHANNEL, app.home / "channels" / service.CHANNEL)
        self._app = app

    @cached_property
    def client(self) -> "PushClient":
        from bot.features.push.protocol import PushClient

        url = self._app.settings("dashboard", DashboardConfig).url
        contact = url if url.startswith("https:") else "mailto:mynah@localhost"
        return PushClient(self._app.vault, contact, self._app.settings("web", WebConfig).allow_hosts)

    def paginate(self, markdown: str) -> list[Page]:
        """The whole message is in the app."""
        text = parse(markdown[:PARSED_CHARS]).text.strip()
        return [Page(text if len(text) <= SHOWN_CHARS else f"{text[: SHOWN_CHARS - 1]}…")] if text else []

    async def preview(self, address: Address, preview: Preview) -> None:
        pass

    async def send(self, address: Address, message: Outgoing) -> str:
        """Repeating it is harmless, as the device shows one notification for each tag."""
        app = self._app
        client = await asyncio.to_thread(lambda: self.client)
        from bot.features.push.protocol import Gone

        if await self._is_still_news(address, message) and (
            subscription := await app.store.read(service.at, app.access, address)
        ):
            tag = sha256(message.key.encode()).hexdigest()[:32]
            try:
                await client.send(
                    subscription, msgspec.json.encode({"tag": tag, "text": message.page.text}), tag
                )
            except Gone:
                await app.store.write(service.end, app.access, subscription)
        return message.key

    async def _is_still_news(self, address: Address, message: Outgoing) -> bool:
        """An open connection proves nothing: a phone that is locked keeps one for minutes."""
        queued = await self._app.store.read(outbox.with_key, str(address), message.key)
        chat = queued and Address(intake.WEB, str(queued.scope))
        if queued and chat and intake.channel_of(self._app, chat).is_watched(chat):
            await asyncio.sleep(min(queued.created + SEEN_WITHIN - time.time(), SEEN_WITHIN))
            queued = await self._app.store.read(outbox.with_key, str(address), message.key)
        return queued is not None
