"""The WeCom channel: replies as streams on the message that they answer, and all else as pushed messages."""

import logging
import re
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from adapters.arrivals import Arrival, Arrivals
from adapters.channel import (
    Channel,
    Host,
    Limits,
    MustWriteFirst,
    Outgoing,
    Pace,
    Preview,
    Refused,
    Unreachable,
)
from adapters.envelope import Address, Attachment
from adapters.events import decoded
from adapters.markdown import paginate, to_markdown
from adapters.page import Page
from adapters.recent import Recent
from adapters.wecom import media
from adapters.wecom.cards import cards_for, showing_press
from adapters.wecom.chats import Chats
from adapters.wecom.config import WeComConfig
from adapters.wecom.connection import UNKNOWN_CHAT, Connection, Denied, Json, not_connected, subscribed
from adapters.wecom.events import Callback, envelope_of
from proxies.sessions import session_for

log = logging.getLogger(__name__)
MAX_BYTES = 20_480
STEADY_SECONDS = 10.0  # a connection that lasted this long is replaced at once, since a gap loses messages
# Under 30 messages a minute and 1,000 an hour in a chat.
_LIMITS = Limits(writes=Pace(0.27, 12), drafts=Pace(1, 3), previews_stay=True)


class WeComChannel(Channel):
    has_edits = lists_members = False
    check_interrupts = True

    def __init__(self, name: str, config: WeComConfig, folder: Path) -> None:
        super().__init__(name, config, folder)
        self._config = config
        self._chats = Chats()
        self._connection: Connection | None = None
        self._cards: Recent[str, Json] = Recent()  # by task id
        self._parts_sent: Recent[str, int] = Recent()  # of a message with cards, by its key

    async def run(self, host: Host) -> None:
        self._chats.load(await host.cursors())
        async with session_for(self._config.api_url) as http, Arrivals(host) as arrivals:
            while True:
                began = time.monotonic()
                try:
                    async with subscribed(http, self._config, partial(self._on_callback, arrivals)) as link:
                        self._connection = link
                        await link.keep_alive(arrivals.receiving)
                except Unreachable as error:
                    if not self._connection or time.monotonic() - began < STEADY_SECONDS:
                        raise
                    host.troubled(str(error))
                finally:
                    self._connection = None

    def limits(self, address: Address) -> Limits:
        return _LIMITS

    def paginate(self, markdown: str) -> list[Page]:
        return paginate(markdown, lambda page: len(_markup(page).encode()) <= MAX_BYTES)

    async def send(self, address: Address, message: Outgoing) -> str:
        if not message.answers:  # such as a job's result
            self._chats.moved_on(address.chat)
        if message.file:
            self._type_of(address)
            await self._push(address, await media.upload(self._link, message.file))
            return message.key
        # A try that failed halfway goes on from there.
        if not self._parts_sent.get(message.key):
            await self._write(address, message)
        for number, card in enumerate(cards_for(message), 1):
            if number >= self._parts_sent.get(message.key, 0):
                self._parts_sent[message.key] = number
                self._cards[card["task_id"]] = card
                await self._push(address, {"msgtype": "template_card", "template_card": card})
        self._parts_sent.pop(message.key, None)
        return message.key

    async def preview(self, address: Address, preview: Preview) -> str | None:
        if not (stream := preview.replaces or self._new_stream(address, preview.key, preview.answers)):
            return None
        # WeCom is reported to ignore a last frame that has the text of the one before.
        await self._stream(stream, preview.page.noted("…"), finish=False)
        return stream

    async def find(self, address: Address, message: Outgoing, since: float) -> bool | None:
        """Not even for a stream: if it was finished, WeCom refuses it, and the text is sent anew."""
        return None

    async def delete(self, address: Address, message_id: str) -> None:
        """A stream cannot be removed, but its words can."""
        with suppress(Refused):
            await self._stream(message_id, Page("…"), finish=True)

    async def probe(self, address: Address) -> None:
        await self._link.request("ping")

    async def described(self, attachment: Attachment) -> Attachment:
        if attachment.media_type != "application/octet-stream":
            return attachment
        return replace(attachment, name=await media.name_of(attachment.handle) or attachment.name)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return await media.download(attachment.handle, max_bytes)

    async def is_member(self, chat: str, user_id: str) -> bool:
        return self._chats.is_member(chat, user_id)

    async def check(self) -> list[str]:
        async with session_for(self._config.api_url) as http, subscribed(http, self._config, lambda _: None):
            return [f"Connected as the bot {self._config.bot_id}. Find it in WeCom by its name."]

    @property
    def _link(self) -> Connection:
        if not self._connection:
            raise not_connected()
        return self._connection

    def _on_callback(self, arrivals: Arrivals, frame: Json) -> None:
        request_id = frame["headers"]["req_id"]
        for callback in decoded(Callback, [frame.get("body")]):
            if envelope := envelope_of(self.name, callback):
                cursors = self._chats.note(envelope, "" if callback.press else request_id)
                then = partial(self._show_press, callback, request_id) if callback.press else None
                arrivals.add(Arrival(envelope, cursors, then))

    async def _show_press(self, callback: Callback, request_id: str) -> None:
        if (press := callback.press) and (card := self._cards.get(press.task_id)):
            update = {
                "response_type": "update_template_card",
                "userids": [callback.user.userid],
                "template_card": showing_press(card, press.event_key),
            }
            await self._link.request("aibot_respond_update_msg", update, request_id)

    def _new_stream(self, address: Address, key: str, answers: str) -> str | None:
        """Its id holds all that is needed to finish it after a restart."""
        request_id = self._chats.request_of(address.chat, answers)
        return f"{key}:{request_id}" if request_id else None

    async def _write(self, address: Address, message: Outgoing) -> None:
        stream = message.replaces
        if not stream and message.answers:
            stream = self._new_stream(address, message.key, message.answers)
        if stream:
            try:
                await self._stream(stream, message.page, finish=True)
                return
            except Denied as denial:  # a stream lasts six minutes
                log.info("a reply is sent as a new message: %s", denial)
        await self._push(address, {"msgtype": "markdown", "markdown": {"content": _markup(message.page)}})

    async def _stream(self, stream: str, page: Page, *, finish: bool) -> None:
        key, _, request_id = stream.partition(":")
        body = {"msgtype": "stream", "stream": {"id": key, "content": _markup(page), "finish": finish}}
        await self._link.request("aibot_respond_msg", body, request_id)

    async def _push(self, address: Address, body: Json) -> None:
        chat = {"chatid": address.chat, "chat_type": self._type_of(address)}
        try:
            await self._link.request("aibot_send_msg", chat | body)
        except Denied as denial:
            if denial.code == UNKNOWN_CHAT:
                raise MustWriteFirst from None
            raise

    def _type_of(self, address: Address) -> int:
        if chat_type := self._chats.type_of(address.chat):
            return chat_type
        raise MustWriteFirst() if self._connection else not_connected()


def _markup(page: Page) -> str:
    """WeCom acts on `<@id>`, `<think>` and `![](url)`, and its manual names no way to escape them."""
    letters = list(page.text)
    code = [span for span in page.spans if span.style in ("code", "block")]
    for tag in re.finditer(r"<(?=@|/?think>)", page.text):
        if not any(span.start <= tag.start() < span.end for span in code):
            letters[tag.start()] = "＜"
    for span in page.spans:
        if span.style == "link" and page.text[span.start - 1 : span.start] == "!":
            letters[span.start - 1] = "！"
    return to_markdown(Page("".join(letters), page.spans))
