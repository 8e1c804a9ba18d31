"""Feishu's messages and button presses as envelopes."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from adapters.channel import MenuEntry, Misconfigured
from adapters.envelope import Address, Envelope, Quote, Sender
from adapters.events import typed_command
from adapters.feishu import messages
from adapters.feishu.api import Api, Denied
from adapters.feishu.directory import Directory
from adapters.feishu.messages import Message
from adapters.recent import Recent

_OWN_WORDS = ("text", "post", "location", "sticker")  # any other kind shows what somebody else wrote


class Bot(Struct):
    open_id: str = ""
    app_name: str = ""


class Operator(Struct):
    open_id: str


class Value(Struct):
    command: str
    chat: str
    thread: str


class Action(Struct):
    value: Value


class Context(Struct):
    open_message_id: str
    open_chat_id: str


class Press(Struct):
    operator: Operator
    action: Action
    context: Context


def is_direct(chat: str) -> bool:
    """A direct chat goes by its person's open_id, which takes messages even before they have written."""
    return chat.startswith("ou_")


class Translator:
    def __init__(self, channel: str, api: Api, directory: Directory, bot: Bot) -> None:
        self._channel, self._api, self._directory, self._bot = channel, api, directory, bot
        self._ids = (api.app_id, bot.open_id)
        self._is_by_bot: Recent[str, bool] = Recent()  # for messages that were replied to

    def is_own(self, message: Message) -> bool:
        return message.sender.id in self._ids

    async def message(
        self,
        chat: str,
        message: Message,
        menu: Sequence[MenuEntry] = (),
        *,
        in_full: bool = True,
        opens_thread: bool = False,
    ) -> Envelope | None:
        """`in_full` spends calls on what it quotes or forwards. `opens_thread`: it is the first one seen."""
        if message.deleted or message.msg_type == "system" or self.is_own(message):
            return None
        named = any(mention.id in self._ids for mention in message.mentions)
        text = await self._text(message) if in_full else self._plain(message)
        forwarded = "" if message.msg_type in _OWN_WORDS else text
        command = None if forwarded else typed_command(text, menu)
        if forwarded:  # it must not pass for a command
            text = f"[forwarded]\n{forwarded}"
        is_asked = named or bool(command)
        quote = await self._quote(chat, message, is_asked, opens_thread) if in_full else None
        return Envelope(
            address=Address(self._channel, chat, message.thread),
            id=message.message_id,  # unlike an event's id, it is the same in history
            sender=await self._author(chat, message),
            text=command or text,
            forwarded=forwarded,
            time=message.time / 1000,
            direct=is_direct(chat),
            mentioned=is_asked or self._is_by_bot.get(message.parent_id, False),
            chat_name=await self._chat_name(chat),
            quote=quote,
            attachments=message.files(),
            continued=message.msg_type in ("image", "file"),  # each comes alone, and then its caption
        )

    async def press(self, event_id: str, press: Press) -> Envelope | None:
        value, user = press.action.value, press.operator.open_id
        if value.chat not in (user, press.context.open_chat_id):  # on a forwarded copy of the card
            return None
        return Envelope(
            address=Address(self._channel, value.chat, value.thread),
            id=event_id,
            sender=Sender(user, await self._directory.name(user, value.chat)),
            text=value.command,
            time=time.time(),
            direct=is_direct(value.chat),
            mentioned=True,
            chat_name=await self._chat_name(value.chat),
            pressed=press.context.open_message_id,
        )

    async def _chat_name(self, chat: str) -> str:
        return "" if is_direct(chat) else await self._directory.room_name(chat)

    async def _author(self, chat: str, message: Message) -> Sender:
        if self.is_own(message):
            return Sender(self._bot.open_id, self._bot.app_name, is_bot=True)
        if message.sender.sender_type != "user" or not message.sender.id:
            return Sender(message.sender.id, "an app", is_bot=True)
        return Sender(message.sender.id, await self._directory.name(message.sender.id, chat))

    def _plain(self, message: Message) -> str:
        names = {"@_all": "@all "}
        names |= {each.key: "" if each.id in self._ids else f"@{each.name} " for each in message.mentions}

        def named(match: re.Match[str]) -> str:
            name = names.get(match[1], match[0])
            return name if match[2] else name.rstrip()

        return re.sub(r"(@_user_\d+|@_all)( ?)", named, message.words()).strip()

    async def _text(self, message: Message) -> str:
        """An event has only a stand-in for a card, or for a bundle of forwarded messages."""
        is_stand_in = message.msg_type in ("interactive", "merge_forward")
        if is_stand_in and message.sender.sender_type == "user":
            return await self._whole(await self._fetch(message.message_id) or [message])
        return self._plain(message)

    async def _whole(self, found: list[Message]) -> str:
        lines = []
        for each in found:
            if each.upper_message_id:
                files = [f"[{file.kind}: {file.name}]" for file in each.files()]
                author = await self._author("", each)
                lines.append(" ".join(filter(None, [f"{author.name}:", self._plain(each), *files])))
        return "\n".join(lines) or self._plain(found[0])

    async def _quote(self, chat: str, reply: Message, is_asked: bool, opens_thread: bool) -> Quote | None:
        """Every reply in a thread has its first message for a parent, which is not shown each time."""
        is_news = opens_thread or not reply.thread
        is_known = reply.parent_id in self._is_by_bot

        def is_wanted() -> bool:
            return is_asked or (is_news and (is_direct(chat) or self._is_by_bot[reply.parent_id]))

        if not reply.parent_id or (is_known and not is_wanted()):
            return None
        found = await self._fetch(reply.parent_id)
        self._is_by_bot[reply.parent_id] = any(map(self.is_own, found[:1]))
        if not (found and is_wanted()) or (parent := found[0]).deleted:
            return None
        sender, text = await self._author(chat, parent), await self._whole(found)
        is_others = sender.is_bot or (bool(text) and parent.msg_type not in _OWN_WORDS)
        files = parent.files() if is_news else ()
        return Quote(sender, text, is_others and not self.is_own(parent), files, parent.message_id)

    async def _fetch(self, message_id: str) -> list[Message]:
        with suppress(Denied, Misconfigured):
            return await messages.fetch(self._api, message_id)
        return []
