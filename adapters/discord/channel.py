"""The Discord channel: previews are edits, and a nonce makes each send safe to repeat."""

import base64
import hashlib
import re
import time
from contextlib import suppress
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import discord
import msgspec

from adapters import opus
from adapters.channel import Channel, Host, Limits, Outgoing, Pace, Preview, Refused
from adapters.discord import past
from adapters.discord.api import Api, Gone
from adapters.discord.config import DiscordConfig
from adapters.discord.events import PRIVATE_THREAD, Message, Translator, id_at
from adapters.discord.gateway import NO_MESSAGE_CONTENT, Gateway
from adapters.discord.receiving import Receiver
from adapters.envelope import Address, Attachment
from adapters.files import read_upload, refuse_if_over
from adapters.markdown import paginate, to_markdown, utf16_length
from adapters.page import Page
from adapters.past import Past

MAX_LENGTH = 2000
MAX_FILE_BYTES = 100 * 2**20  # on the most boosted servers; elsewhere Discord refuses more than 10 MiB
NONCE_SECONDS = 90  # Discord remembers one for "a few minutes"

# The library also holds a request back when Discord's headers say that its allowance is spent.
_LIMITS = Limits(
    writes=Pace(1, 3), overall=Pace(40, 10), preview_interval=1.3, previews_stay=True, typing_interval=9
)
# Discord would fetch any address that the model writes, with whatever private text is in it.
_NO_EMBEDS = 4
_VOICE_MESSAGE = 1 << 13
_NEEDED = discord.Permissions(
    view_channel=True,
    send_messages=True,
    send_messages_in_threads=True,
    attach_files=True,
    read_message_history=True,
)
_MESSAGE_CONTENT_FLAGS = 0b11 << 18  # granted to a verified bot, or switched on for a small one


