"""Turns gateway events into envelopes, in order, after fetching what was said while nobody listened.

Discord replays nothing to a new session. So each chat has a cursor, the id of its last stored message,
and live events wait in a queue until history has been read from there.
"""

import asyncio
import logging
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec

from adapters.channel import ChannelError, Host, Refused
from adapters.discord.api import Api
from adapters.discord.events import (
    BUTTON,
    COMMAND,
    DIRECT,
    Interaction,
    Message,
    Place,
    Translator,
    id_at,
    time_of,
)
from adapters.discord.gateway import Gateway
from adapters.discord.starters import Starters
from adapters.envelope import Envelope
from adapters.events import decoded
from i18n import language_of, speaking, tr, tr_noop
from i18n.languages import ENGLISH

log = logging.getLogger(__name__)

_FIRST_START = "first-start"  # the cursor of every chat that has none of its own
_FIRST_START_GRACE = 60
_SHORTEST_THREAD_LIFE = 3600
_ACKNOWLEDGE_WITHIN = 1.5  # of the 3 seconds that Discord allows
_PAGE = 100
_READERS = 8
_SHOW_MESSAGE, _NO_CHANGE, _ONLY_TO_SENDER = 4, 6, 64
_TAGS = {"en": ["en-US", "en-GB"], "es": ["es-ES", "es-419"], "pt": ["pt-BR"], "zh": ["zh-CN", "zh-TW"]}


