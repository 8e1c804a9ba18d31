"""The Matrix channel: its connection's life, and all that it sends."""

import asyncio
import json
import mimetypes
from contextlib import aclosing, suppress
from itertools import zip_longest
from pathlib import Path
from uuid import uuid4

import msgspec
from nio import EncryptionError
from nio.crypto.attachments import decrypt_attachment, encrypt_attachment

from adapters import opus
from adapters.channel import (
    Button,
    Channel,
    ChannelError,
    Host,
    Limits,
    Outgoing,
    Pace,
    Preview,
    Refused,
    Unreachable,
)
from adapters.envelope import Address, Attachment
from adapters.files import read_upload
from adapters.markdown import paginate, to_html
from adapters.matrix import past
from adapters.matrix.api import Api, Denied, Json, route
from adapters.matrix.chats import direct_id, owner_and_room, sole_partner
from adapters.matrix.config import MatrixConfig
from adapters.matrix.device import Device
from adapters.matrix.events import BUTTONS, File, Translator, bare_emoji, fetch_event
from adapters.matrix.login import Identity, account_folder, log_in
from adapters.matrix.syncing import Syncer
from adapters.page import Page
from adapters.past import Past

# An event holds 65,536 bytes. Encryption adds a third, and buttons and an edit's summary need room.
_MOST_BYTES = 36_000
_KEYCAPS = [*(f"{digit}\ufe0f\u20e3" for digit in range(1, 10)), "\N{KEYCAP TEN}"]
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TYPING_SECONDS = 8
_UNKNOWN = Page("")


