"""Slack's messages, slash commands and button presses as envelopes."""

import re
import time
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from adapters.channel import MenuEntry
from adapters.envelope import Address, Attachment, Envelope, Quote, Sender, kind_of
from adapters.events import typed_command
from adapters.slack.api import Api, Denied, Json
from adapters.slack.blocks import words

_SPOKEN = ("", "file_share", "thread_broadcast", "me_message", "bot_message")
_SYSTEM = ("USLACKBOT", "USLACK")  # their profiles pass for those of full members
_PROFILE_SECONDS = 300  # also how long someone who was made a guest still counts as a full member
_MOST_NAMES = 20  # looked up for one message
_SPLIT_AT = 3900  # Slack's apps cut a long paste into messages of up to 4,000 characters


class Workspace(Struct, frozen=True):
    """What `auth.test` says."""

    team_id: str
    user_id: str
    bot_id: str
    team: str
    user: str
    url: str


class File(Struct):
    id: str
    name: str | None = None
    mimetype: str | None = None
    size: int = 0


class Message(Struct):
    ts: str
    subtype: str = ""
    user: str | None = None
    bot_id: str | None = None
    username: str = ""
    text: str = ""
    thread_ts: str = ""
    parent_user_id: str = ""
    latest_reply: str = ""
    files: list[File] = []
    blocks: list[Json] = []
    attachments: list[Json] = []

    @property
    def thread(self) -> str:
        """A parent has a `thread_ts` too, once it has replies."""
        return self.thread_ts if self.thread_ts != self.ts else ""


def is_direct(chat: str) -> bool:
    return chat.startswith("D")


