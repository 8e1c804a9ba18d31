"""The bot's device: nio's room state and encryption, driven over our own HTTP.

nio's own requests retry for ever, and count a room key as shared even if sending it failed.
"""

import asyncio
import logging
from collections import defaultdict
from pathlib import Path
from typing import Any
from uuid import uuid4

import nio
from nio.client.async_client import AsyncClient, AsyncClientConfig
from nio.store.database import SqliteStore

from adapters.channel import Misconfigured, Refused, Unreachable
from adapters.matrix.api import Api, Denied, Json, route
from adapters.matrix.login import Identity, Login

log = logging.getLogger(__name__)
# nio warns of routine things, such as each device that it has not met yet.
logging.getLogger("nio").setLevel(logging.ERROR)

_STATE_FIELDS = ("type", "state_key", "sender", "event_id", "origin_server_ts")


class _Client(AsyncClient):
    def _handle_decrypt_to_device(self, to_device_event: nio.ToDeviceEvent) -> nio.ToDeviceEvent | None:
        try:
            return super()._handle_decrypt_to_device(to_device_event)
        except Exception:  # anyone can send these, and one that raised would come back in every sync
            log.exception("Skipped a damaged key message from %s", to_device_event.sender)
            return None


class Device:
    def __init__(self, api: Api, user: str, login: Login, folder: Path) -> None:
        self.api, self.user = api, user
        config = AsyncClientConfig(store=SqliteStore, pickle_key=login.pickle_key)
        self._client = _Client(api.homeserver, user, store_path=str(folder), config=config)
        self._client.restore_login(user, login.device_id, api.token)
        assert self._client.olm
        self._olm: Any = self._client.olm  # mostly unannotated
        self.rooms = self._client.rooms
        self.invitations = self._client.invited_rooms
        self._keys = asyncio.Lock()
        self._sending: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def close(self) -> None:
        self._olm.store.database.close()

    async def publish(self, identity: Identity) -> None:
        """Make sure that the server has this device's keys, signed. A logout removes them."""
        await identity.look_up()
        if identity.device is None:
            self._olm.account.shared = False
            await self._upload_keys()
            await identity.look_up()
        elif self._olm.account.identity_keys["ed25519"] not in identity.device["keys"].values():
            raise Misconfigured(
                "this Matrix login's encryption keys are held by another client or were lost; "
                "set `password`, or an `access_token` from a new login"
            )
        try:
            await identity.sign_device()
        except Denied as refusal:
            log.warning("The Matrix device is not cross-signed. %s", refusal)
        if identity.obstacle:
            log.warning("%s", identity.obstacle)

    async def apply_sync(self, sync: Json) -> None:
        """Take in a sync's keys and room state. nio is spared the messages, which it is slow to validate."""
        rooms = sync.get("rooms", {})
        states = {room: _state(news) for room, news in rooms.get("join", {}).items()}
        changed = {room: {"state": {"events": events}} for room, events in states.items() if events}
        if changed or rooms.get("invite") or sync.get("to_device") or sync.get("device_lists"):
            news = sync | {"rooms": {"join": changed, "invite": rooms.get("invite", {})}}
            if not isinstance(response := nio.SyncResponse.from_dict(news), nio.SyncResponse):
                raise Unreachable("Matrix sent a sync that cannot be read")
            self._client.next_batch = ""  # or nio may take this for a sync that it has seen
            await self._client.receive_response(response)
        # nio overlooks a count of zero, and would then never make new keys.
        if "device_one_time_keys_count" in sync:
            self._olm.uploaded_key_count = sync["device_one_time_keys_count"].get("signed_curve25519", 0)
        for room in rooms.get("leave", ()):
            self.rooms.pop(room, None)
            self.invitations.pop(room, None)

    async def maintain_keys(self) -> None:
        """Replenish one-time keys, and mend broken sessions with other devices."""
        if self._olm.should_upload_keys:
            await self._upload_keys()
        if self._client.should_claim_keys:
            await self._claim_keys(self._client.get_users_for_key_claiming())
        for message in list(self._olm.outgoing_to_device_messages):
            await self._send_to_devices(message.type, message.as_dict())
            self._olm.handle_response(nio.ToDeviceResponse(message))

    def decrypt(self, room: str, event: Json) -> Json | None:
        """The event in the clear, or `None` while its key is missing."""
        if event["type"] != "m.room.encrypted" or not event.get("content"):
            return event
        sealed = nio.Event.parse_encrypted_event(event)
        if not isinstance(sealed, nio.MegolmEvent):
            return event
        try:
            clear: Json = self._olm.decrypt_megolm_event(sealed, room).source
        except nio.EncryptionError:
            return None
        except Exception:  # the plaintext is whatever its sender chose
            log.exception("Skipped the damaged event %s", event["event_id"])
            return event
        return event | {"type": clear.get("type"), "content": clear.get("content")}

    def has_key(self, room: str, sender_key: str, session_id: str) -> bool:
        return bool(self._olm.inbound_group_store.get(room, sender_key, session_id))

    async def fetch(self, room: str, event_id: str) -> Json | None:
        """An event as the server has it, or `None` if it is deleted or hidden."""
        try:
            event = await self.api.call("GET", route("rooms", room, "event", event_id))
        except Denied:
            return None
        return event if event.get("content") else None

    async def send(self, room: str, content: Json, transaction: str, kind: str = "m.room.message") -> str:
        if room not in self.rooms:
            raise Refused(f"Mynah is not in the room {room}; invite it")
        # Clients expect reactions in the clear; ours are only digits.
        if self.rooms[room].encrypted and kind != "m.reaction":
            async with self._sending[room]:
                await self._share_room_key(self.rooms[room])
                sealed: Json = self._olm.group_encrypt(room, {"type": kind, "content": content})
            if "m.relates_to" in content:
                sealed["m.relates_to"] = content["m.relates_to"]
            kind, content = "m.room.encrypted", sealed
        sent = await self.api.call("PUT", route("rooms", room, "send", kind, transaction), content)
        return str(sent["event_id"])

    async def _share_room_key(self, room: nio.MatrixRoom) -> None:
        await self._query_keys(room)
        while self._olm.should_share_group_session(room.room_id):
            self._olm.outbound_group_sessions.pop(room.room_id, None)
            readers = self._readers(room)
            await self._claim_keys(self._olm.get_missing_sessions(list(readers)))
            for _, body in list(self._olm.share_group_session_parallel(room.room_id, list(readers), True)):
                await self._send_to_devices("m.room.encrypted", body)
            await self._query_keys(room)
            # If someone came or went meanwhile, start again with another key.
            self._olm.outbound_group_sessions[room.room_id].shared = readers == self._readers(room)

    def _readers(self, room: nio.MatrixRoom) -> dict[str, set[str]]:
        devices = self._olm.device_store
        return {user: {device.id for device in devices.active_user_devices(user)} for user in room.users}

    async def _query_keys(self, room: nio.MatrixRoom) -> None:
        async with self._keys:
            stale = self._olm.users_for_key_query
            if not (
                users := {user for user in room.users if user in stale or user not in self._olm.tracked_users}
            ):
                return
            stale -= users
            try:
                query = {"device_keys": {user: list[str]() for user in users}}
                answer = await self.api.call("POST", route("keys", "query"), query)
            except BaseException:
                stale |= users
                raise
            changed_meanwhile = stale & users & self._olm.tracked_users
            await self._client.receive_response(nio.KeysQueryResponse.from_dict({"failures": {}} | answer))
            stale |= changed_meanwhile

    async def _claim_keys(self, devices: dict[str, list[str]]) -> None:
        if devices:
            wanted = {user: dict.fromkeys(ids, "signed_curve25519") for user, ids in devices.items()}
            await self._exchange("claim", {"one_time_keys": wanted}, nio.KeysClaimResponse)

    async def _upload_keys(self) -> None:
        keys = self._olm.share_keys()
        self._olm.save_account()  # a key that is published but forgotten would make messages unreadable
        await self._exchange("upload", keys, nio.KeysUploadResponse)

    async def _exchange(self, action: str, body: Json, response_type: Any) -> None:
        answer = await self.api.call("POST", route("keys", action), body)
        await self._client.receive_response(response_type.from_dict({"failures": {}} | answer))

    async def _send_to_devices(self, kind: str, body: Json) -> None:
        await self.api.call("PUT", route("sendToDevice", kind, uuid4().hex), body)


def _state(news: Json) -> list[Json]:
    events = news.get("state", {}).get("events", []) + news.get("timeline", {}).get("events", [])
    return [
        {name: event[name] for name in _STATE_FIELDS} | {"content": content}
        for event in events
        if "state_key" in event and (content := _plain_state(event))
    ]


def _plain_state(event: Json) -> Json | None:
    """nio drops state that it finds odd. That must not hide a member, a public room or encryption."""
    content: Json = event["content"]
    match event["type"], event["state_key"]:
        case "m.room.member", _:
            name, membership = content.get("displayname"), content.get("membership")
            return {
                "membership": membership if membership in ("join", "invite") else "leave",
                "displayname": name if isinstance(name, str) else None,
            }
        case "m.room.join_rules", "":
            return {"join_rule": "invite" if content.get("join_rule") in ("invite", "knock") else "public"}
        case "m.room.encryption", "":
            return {"algorithm": "m.megolm.v1.aes-sha2"}
        case "m.room.name" | "m.room.canonical_alias" | "m.room.history_visibility", "":
            return content
    return None
