"""The sync loop. Its token is committed together with the messages that it covers."""

import logging
import time
from contextlib import suppress

import msgspec
from msgspec import Struct

from adapters.channel import ChannelError, Host
from adapters.envelope import Envelope, Sender
from adapters.matrix.api import Denied, Json, route
from adapters.matrix.chats import direct_id, sole_partner
from adapters.matrix.device import Device
from adapters.matrix.events import Translator
from adapters.page import Page
from i18n import speaking, tr, tr_noop

log = logging.getLogger(__name__)

POLL_SECONDS = 25
MISSING_KEY_SECONDS = 45  # seconds without a message's key before its sender is told
_HOLD_SECONDS = 7 * 86400
_MOST_HELD = 1000
_NOTHING = {"not_types": ["*"]}
_FILTER = msgspec.json.encode(
    {
        "presence": _NOTHING,
        "account_data": _NOTHING,
        "room": {"ephemeral": _NOTHING, "account_data": _NOTHING, "timeline": {"limit": 30}},
    }
).decode()
_MESSAGES = ("m.room.message", "m.room.encrypted", "m.reaction")
_NO_KEY = tr_noop(
    "I cannot decrypt your message, because your app has not given me its key. I will answer "
    "if the key arrives. Otherwise, please send it again; in Element, type /discardsession "
    "first."
)


class Undecrypted(Struct, array_like=True):
    """A message that is waiting for its key."""

    room: str
    event_id: str
    sender: str
    sender_key: str
    session_id: str
    since: float
    told: bool = False