class Receiver:
    """One run of the channel."""

    def __init__(self, api: Api, translator: Translator, host: Host, known_users: Sequence[str]) -> None:
        self._api, self._translator, self._host, self._known_users = api, translator, host, known_users
        self._places: dict[str, Place] = {}
        self._starters = Starters(api, translator)
        self._events: asyncio.Queue[tuple[str, Any]] = asyncio.Queue()
        self._tasks = asyncio.TaskGroup()

    async def run(self, gateway: Gateway) -> None:
        if _FIRST_START not in await self._host.cursors():
            await self._host.accept([], {_FIRST_START: str(id_at(time.time() - _FIRST_START_GRACE))})
        try:
            async with self._tasks:
                self._tasks.create_task(gateway.listen(self._host, self._on_event))
                while True:
                    await self._handle(*await self._events.get())
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    def _on_event(self, kind: str, data: Any) -> None:
        if kind != "INTERACTION_CREATE":
            self._events.put_nowait((kind, data))
        elif data["type"] in (COMMAND, BUTTON):  # Discord's deadline leaves no time for a catch-up
            for interaction in decoded(Interaction, [data]):
                self._tasks.create_task(self._interact(interaction))

    async def _handle(self, kind: str, data: Any) -> None:
        match kind:
            case "READY":
                self._tasks.create_task(self._set_menu(data["application"]["id"]))
                await self._catch_up_direct_chats()
            case "GUILD_CREATE" if not data.get("unavailable"):
                await self._catch_up_server(data)
            case "CHANNEL_CREATE" | "CHANNEL_UPDATE" | "THREAD_CREATE" | "THREAD_UPDATE":
                self._remember([data], data.get("guild_id"))
            case "MESSAGE_CREATE":
                await self._on_message(data, edited=False)
            case "MESSAGE_UPDATE" if data.get("edited_timestamp"):  # otherwise a link preview was added
                await self._on_message(data, edited=True)
            case "MESSAGE_DELETE" | "MESSAGE_DELETE_BULK":
                for message_id in data.get("ids") or [data["id"]]:
                    await self._host.deleted(message_id)

    async def _on_message(self, data: Any, *, edited: bool) -> None:
        if data.get("author", {}).get("id") == self._translator.bot_id:
            return
        for message in decoded(Message, [data]):
            place = await self._place(message.channel_id) if message.guild_id else Place(message.channel_id)
            if place and (envelope := await self._envelope(message, place, edited=edited)):
                cursor = {} if edited else _cursor(place, message.author.id, message.id)
                await self._host.accept([envelope], cursor)

    async def _envelope(self, message: Message, place: Place, *, edited: bool = False) -> Envelope | None:
        self._starters.notice(message)
        envelope = self._translator.message(message, place, edited=edited)
        return envelope and await self._starters.added_to(self._named(envelope))

    async def _interact(self, interaction: Interaction) -> None:
        if not (envelope := self._translator.interaction(interaction)):
            return
        storing = self._tasks.create_task(self._host.accept([self._named(envelope)]))
        await asyncio.wait([storing], timeout=_ACKNOWLEDGE_WITHIN)
        # The reply comes as an ordinary message, which outlives both this process and the interaction.
        echo = {"content": envelope.text[:900], "flags": _ONLY_TO_SENDER, "allowed_mentions": {"parse": []}}
        answer = (
            {"type": _SHOW_MESSAGE, "data": echo} if interaction.type == COMMAND else {"type": _NO_CHANGE}
        )
        ids = {"webhook_id": interaction.id, "webhook_token": interaction.token}
        try:
            await self._api.call(
                "POST", "/interactions/{webhook_id}/{webhook_token}/callback", ids=ids, json=answer
            )
        except ChannelError as error:
            log.info("A Discord command runs, but could not be acknowledged: %s", error)

    async def _set_menu(self, application: str) -> None:
        """Admin commands are shown to all, since Mynah's admins need not be the server's."""
        locales = await self._host.locales()
        option = {"type": 3, "name": "text"} | _described(tr_noop("What follows the command"), locales)
        commands = [
            {"name": entry.name, "options": [option]} | _described(entry.description or entry.name, locales)
            for entry in self._host.menu
            if re.fullmatch("[a-z0-9_-]{1,32}", entry.name)
        ]
        try:
            await self._api.call_retrying("PUT", f"/applications/{application}/commands", json=commands[:100])
        except ChannelError as error:
            log.warning("Discord's slash commands could not be set: %s", error)

    def _named(self, envelope: Envelope) -> Envelope:
        """In a thread, the room's name is its parent's."""
        if not envelope.address.thread:
            return envelope
        room = self._places.get(envelope.address.chat)
        return msgspec.structs.replace(envelope, chat_name=(room and room.name) or "")

    def _remember(self, channels: Iterable[Any], guild_id: str | None) -> list[Place]:
        places = decoded(Place, (data | {"guild_id": guild_id} for data in channels))
        self._places |= {place.id: place for place in places}
        return places

    async def _place(self, channel_id: str) -> Place | None:
        if channel_id not in self._places:
            with suppress(Refused):
                data = await self._api.call_retrying("GET", "", channel=channel_id)
                self._remember([data], data.get("guild_id"))
        return self._places.get(channel_id)

    async def _catch_up_direct_chats(self) -> None:
        """A bot cannot list its direct chats, so read those seen before and those of configured users."""
        cursors = await self._host.cursors()
        users = {key.removeprefix("user:") for key in cursors if key.startswith("user:")}
        users.update(self._known_users)

        async def catch_up() -> None:
            while users:
                user = users.pop()
                chat, _, after = cursors.get(f"user:{user}", f":{cursors[_FIRST_START]}").partition(":")
                with suppress(Refused):  # a mistyped id, or a closed account
                    await self._catch_up_with(user, chat, after)

        await asyncio.wait([self._tasks.create_task(catch_up()) for _ in range(_READERS)])

    async def _catch_up_with(self, user: str, chat: str, after: str) -> None:
        if chat:
            with suppress(Refused):  # the chat may be that of an earlier bot account
                await self._read_history(Place(chat), after, user)
                return
        opened = await self._api.call_retrying("POST", "/users/@me/channels", json={"recipient_id": user})
        await self._host.accept([], _cursor(Place(opened["id"]), user, after))
        await self._read_history(Place(opened["id"]), after, user)

    async def _catch_up_server(self, guild: Any) -> None:
        bot_id = self._translator.bot_id
        cursors, allowed = await self._host.cursors(), await self._host.allowed_rooms()
        self._translator.bot_roles |= {
            role["id"] for role in guild["roles"] if role.get("tags", {}).get("bot_id") == bot_id
        }
        start = max(int(cursors[_FIRST_START]), id_at(datetime.fromisoformat(guild["joined_at"]).timestamp()))
        rooms = self._remember(guild["channels"], guild["id"])
        threads = self._remember(guild["threads"], guild["id"])
        for room in rooms:
            unread_for = time.time() - time_of(cursors.get(room.id, start))
            if room.id in allowed and unread_for > _SHORTEST_THREAD_LIFE:
                with suppress(Refused):
                    archive = await self._api.call_retrying(
                        "GET", "/threads/archived/public", channel=room.id
                    )
                    threads += self._remember(archive["threads"], guild["id"])
        for place in rooms + threads:
            after = cursors.get(place.id, str(start))
            if place.room in allowed and int(place.last_message_id or 0) > int(after):
                try:
                    await self._read_history(place, after)
                except Refused as error:
                    log.warning("What was missed in #%s cannot be read: %s", place.name, error)

    async def _read_history(self, place: Place, after: str, user: str = "") -> None:
        while page := await self._api.call_retrying(
            "GET", "/messages", channel=place.id, params={"after": after, "limit": _PAGE}
        ):
            page.sort(key=lambda data: int(data["id"]))
            after = page[-1]["id"]
            envelopes = [await self._envelope(message, place) for message in decoded(Message, page)]
            await self._host.accept(list(filter(None, envelopes)), _cursor(place, user, after))
            if len(page) < _PAGE:
                return


def _cursor(place: Place, user: str, message_id: str) -> dict[str, str]:
    return {f"user:{user}": f"{place.id}:{message_id}"} if place.type == DIRECT else {place.id: message_id}


def _described(description: str, locales: Mapping[str, str]) -> dict[str, Any]:
    """Each app shows its own language if that is in use here, and else the home's."""

    def said_in(locale: str) -> str:
        with speaking(locale):
            return tr(description)[:100]

    others = {language_of(locale) or ENGLISH for locale in locales.values()} - {
        language_of(locales[""]) or ENGLISH
    }
    by_tag = {
        tag: said_in(language) for language in sorted(others) for tag in _TAGS.get(language, [language])
    }
    return {"description": said_in(locales[""])} | ({"description_localizations": by_tag} if by_tag else {})
