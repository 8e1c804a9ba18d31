"""The web chat and the HTTP API as channels. What is sent is kept, since nobody need be connected."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from adapters.channel import Outgoing, Preview, Refused
from adapters.envelope import Address, Attachment
from adapters.local import LocalChannel
from i18n import english


@dataclass(eq=False)
class Watcher:
    """An open connection that follows one address."""

    address: Address
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    news: int = 0  # counts the changes, other than a preview that grew


class WebChannel(LocalChannel):
    def __init__(
        self, name: str, home: Path, keep: Callable[[Address, Outgoing, str], Awaitable[None]]
    ) -> None:
        """`keep` stores a message, once for each key, or in place of the one whose key it is given."""
        super().__init__(name, home / "channels" / name)
        self._home = home
        self.previews: dict[Address, Preview] = {}
        self._keep = keep
        self._watchers: set[Watcher] = set()

    @contextmanager
    def watching(self, address: Address) -> Iterator[Watcher]:
        self._watchers.add(watcher := Watcher(address))
        try:
            yield watcher
        finally:
            self._watchers.remove(watcher)

    def is_watched(self, address: Address) -> bool:
        return any(watcher.address == address for watcher in self._watchers)

    def wake(self, address: Address, *, news: bool = True) -> None:
        for watcher in self._watchers:
            if watcher.address == address:
                watcher.news += news
                watcher.woken.set()

    async def send(self, address: Address, message: Outgoing) -> str:
        await self._keep(address, message, "")
        if message.replaces:
            self.previews.pop(address, None)
        self.wake(address)
        return message.key

    async def edit(self, address: Address, message_id: str, message: Outgoing) -> None:
        await self._keep(address, message, message_id)
        self.wake(address)

    async def preview(self, address: Address, preview: Preview) -> str | None:
        self.wake(address, news=address not in self.previews)
        self.previews[address] = preview
        return preview.key

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        """An upload is already here: its handle is its path below the home, and its size is known."""
        try:
            return await asyncio.to_thread((self._home / attachment.handle).read_bytes)
        except FileNotFoundError:
            raise Refused(english("the file no longer exists")) from None

    async def delete(self, address: Address, message_id: str) -> None:
        self.previews.pop(address, None)
        self.wake(address)