class Syncer:
    def __init__(self, channel: str, device: Device, host: Host, cursors: dict[str, str]) -> None:
        self._channel, self._device, self._host = channel, device, host
        self._token_name, self._held_name = f"sync {device.user}", f"held {device.user}"
        self._stored_held = cursors.get(self._held_name, "[]")
        self._held = msgspec.json.decode(self._stored_held, type=list[Undecrypted])
        self._since = cursors.get(self._token_name)
        self._is_first = True
        self._unanswered: set[str] = set()
        self.previews: dict[str, Page] = {}  # the previews known to exist, with what each shows

    async def step(self) -> None:
        since = self._since
        query: dict[str, str | int] = {"filter": _FILTER, "since": since} if since else {"filter": _FILTER}
        query |= {"full_state": "true"} if self._is_first else {"timeout": POLL_SECONDS * 1000}
        sync = await self._device.api.call("GET", route("sync"), None, **query)
        await self._device.apply_sync(sync)

        events = await self._take_held() if self._is_first or sync.get("to_device") else []
        if since:  # what was said before the very first start is not for us to answer
            for room, news in sync.get("rooms", {}).get("join", {}).items():
                events += [(room, event) for event in await self._timeline(room, news, since)]
        envelopes = await self._translate(events)
        await self._report_joins(events)
        self._held = [held for held in self._held if held.since > time.time() - _HOLD_SECONDS][-_MOST_HELD:]
        deleted = {_redacted(event) for _, event in events} - {""}
        for event_id in deleted:
            self.previews.pop(event_id, None)
            await self._host.deleted(event_id)
        held = msgspec.json.encode(self._held).decode()
        # Most syncs bring only echoes of Mynah's own replies. Reading those again costs less than a commit.
        if envelopes or self._is_first or held != self._stored_held:
            kept = [envelope for envelope in envelopes if envelope.id not in deleted]
            await self._host.accept(kept, {self._token_name: sync["next_batch"], self._held_name: held})
        self._since = sync["next_batch"]
        self._stored_held = held
        self._is_first = False

    async def tidy(self) -> None:
        """What follows each sync, once the device's keys are published."""
        await self._device.maintain_keys()
        await self._answer_invitations()
        await self._tell_of_missing_keys()

    async def _timeline(self, room: str, news: Json, since: str) -> list[Json]:
        """All new events, oldest first. A sync holds only the last few, and for a new room also old ones."""
        timeline = news.get("timeline", {})
        events: list[Json] = timeline.get("events", [])
        position = timeline.get("prev_batch") if timeline.get("limited") else None
        while position and not any(self._membership(event) == "invite" for event in events):
            query: dict[str, str | int] = {"dir": "b", "from": position, "limit": 200}
            # Having just joined, go back to the invitation, which came in an earlier sync.
            if not any(self._membership(event) == "invite join" for event in events):
                query["to"] = since
            try:
                page = await self._device.api.call("GET", route("rooms", room, "messages"), None, **query)
            except Denied as refusal:
                log.warning("Cannot catch up in %s. %s", room, refusal)
                break
            events = page["chunk"][::-1] + events
            position = page.get("end") if page.get("end") != position else None
        starts = [n for n, event in enumerate(events) if self._membership(event) in ("invite", "join")]
        return events[max(starts, default=0) :]

    def _membership(self, event: Json) -> str:
        """How the event brings the bot into the room: "invite", "invite join" or, uninvited, "join"."""
        if event["type"] != "m.room.member" or event.get("state_key") != self._device.user:
            return ""
        now = event["content"].get("membership")
        before = event.get("unsigned", {}).get("prev_content", {}).get("membership")
        if now == before or now not in ("invite", "join"):
            return ""
        return "invite join" if before == "invite" else str(now)

    async def _report_joins(self, events: list[tuple[str, Json]]) -> None:
        for room_id, event in events:
            room = self._device.rooms.get(room_id)
            if self._membership(event) == "invite join" and room and not sole_partner(room):
                await self._host.added(room_id, room.name or room.canonical_alias or "")

    async def _take_held(self) -> list[tuple[str, Json]]:
        ready = []
        for held in list(self._held):
            if not self._device.has_key(held.room, held.sender_key, held.session_id):
                continue
            event = await self._device.fetch(held.room, held.event_id)
            if not event or self._device.decrypt(held.room, event):
                self._held.remove(held)
                ready += [(held.room, event)] if event else []
        return ready

    async def _translate(self, events: list[tuple[str, Json]]) -> list[Envelope]:
        me = self._device.user
        events = [(room, each) for room, each in events if each["type"] in _MESSAGES and each["sender"] != me]
        if not events:
            return []
        translator = Translator(
            self._channel, self._device, self._host.menu, await self._host.allowed_rooms()
        )
        envelopes = []
        for room, event in events:
            if room not in self._device.rooms:
                continue
            if not (clear := self._device.decrypt(room, event)):
                key = event["content"]["sender_key"], event["content"]["session_id"]
                self._held.append(Undecrypted(room, event["event_id"], event["sender"], *key, time.time()))
            elif envelope := await translator.envelope(self._device.rooms[room], clear):
                envelopes.append(envelope)
        return envelopes

    async def _answer_invitations(self) -> None:
        """A stranger's invitation stays open, and is taken up if that person is admitted later."""
        for room, invitation in list(self._device.invitations.items()):
            if invitation.inviter and await self._host.admits(invitation.inviter):
                try:
                    await self._device.api.call("POST", route("join", room), {})
                    del self._device.invitations[room]
                except ChannelError as error:  # one room out of reach must not stop the others
                    log.warning("Cannot join %s. %s", room, error)
                    if isinstance(error, Denied):
                        del self._device.invitations[room]
            elif room not in self._unanswered:
                self._unanswered.add(room)
                log.warning("%s invited Mynah to %s, but is not in `allow`", invitation.inviter, room)
                if inviter := invitation.inviter:
                    await self._host.invited(Sender(inviter, invitation.user_name(inviter) or inviter))

    async def _tell_of_missing_keys(self) -> None:
        overdue = [
            held for held in self._held if not held.told and time.time() > held.since + MISSING_KEY_SECONDS
        ]
        for held in {held.room: held for held in overdue}.values():
            log.warning("No key has come for a message from %s in %s", held.sender, held.room)
            room = self._device.rooms.get(held.room)
            if room and sole_partner(room) == held.sender:
                locales = await self._host.locales()
                with speaking(locales.get(direct_id(held.sender, held.room), locales[""])):
                    notice: Json = {"msgtype": "m.notice", "body": tr(_NO_KEY), "m.mentions": {}}
                with suppress(ChannelError):
                    await self._device.send(held.room, notice, f"no-key-{held.event_id}")
        for held in overdue:
            held.told = True


def _redacted(event: Json) -> str:
    """The id of the event that this one deletes. Where it is written depends on the room's version."""
    if event["type"] != "m.room.redaction":
        return ""
    return str(event.get("redacts") or event["content"].get("redacts", ""))
