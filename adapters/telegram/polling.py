"""Receives updates. Telegram forgets one when a later poll passes its id, so that waits for the commit."""

import asyncio
import logging
import math
import re
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any

from adapters.channel import ChannelError, Host, MenuEntry, RateLimited, Refused
from adapters.events import decoded
from adapters.telegram.api import Api, Conflict
from adapters.telegram.updates import Translator, Update
from i18n import language_of, speaking, tr
from i18n.languages import ENGLISH

log = logging.getLogger(__name__)

POLL_SECONDS, POLL_GRACE = 25, 10.0
MENU_SECONDS = 30  # between looks at the chats' languages, and at who is an admin
CONFLICT_PAUSE = 1.0
RIVAL_MEMORY = 120.0
_KINDS = ["message", "edited_message", "callback_query", "stopped_message_generation", "my_chat_member"]
_RIVAL = "another program is polling with this bot's token; stop it, or give Mynah a bot of its own"


class Poller:
    def __init__(self, api: Api, translator: Translator) -> None:
        self._api, self._translator = api, translator
        self._background: set[asyncio.Task[Any]] = set()
        # For each chat, its menu's language and whether that is an admin's. "" stands for all other chats.
        self._menus: dict[str, tuple[str, bool]] = {}
        self._menus_due = -math.inf
        self._last_conflict = self._rival_until = -math.inf

    async def run(self, host: Host) -> None:
        try:
            updates = await self._poll(host, None, 0)  # no wait, so that health is known at once
            while True:
                await self._deliver(host, updates)
                if time.monotonic() >= self._menus_due:
                    self._menus_due = math.inf
                    self._in_background(self._set_menus(host))
                # No offset is kept past its poll: after an idle week the ids start again at random.
                updates = await self._poll(
                    host, updates[-1]["update_id"] + 1 if updates else None, POLL_SECONDS
                )
        finally:
            for task in self._background:
                task.cancel()

    async def _poll(self, host: Host, offset: int | None, seconds: int) -> list[dict[str, Any]]:
        conflicts = 0
        while True:
            try:
                updates: list[dict[str, Any]] = await self._api.call(
                    "getUpdates",
                    wait=seconds + POLL_GRACE,
                    offset=offset,
                    timeout=seconds,
                    allowed_updates=_KINDS,
                )
            except RateLimited as limit:
                host.troubled(str(limit))
                await asyncio.sleep(limit.retry_after)
            except Conflict as conflict:
                if "webhook" in str(conflict).lower():
                    await self._api.call("deleteWebhook", drop_pending_updates=False)
                else:
                    self._note_conflict(after_success=not conflicts)
                    host.troubled(_RIVAL)
                await asyncio.sleep(CONFLICT_PAUSE * 2 ** min(conflicts, 3))
                conflicts += 1
            else:
                if time.monotonic() >= self._rival_until:
                    host.receiving()
                return updates

    def _note_conflict(self, *, after_success: bool) -> None:
        """One run of conflicts is an old process shutting down. If they recur, another program is polling."""
        now = time.monotonic()
        if after_success and now - self._last_conflict < RIVAL_MEMORY:
            self._rival_until = now + RIVAL_MEMORY
        self._last_conflict = now

    async def _deliver(self, host: Host, updates: list[dict[str, Any]]) -> None:
        envelopes, presses = [], []
        for update in decoded(Update, updates):
            if message := update.message or update.edited_message:
                if message.migrate_to_chat_id:
                    await host.moved(str(message.chat.id), str(message.migrate_to_chat_id))
                may_mention = "@" in (message.text or message.caption) or message.rich_message
                if may_mention and not self._translator.username:
                    self._translator.username = (await self._api.call("getMe"))["username"].lower()
            if (change := update.my_chat_member) and change.joins_a_group:
                await host.added(str(change.chat.id), change.chat.title)
            if update.callback_query:
                presses.append(update.callback_query.id)
            if envelope := self._translator.envelope(update):
                envelopes.append(envelope)
        if envelopes:
            await host.accept(envelopes)
        for press in presses:
            self._in_background(self._api.call("answerCallbackQuery", callback_query_id=press))

    async def _set_menus(self, host: Host) -> None:
        """An admin's chat has a menu of its own, and so has one that is not in the home's language."""
        pause = 0
        try:
            languages = {chat: language_of(one) or ENGLISH for chat, one in (await host.locales()).items()}
            own = [chat for chat, language in languages.items() if language != languages[""]]
            admins = await host.admins()
            for chat in dict.fromkeys(["", *sorted(admins), *own, *self._menus]):
                wanted = languages.get(chat, languages[""]), chat in admins
                if wanted != self._menus.get(chat):
                    await self._set_menu(host.menu, chat, *wanted)
            pause = MENU_SECONDS
        finally:
            self._menus_due = time.monotonic() + pause

    async def _set_menu(self, menu: Sequence[MenuEntry], chat: str, language: str, is_admin: bool) -> None:
        with speaking(language):
            commands = [
                {"command": entry.name, "description": tr(entry.description)[:256] or entry.name}
                for entry in menu
                if re.fullmatch("[a-z0-9_]{1,32}", entry.name) and (is_admin or not entry.admin_only)
            ][:100]
        if not chat:
            await self._api.call("setMyCommands", commands=commands)
        else:
            with suppress(Refused):  # as for an admin who has not written to the bot yet
                await self._api.call(
                    "setMyCommands", commands=commands, scope={"type": "chat", "chat_id": chat}
                )
        self._menus[chat] = language, is_admin

    def _in_background(self, work: Coroutine[Any, Any, Any]) -> None:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._background.discard(task)
        if not task.cancelled() and (error := task.exception()):
            level = logging.INFO if isinstance(error, ChannelError) else logging.ERROR
            log.log(level, "A Telegram menu or button call failed: %r", error)
