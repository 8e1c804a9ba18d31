"""The names of people and groups, which Feishu's events leave out, and who is in a group."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from adapters.channel import Misconfigured
from adapters.feishu.api import Api, Denied, checked_id

_NAME_SECONDS, _RETRY_SECONDS = 86_400, 600


class Directory:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._names: dict[str, tuple[float, str]] = {}

    async def name(self, user: str, chat: str) -> str:
        """Somebody from another organisation is not in the contacts, but their group lists them."""

        async def in_contacts() -> str:
            return str((await self._api.read(f"contact/v3/users/{checked_id(user)}"))["user"].get("name", ""))

        async def in_room() -> str:
            return (await self.members(chat)).get(user, "") if chat.startswith("oc_") else ""

        return await self._kept(user, in_contacts) or await self._kept(f"{chat}/{user}", in_room) or user

    async def room_name(self, chat: str) -> str:
        async def look_up() -> str:
            return (await self._api.read(f"im/v1/chats/{checked_id(chat)}")).get("name") or ""

        return await self._kept(chat, look_up)

    async def members(self, chat: str) -> dict[str, str]:
        """Right now, each with their name."""
        pages = self._api.pages(f"im/v1/chats/{checked_id(chat)}/members", page_size=100)
        return {each["member_id"]: each.get("name", "") async for page in pages for each in page}

    async def _kept(self, key: str, look_up: Callable[[], Awaitable[str]]) -> str:
        ends, name = self._names.get(key, (0.0, ""))
        if ends <= time.monotonic():
            with suppress(Denied, Misconfigured):  # a message is worth more than a name
                name = await look_up()
            self._names[key] = time.monotonic() + (_NAME_SECONDS if name else _RETRY_SECONDS), name
        return name