class MatrixChannel(Channel):
    config: MatrixConfig
    sends_voice = True

    def __init__(self, name: str, config: MatrixConfig, folder: Path) -> None:
        super().__init__(name, config, folder)
        self._live: tuple[Device, Syncer, Host] | None = None
        self._typing_in: set[str] = set()
        self._opening = asyncio.Lock()
        self._synced = asyncio.Condition()

    async def run(self, host: Host) -> None:
        # The key store is open only while this runs, so another machine can take the folder over afterwards.
        api = Api(self.config.homeserver)
        folder = account_folder(self.folder, self.config.user)
        device = None
        try:
            login = await log_in(api, self.config, folder)
            device = Device(api, self.config.user, login, folder)
            syncer = Syncer(self.name, device, host, await host.cursors())
            # Sync before publishing keys, so that nothing encrypted for us precedes the sync token.
            await syncer.step()
            await device.publish(Identity(api, self.config, login))
            self._live = device, syncer, host
            while True:
                host.receiving()
                async with self._synced:
                    self._synced.notify_all()
                await syncer.tidy()
                await syncer.step()
        finally:
            self._live = None
            if device:
                device.close()
            await api.aclose()

    def _connected(self) -> tuple[Device, Syncer, Host]:
        if not self._live:
            raise Unreachable("Matrix is not connected")
        return self._live

    @property
    def _device(self) -> Device:
        return self._connected()[0]

    @property
    def _previews(self) -> dict[str, Page]:
        return self._connected()[1].previews

    def limits(self, address: Address) -> Limits:
        pace = Pace(self.config.messages_per_second, 8)  # the server counts by account, not by room
        interval = max(1, 1 / pace.per_second)
        return Limits(
            writes=pace, overall=pace, preview_interval=interval, previews_stay=True, typing_interval=6
        )

    def paginate(self, markdown: str) -> list[Page]:
        return paginate(markdown, lambda page: len(json.dumps(_content(page))) <= _MOST_BYTES)

    async def send(self, address: Address, message: Outgoing) -> str:
        device = self._device
        room = self._room(address) or await self._other_room(address)
        has_moved = room != owner_and_room(address.chat)[1]
        place = _in("" if has_moved else address.thread)
        showing = self._previews.pop(message.replaces or "", None)
        if message.buttons:
            sent = await self._send_buttons(room, place, message)
        elif message.file:
            content = await self._upload(room, message.file, message.voice)
            sent = await device.send(room, content | place, message.key)
        elif message.replaces and not has_moved and (showing or await device.fetch(room, message.replaces)):
            if showing != message.page:
                await device.send(room, _edit(message.replaces, message.page), message.key)
            sent = message.replaces
        else:
            sent = await device.send(room, _content(message.page) | place, message.key)
        if message.replaces and message.replaces != sent:
            with suppress(Refused):
                await self.delete(address, message.replaces)
        if room in self._typing_in:
            self._typing_in.remove(room)
            with suppress(ChannelError):  # it fades anyway
                await device.api.call("PUT", route("rooms", room, "typing", device.user), {"typing": False})
        return sent

    async def edit(self, address: Address, message_id: str, message: Outgoing) -> None:
        """A button keeps its number. The reactions of those that go stay, as removing each costs a write."""
        device = self._device
        room = self._room(address)
        if not (room and (original := await fetch_event(device, room, message_id))):
            raise Refused("the message is gone")
        keys = {original.content.buttons.get(bare_emoji(key)): key for key in _KEYCAPS}
        if message.buttons and not any(button.command in keys for button in message.buttons):
            await self.send(address, msgspec.structs.replace(message, replaces=message_id))
            return
        legend = "\n".join(_legend(button, keys.get(button.command)) for button in message.buttons)
        page = message.page.noted(legend) if legend else message.page
        await device.send(room, _edit(message_id, page), message.key)

    async def probe(self, address: Address) -> None:
        path = route("rooms", "!probe:mynah.invalid", "send", "m.room.message", str(uuid4()))
        await self._device.api.call("PUT", path, {"msgtype": "m.notice", "body": ""})

    def _room(self, address: Address) -> str | None:
        """The room to write in, unless this is a direct chat that is no longer its owner's alone."""
        owner, room_id = owner_and_room(address.chat)
        room = self._device.rooms.get(room_id)
        return room_id if not owner or (room and sole_partner(room) == owner) else None

    async def _other_room(self, address: Address) -> str:
        """What is meant for one person follows them to another direct chat."""
        owner, room_id = owner_and_room(address.chat)
        old = self._device.rooms.get(room_id)
        if room_id and not (old and owner in old.users) and not await self._direct_room(owner):
            raise Refused(f"{owner} has closed the chat")
        return owner_and_room(await self.direct_chat(owner))[1]

    async def _send_buttons(self, room: str, place: Json, message: Outgoing) -> str:
        """Always a new message: a reaction points at the original event, not at its edits."""
        buttons = dict(zip(_KEYCAPS, message.buttons, strict=False))
        lines = [_legend(*pair) for pair in zip_longest(message.buttons, buttons)]
        content = _content(message.page.noted("\n".join(lines))) | place
        content[BUTTONS] = {bare_emoji(key): button.command for key, button in buttons.items()}
        sent = await self._device.send(room, content, message.key)
        for number, key in enumerate(buttons):
            reaction = {"m.relates_to": {"rel_type": "m.annotation", "event_id": sent, "key": key}}
            with suppress(Denied):  # people can still add the reaction themselves
                await self._device.send(room, reaction, f"{message.key}-{number}", "m.reaction")
        return sent

    async def _upload(self, room: str, path: Path, voice: bool) -> Json:
        device = self._device
        if room not in device.rooms:
            raise Refused(f"Mynah is not in the room {room}; invite it")
        # A server may cut a large upload short without saying why.
        allowed = await device.api.call("GET", route("media", "config", under="client/v1"))
        data = await read_upload(path, allowed.get("m.upload.size") or 10**9)
        media_type = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
        content: Json = {
            "msgtype": "m.image" if media_type in _IMAGES else "m.file",
            "body": path.name,
            "filename": path.name,
            "info": {"mimetype": media_type, "size": len(data)},
            "m.mentions": {},
        }
        if voice:
            content |= _voice_note(data)
        if not device.rooms[room].encrypted:
            return content | {"url": await device.api.upload(data, media_type)}
        sealed, keys = await asyncio.to_thread(encrypt_attachment, data)
        return content | {"file": keys | {"url": await device.api.upload(sealed, "application/octet-stream")}}

    async def preview(self, address: Address, preview: Preview) -> str | None:
        if not (room := self._room(address)):
            return preview.replaces
        previews, page = self._previews, preview.page
        if not (existing := preview.replaces):
            content = _content(page) | _in(address.thread)
            existing = await self._device.send(room, content, f"preview-{preview.key}")
            previews[existing] = _UNKNOWN  # a repeat is given the first try's event, with that try's text
            return existing
        if existing in previews:
            previews[existing] = _UNKNOWN  # for as long as the edit may or may not have arrived
        await self._device.send(room, _edit(existing, page), f"preview-{uuid4()}")
        if existing in previews:
            previews[existing] = page
        return existing

    async def find(self, address: Address, message: Outgoing, since: float) -> bool | None:
        return False  # the key is the transaction id, so the server drops a repeat

    async def find_preview(self, address: Address, preview: Preview, since: float) -> str | None:
        if existing := await self.preview(address, preview):
            self._previews.pop(existing, None)  # the first try's event may have been deleted since
        return existing

    async def delete(self, address: Address, message_id: str) -> None:
        _, room = owner_and_room(address.chat)
        self._previews.pop(message_id, None)
        if room and await self._device.fetch(room, message_id):
            path = route("rooms", room, "redact", message_id, f"delete-{message_id}")
            await self._device.api.call("PUT", path, {})

    async def delete_received(self, address: Address, envelope_id: str) -> None:
        await self.delete(address, envelope_id)

    async def typing(self, address: Address) -> None:
        if room := self._room(address):
            self._typing_in.add(room)
            path = route("rooms", room, "typing", self.config.user)
            await self._device.api.call("PUT", path, {"typing": True, "timeout": _TYPING_SECONDS * 1000})

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        file = msgspec.json.decode(attachment.handle, type=File)
        data = await self._device.api.download(file.url, max_bytes)
        if not file.key or not file.hashes:
            return data
        try:
            return bytes(
                await asyncio.to_thread(decrypt_attachment, data, file.key.k, file.hashes.sha256, file.iv)
            )
        except (EncryptionError, ValueError):
            raise Refused("the file is damaged and cannot be decrypted") from None

    async def past(self, address: Address, before: float, limit: int) -> Past:
        translator = Translator(self.name, self._device, (), {address.chat})
        return await past.read(self._device, translator, address, before, limit)

    async def is_member(self, chat: str, user_id: str) -> bool:
        try:
            member = await self._device.api.call(
                "GET", route("rooms", chat, "state", "m.room.member", user_id)
            )
        except Denied:
            return False
        # For a room that the bot has left, the server gives the state of that moment.
        return member.get("membership") == "join" and chat in self._device.rooms

    async def direct_chat(self, user_id: str) -> str:
        async with self._opening:
            room = await self._direct_room(user_id) or await self._open_chat(self._device, user_id)
        return direct_id(user_id, room)

    async def _direct_room(self, user_id: str) -> str | None:
        device, _, host = self._connected()
        groups = await host.allowed_rooms()
        rooms = [id_ for id_, room in device.rooms.items() if sole_partner(room) == user_id]
        return min(set(rooms) - groups, default=None)

    async def _open_chat(self, device: Device, user_id: str) -> str:
        encryption = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}
        request = {"preset": "trusted_private_chat", "is_direct": True, "initial_state": [encryption]}
        created = await device.api.call("POST", route("createRoom"), request | {"invite": [user_id]})
        chat = str(created["room_id"])

        def has_arrived() -> bool:
            room = device.rooms.get(chat)
            return bool(room and room.encrypted and user_id in room.users)

        try:
            async with asyncio.timeout(60), self._synced:
                await self._synced.wait_for(has_arrived)
        except TimeoutError:
            raise Unreachable("Matrix has not confirmed the new chat") from None
        return chat

    async def check(self) -> list[str]:
        async with aclosing(Api(self.config.homeserver)) as api:
            login = await log_in(api, self.config, account_folder(self.folder, self.config.user))
            obstacle = (await Identity(api, self.config, login).look_up()).obstacle
        return [
            f"Logged in as {self.config.user}, device {login.device_id}.",
            f"Start a chat: https://matrix.to/#/{self.config.user}",
            *([obstacle] if obstacle else []),
        ]