class Translator:
    def __init__(self, channel: str, api: Api, workspace: Workspace) -> None:
        self.channel, self._api, self.workspace = channel, api, workspace
        self._senders: dict[str, tuple[float, Sender]] = {}
        self._chat_names: dict[str, str] = {}

    async def message(
        self,
        chat: str,
        message: Message,
        menu: Sequence[MenuEntry],
        known_threads: Sequence[str],
        *,
        quoting: bool = True,
    ) -> Envelope | None:
        me, thread = self.workspace.user_id, message.thread
        if message.subtype not in _SPOKEN or self._is_own(message):
            return None
        markup, named = re.subn(rf"<@{me}(?:\|[^>]*)?>[:,]? ?", "", self._markup(message))
        text, shared = await self._plain(markup), await self._plain(_shared(message))
        command = typed_command(text, menu)
        text = f"{text}\n{shared}".strip()
        if not (text or named or message.files):
            return None
        mentioned = bool(named or command or (thread and message.parent_user_id == me))
        is_asked = quoting and bool(named or ((mentioned or is_direct(chat)) and thread not in known_threads))
        is_first = thread not in known_threads
        quote = await self._parent(chat, thread, is_first) if thread and is_asked and not command else None
        link = f"{self.workspace.url}archives/{chat}/p{message.ts.replace('.', '')}"
        return Envelope(
            address=Address(self.channel, chat, thread),
            id=f"{chat}:{message.ts}",  # the same in each kind of event, in retries and in history
            sender=await self._author(message),
            text=command or text,
            forwarded="" if command else shared,
            time=float(message.ts),
            direct=is_direct(chat),
            mentioned=mentioned,
            chat_name=await self.chat_name(chat),
            link=f"{link}?thread_ts={thread}" if thread else link,
            quote=quote,
            attachments=tuple(map(_attachment, message.files)),
            continued=len(message.text) >= _SPLIT_AT,
        )

    async def action(self, identity: str, address: Address, user: str, text: str, pressed: str) -> Envelope:
        """A slash command or a button press."""
        return Envelope(
            address=address,
            id=identity,
            sender=await self.sender(user),
            text=text,
            time=time.time(),
            direct=is_direct(address.chat),
            mentioned=True,
            chat_name=await self.chat_name(address.chat),
            pressed=pressed,
        )

    def is_own_arrival(self, message: Message) -> bool:
        return message.subtype in ("channel_join", "group_join") and self._is_own(message)

    def _is_own(self, message: Message) -> bool:
        return message.user == self.workspace.user_id or message.bot_id == self.workspace.bot_id

    def _markup(self, message: Message) -> str:
        """A person's blocks repeat the text; a bot's text is only a summary of its blocks."""
        body = words(message.blocks) if message.bot_id or not message.text else ""
        return body or message.text

    async def _plain(self, markup: str) -> str:
        users = list(dict.fromkeys(re.findall(r"<@(\w+)", markup)))[:_MOST_NAMES]
        names = {user: (await self.sender(user)).name for user in users}

        def readable(match: re.Match[str]) -> str:
            target, _, label = match[1].partition("|")
            sign, rest = target[0], target[1:]
            if sign in "@#!":
                return ("#" if sign == "#" else "@") + (names.get(rest) or label.lstrip("@") or rest)
            return f"{label} ({target})" if label and not target.endswith(label) else label or target

        text = re.sub(r"<([^<>|][^<>]*)>", readable, markup)
        return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()

    async def _parent(self, chat: str, thread: str, with_files: bool) -> Quote | None:
        try:
            found = await self._api.read_retrying("conversations.replies", channel=chat, ts=thread, limit=1)
            parent = msgspec.convert(found["messages"][0], Message)
        except (Denied, IndexError, msgspec.ValidationError):
            return None
        sender, shared = await self._author(parent), _shared(parent)
        text = await self._plain(f"{self._markup(parent)}\n{shared}")
        outside = bool(shared) or (sender.is_bot and not self._is_own(parent))
        files = tuple(map(_attachment, parent.files)) if with_files else ()
        return Quote(sender, text, outside, files, f"{chat}:{parent.ts}")

    async def _author(self, message: Message) -> Sender:
        if not message.user:
            return Sender(message.bot_id or "", message.username or "an app", is_bot=True)
        sender = await self.sender(message.user)
        return msgspec.structs.replace(sender, is_bot=True, in_workspace=False) if message.bot_id else sender

    async def sender(self, user_id: str) -> Sender:
        if (known := self._senders.get(user_id)) and known[0] > time.monotonic():
            return known[1]
        try:
            user = (await self._api.read_retrying("users.info", user=user_id, include_locale="true"))["user"]
        except Denied:
            user = {}
        is_bot = bool(user.get("is_bot")) or user_id in _SYSTEM
        is_outsider = any(map(user.get, ("is_restricted", "is_ultra_restricted", "is_stranger", "deleted")))
        teams = [user.get("team_id"), *user.get("enterprise_user", {}).get("teams", ())]
        sender = Sender(
            user_id,
            user.get("profile", {}).get("display_name") or user.get("real_name") or user_id,
            timezone=user.get("tz") or "",
            locale=user.get("locale") or "",
            is_bot=is_bot,
            deactivated=bool(user.get("deleted")),
            in_workspace=self.workspace.team_id in teams and not (is_outsider or is_bot),
        )
        self._senders[user_id] = time.monotonic() + _PROFILE_SECONDS, sender
        return sender

    async def chat_name(self, chat: str) -> str:
        if not is_direct(chat) and chat not in self._chat_names:
            try:
                found = await self._api.read_retrying("conversations.info", channel=chat)
            except Denied:
                return ""
            self._chat_names[chat] = f"#{found['channel'].get('name', chat)}"
        return self._chat_names.get(chat, "")


def _shared(message: Message) -> str:
    """What the message passes on from others. A link's preview is left out."""
    return words([each for each in message.attachments if each.get("is_share") or "from_url" not in each])


def _attachment(file: File) -> Attachment:
    media_type = file.mimetype or "application/octet-stream"
    return Attachment(kind_of(media_type), file.name or file.id, media_type, file.id, file.size)