class DiscordChannel(Channel):
    sends_voice = True

    def __init__(self, name: str, config: DiscordConfig, folder: Path) -> None:
        super().__init__(name, config, folder)
        self._api = Api(name, config.token, config.api_url)
        self._gateway = Gateway(self._api)

    async def run(self, host: Host) -> None:
        await self._api.http()
        known_users = [*self.config.admins, *self.config.allow]
        await Receiver(self._api, Translator(self.name, self._api.me["id"]), host, known_users).run(
            self._gateway
        )

    def limits(self, address: Address) -> Limits:
        return _LIMITS

    def paginate(self, markdown: str) -> list[Page]:
        return paginate(markdown, _fits)

    async def send(self, address: Address, message: Outgoing) -> str:
        body = _with_buttons(message)
        if message.file and message.voice:
            with suppress(Refused):  # a server can forbid them, and a plain file plays too
                return await self._send_voice(address, message.file, message.key)
        if message.file:
            return await self._send_file(address, message.file, body | _nonce(message.key))
        return await self._show(address, message.key, body, message.replaces)

    async def edit(self, address: Address, message_id: str, message: Outgoing) -> None:
        await self._at_message("PATCH", _target(address), message_id, json=_with_buttons(message))

    async def probe(self, address: Address) -> None:
        await self._api.call("POST", "/messages", channel=_target(address), json={"flags": _NO_EMBEDS})

    async def preview(self, address: Address, preview: Preview) -> str | None:
        return await self._show(address, preview.key, _body(preview.page), preview.replaces)

    async def find_preview(self, address: Address, preview: Preview, since: float) -> str | None:
        if time.time() - since >= NONCE_SECONDS:
            raise Refused("Discord has forgotten the preview's nonce")
        return await self.preview(address, preview)

    async def find(self, address: Address, message: Outgoing, since: float) -> bool | None:
        if message.replaces or time.time() - since < NONCE_SECONDS:
            return False
        query = {"after": id_at(since - 5), "limit": 100}
        try:
            history = await self._api.call("GET", "/messages", channel=_target(address), params=query)
        except Refused:
            return None
        content = _body(message.page)["content"].strip()
        files = int(message.file is not None)
        ours = (sent for sent in history if sent["author"]["id"] == self._api.me["id"])
        # A note may stand below the text.
        texts = (f"{sent['content']}\n\n" for sent in ours if len(sent["attachments"]) == files)
        return any(text == f"{content}\n\n" or text.startswith(f"{content}\n\n(") for text in texts)

    async def delete(self, address: Address, message_id: str) -> None:
        with suppress(Gone):
            await self._at_message("DELETE", _target(address), message_id)

    async def delete_received(self, address: Address, envelope_id: str) -> None:
        """It takes Manage Messages, which no direct chat gives. A slash command leaves no message."""
        if (message_id := envelope_id.partition(":")[0]).isdigit():
            await self.delete(address, message_id)

    async def typing(self, address: Address) -> None:
        await self._api.call("POST", "/typing", channel=_target(address))

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        refuse_if_over(attachment.size, max_bytes)
        channel, message_id, file_id = attachment.handle.split("/")
        for file in msgspec.convert(await self._at_message("GET", channel, message_id), Message).files:
            if file.id == file_id:
                return await self._api.fetch(file.url, max_bytes)
        raise Refused("the file was removed from its message")

    async def past(self, address: Address, before: float, limit: int) -> Past:
        await self._api.http()
        translator = Translator(self.name, self._api.me["id"])
        return await past.read(self._api, translator, address, before, limit)

    async def is_member(self, chat: str, user_id: str) -> bool:
        """Being on the server is not enough: the user must be able to see this channel."""
        try:
            room = await self._api.call("GET", "", channel=chat)
            ids = {"guild_id": room.get("guild_id"), "user": user_id}
            if room["type"] == PRIVATE_THREAD:
                await self._api.call("GET", "/thread-members/{user}", channel=chat, ids=ids)
                room = await self._api.call("GET", "", channel=room["parent_id"])
            member = await self._api.call("GET", "/guilds/{guild_id}/members/{user}", ids=ids)
            guild = await self._api.call("GET", "/guilds/{guild_id}", ids=ids)
        except Refused:
            return False
        return _can_view(guild, room, user_id, member["roles"])

    async def direct_chat(self, user_id: str) -> str:
        opened = await self._api.call("POST", "/users/@me/channels", json={"recipient_id": user_id})
        return str(opened["id"])

    async def check(self) -> list[str]:
        application = await self._api.call("GET", "/applications/@me")
        invite = discord.utils.oauth_url(application["id"], permissions=_NEEDED)
        lines = [f"Signed in as {self._api.me['username']}", f"Add it to a server: {invite}"]
        return lines if application.get("flags", 0) & _MESSAGE_CONTENT_FLAGS else [*lines, NO_MESSAGE_CONTENT]

    async def close(self) -> None:
        await self._api.close()

    async def _show(self, address: Address, key: str, body: dict[str, Any], replaces: str | None) -> str:
        channel = _target(address)
        if replaces:
            with suppress(Gone):
                await self._at_message("PATCH", channel, replaces, json=body)
                return replaces
            key = hashlib.sha256(f"{key}:{replaces}".encode()).hexdigest()[:25]  # the old nonce is spent
        sent = await self._api.call("POST", "/messages", channel=channel, json=body | _nonce(key))
        if sent["content"] != body["content"].strip():  # the nonce led to a preview whose id was never learnt
            return await self._show(address, key, body, sent["id"])
        return str(sent["id"])

    async def _send_voice(self, address: Address, path: Path, key: str) -> str:
        sound = await read_upload(path, MAX_FILE_BYTES)
        bars = base64.b64encode(opus.waveform(sound)).decode()
        about = {"id": 0, "filename": path.name, "duration_secs": opus.seconds(sound), "waveform": bars}
        body = {"flags": _VOICE_MESSAGE, "attachments": [about]} | _nonce(key)
        return await self._send_file(address, path, body, content_type=opus.MEDIA_TYPE)

    async def _send_file(self, address: Address, path: Path, body: dict[str, Any], **part: str) -> str:
        name = re.sub(r'["\\\x00-\x1f]', "_", path.name)  # the library puts it in a header unquoted
        form = [
            {"name": "payload_json", "value": msgspec.json.encode(body).decode()},
            {"name": "files[0]", "value": await read_upload(path, MAX_FILE_BYTES), "filename": name, **part},
        ]
        return str((await self._api.call("POST", "/messages", channel=_target(address), form=form))["id"])

    async def _at_message(self, method: str, channel: str, message_id: str, **options: Any) -> Any:
        return await self._api.call(
            method, "/messages/{id}", channel=channel, ids={"id": message_id}, **options
        )


def _target(address: Address) -> str:
    return address.thread or address.chat


def _nonce(key: str) -> dict[str, Any]:
    return {"nonce": key, "enforce_nonce": True}


def _body(page: Page) -> dict[str, Any]:
    content = to_markdown(page, long_fences=False)
    return {"content": content, "allowed_mentions": {"parse": []}, "flags": _NO_EMBEDS}


def _with_buttons(message: Outgoing) -> dict[str, Any]:
    buttons = [
        {"type": 2, "style": 2, "label": button.label[:80], "custom_id": button.command}
        for button in message.buttons[:25]
    ]
    rows = [{"type": 1, "components": buttons[first : first + 5]} for first in range(0, len(buttons), 5)]
    return _body(message.page) | {"components": rows}


def _fits(page: Page) -> bool:
    return len(page.text) <= MAX_LENGTH and utf16_length(_body(page)["content"]) <= MAX_LENGTH


def _can_view(guild: Any, room: Any, user_id: str, roles: list[str]) -> bool:
    held = (int(role["permissions"]) for role in guild["roles"] if role["id"] in (guild["id"], *roles))
    permissions = discord.Permissions(reduce(or_, held, 0))
    if permissions.administrator or guild["owner_id"] == user_id:
        return True
    for holders in ([guild["id"]], roles, [user_id]):  # everyone's overwrites, the roles', the user's own
        allow = deny = 0
        for overwrite in room.get("permission_overwrites", []):
            if overwrite["id"] in holders:
                allow, deny = allow | int(overwrite["allow"]), deny | int(overwrite["deny"])
        permissions.handle_overwrite(allow, deny)
    return permissions.view_channel
