"""The Feishu channel: replies are cards, previews are updates, and a uuid makes each send safe to repeat."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec

from adapters.channel import (
    Channel,
    ChannelError,
    Host,
    Limits,
    Misconfigured,
    Outgoing,
    Pace,
    Preview,
    Refused,
    Unreachable,
)
from adapters.envelope import Address, Attachment
from adapters.feishu import cards, past, uploads
from adapters.feishu.api import Api, Denied, Json, checked_id
from adapters.feishu.config import SCOPES, FeishuConfig
from adapters.feishu.connection import Connection
from adapters.feishu.directory import Directory
from adapters.feishu.events import Bot, Translator, is_direct
from adapters.markdown import paginate
from adapters.page import Page
from adapters.past import Past

UUID_SECONDS = 3300  # Feishu remembers one for an hour
# A chat takes five messages in any second, and the app a thousand a minute.
_LIMITS = Limits(writes=Pace(2, 3), overall=Pace(15, 15), preview_interval=2, previews_stay=True)
_GRANTED = 1


class FeishuChannel(Channel):
    config: FeishuConfig
    sends_voice = True

    def __init__(self, name: str, config: FeishuConfig, folder: Path) -> None:
        super().__init__(name, config, folder)
        self.has_previews = config.previews
        self._api = Api(config)
        self._directory = Directory(self._api)
        self._translator: Translator | None = None
        self._faults: dict[Address, ChannelError] = {}

    async def close(self) -> None:
        await self._api.close()

    async def run(self, host: Host) -> None:
        await Connection(self._api, await self._identified(), host).serve()

    async def _identified(self) -> Translator:
        self._translator = self._translator or Translator(
            self.name, self._api, self._directory, await self._bot()
        )
        return self._translator

    async def _bot(self) -> Bot:
        with suppress(Denied):
            if (bot := msgspec.convert((await self._api.read("bot/v3/info")).get("bot", {}), Bot)).open_id:
                return bot
        raise self._api.without_bot()

    async def check(self) -> list[str]:
        api, bot = self._api, await self._bot()
        await api.socket_url()
        listed = (await api.read("application/v6/scopes")).get("scopes") or []
        granted = {
            each["scope_name"]
            for each in listed
            if each.get("grant_status") == _GRANTED and each.get("scope_type") != "user"
        }
        links = self.config.domain.replace("//open.", "//applink.")
        lines = [
            f"Connected to {api.platform} as {bot.app_name}.",
            f"If you have not yet: while Mynah runs, open {api.console}/event and choose the persistent "
            "connection for both events and callbacks. Add the events im.message.receive_v1, "
            "im.message.recalled_v1 and im.chat.member.bot.added_v1, and the callback card.action.trigger. "
            "Then publish a version.",
            f"Start a chat: {links}/client/bot/open?appId={api.app_id}",
        ]
        # Other scopes may stand in for these, so it is no failure.
        if lacking := [scope for scope in SCOPES if scope not in granted]:
            lines.append(f"Some things may not work: {api.lacking(', '.join(lacking))}.")
        return lines

    def limits(self, address: Address) -> Limits:
        return _LIMITS

    def paginate(self, markdown: str) -> list[Page]:
        return paginate(markdown, cards.fits)

    async def send(self, address: Address, message: Outgoing) -> str:
        if message.file:
            kind, content = await uploads.upload(self._api, message.file, voice=message.voice)
            return await self._post(address, message.key, kind, content)
        card = cards.card(address, message.page, message.buttons)
        try:
            return await self._show(address, message.key, card, message.replaces)
        except (Unreachable, Misconfigured) as fault:  # no other card would fare better
            self._faults[address] = fault
            raise

    async def preview(self, address: Address, preview: Preview) -> str | None:
        card = cards.card(address, preview.page)
        return await self._show(address, preview.key, card, preview.replaces)

    async def edit(self, address: Address, message_id: str, message: Outgoing) -> None:
        await self._update(message_id, cards.card(address, message.page, message.buttons))

    async def probe(self, address: Address) -> None:
        """An empty send would count against the quota. So the last fault is told once, which keeps the
        chat's messages in order, and then the next real send, which is safe to repeat, finds out.
        """
        if fault := self._faults.pop(address, None):
            raise fault
        await self._api.sign_in()

    async def find(self, address: Address, message: Outgoing, since: float) -> bool | None:
        return False if message.replaces or time.time() - since < UUID_SECONDS else None

    async def find_preview(self, address: Address, preview: Preview, since: float) -> str | None:
        if time.time() - since >= UUID_SECONDS:
            raise Refused(f"{self._api.platform} has forgotten the preview's uuid")
        return await self.preview(address, preview)

    async def delete(self, address: Address, message_id: str) -> None:
        try:
            await self._api.call("DELETE", f"im/v1/messages/{checked_id(message_id)}")
        except Denied as refusal:
            if not refusal.is_gone:
                raise

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        message_id, kind, key = map(checked_id, attachment.handle.split("/", 2))
        return await self._api.download(f"im/v1/messages/{message_id}/resources/{key}", kind, max_bytes)

    async def past(self, address: Address, before: float, limit: int) -> Past:
        return await past.read(self._api, await self._identified(), address, before, limit)

    async def is_member(self, chat: str, user_id: str) -> bool:
        with suppress(Denied):
            return user_id in await self._directory.members(chat)
        return False

    async def _show(self, address: Address, key: str, card: Json, replaces: str | None) -> str:
        if replaces:
            try:
                await self._update(replaces, card)
                return replaces
            except Denied as refusal:
                if not refusal.is_gone:
                    raise
            key = f"{key}-{replaces[-20:]}"  # the old uuid may lead to the message that is gone
        return await self._post(address, key, "interactive", card)

    async def _update(self, message_id: str, card: Json) -> None:
        content = msgspec.json.encode(card).decode()
        await self._api.call("PATCH", f"im/v1/messages/{checked_id(message_id)}", {"content": content})

    async def _post(self, address: Address, key: str, kind: str, content: Json) -> str:
        body = {"msg_type": kind, "content": msgspec.json.encode(content).decode(), "uuid": key}
        if address.thread:
            try:
                path = f"im/v1/messages/{checked_id(address.thread)}/reply"
                return str(
                    (await self._api.call("POST", path, body | {"reply_in_thread": True}))["message_id"]
                )
            except Denied as refusal:  # once its first message is recalled, the same people read the chat
                if not refusal.is_gone:
                    raise
        id_type = "open_id" if is_direct(address.chat) else "chat_id"
        body["receive_id"] = address.chat
        return str(
            (await self._api.call("POST", "im/v1/messages", body, receive_id_type=id_type))["message_id"]
        )