def _content(page: Page) -> Json:
    # Without `m.mentions`, even empty, the server looks for names and "@room" in the text.
    content: Json = {"msgtype": "m.text", "body": page.text, "m.mentions": {}}
    if page.spans:
        links = dict.fromkeys(s.detail for s in page.spans if s.style == "link" and s.detail not in page.text)
        content["body"] = "\n".join([page.text, *links])
        content |= {"format": "org.matrix.custom.html", "formatted_body": to_html(page)}
    return content


def _legend(button: Button, key: str | None) -> str:
    """One that has no reaction is typed."""
    return f"{key} {button.label}" if key else f"{button.label}: !{button.command[1:]}"


def _edit(event_id: str, page: Page) -> Json:
    summary = page.text[:300] + "…" * (len(page.text) > 300)  # only clients without edits show it
    return _content(Page(f"* {summary}")) | {
        "m.new_content": _content(page),
        "m.relates_to": {"rel_type": "m.replace", "event_id": event_id},
    }


def _in(thread: str) -> Json:
    if not thread:
        return {}
    fallback = {"is_falling_back": True, "m.in_reply_to": {"event_id": thread}}
    return {"m.relates_to": {"rel_type": "m.thread", "event_id": thread} | fallback}


def _voice_note(sound: bytes) -> Json:
    """The keys of MSC3245, by which clients tell a voice note from a piece of music."""
    length = round(1000 * opus.seconds(sound))
    return {
        "msgtype": "m.audio",
        "info": {"mimetype": opus.MEDIA_TYPE, "size": len(sound), "duration": length},
        "org.matrix.msc1767.audio": {"duration": length, "waveform": [4 * n for n in opus.waveform(sound)]},
        "org.matrix.msc3245.voice": {},
    }
