"""Carries previews, downloads and questions about rooms to the node that holds the channel."""

import asyncio
import secrets
import time
from typing import Any, NoReturn, Protocol

from msgspec import Raw, convert, msgpack

from adapters.channel import (
    Channel,
    ChannelError,
    Limits,
    OutcomeUnknown,
    Preview,
    RateLimited,
    Refused,
    Unreachable,
)
from adapters.envelope import Address, Attachment, Sender
from adapters.page import Page
from bot.app import App
from bot.gateway.channels import ChannelRunner
from memory.postgres import parcels
from memory.postgres.membership import Lease
from memory.postgres.store import PostgresStore

# The methods that can be asked for: their arguments, and how many seconds they may take.
CALLS: dict[str, tuple[Any, float]] = {
    "preview": (tuple[Address, Preview], 15),
    "typing": (tuple[Address], 5),
    "is_member": (tuple[str, str], 30),
    "sender": (tuple[str], 30),
    "described": (tuple[Attachment], 30),
    "download": (tuple[Attachment, int], 300),
}
ERRORS = {error.__name__: error for error in (Unreachable, OutcomeUnknown, Refused)}
# What an adapter declares of itself, such as `has_previews`.
TRAITS = [name for name, value in vars(Channel).items() if not (name.startswith("_") or callable(value))]
PREVIEW_WAIT = 2  # seconds that a preview may wait for its turn; the reply's end waits for it in turn


class Leases(Protocol):
    """What a node knows of who holds each channel."""

    @property
    def worker(self) -> int: ...

    def holds(self, name: str) -> bool: ...

    def lease(self, name: str) -> Lease | None: ...


class Relay:
    def __init__(self, app: App, store: PostgresStore, node: Leases) -> None:
        self._app = app
        self._store = store
        self._node = node
        self._waiting: dict[str, asyncio.Future[None]] = {}

    def start(self) -> None:
        self._store.signals.listen("asked", self._asked)
        self._store.signals.listen("told", self._told)

    async def ask(self, channel: str, method: str, *arguments: object) -> Any:
        node = self._node
        key = secrets.token_hex(8)
        if not (lease := node.lease(channel)) or lease.worker == node.worker:
            raise Unreachable(f"{channel} is not connected")

        def is_still_held() -> bool:
            return (now := node.lease(channel)) is not None and now.worker == lease.worker

        told = self._waiting[key] = asyncio.get_running_loop().create_future()
        deadline = time.monotonic() + CALLS[method][1]
        try:
            await self._post(key, (method, arguments), "asked", channel, key)
            while not told.done() and is_still_held() and time.monotonic() < deadline:
                await asyncio.wait([told], timeout=0.5)
        finally:
            del self._waiting[key]
        if not (answer := await self._store.read(parcels.collect, f"re:{key}")):
            withdrawn = await self._store.read(parcels.collect, key)
            raise (Unreachable if withdrawn else OutcomeUnknown)(f"the node that holds {channel} is silent")
        error, value = msgpack.decode(answer)
        if error:
            raise RateLimited(value) if error == RateLimited.__name__ else ERRORS[error](value)
        return value

    def _told(self, key: str) -> None:
        if (told := self._waiting.get(key)) and not told.done():
            told.set_result(None)

    def _asked(self, channel: str, key: str) -> None:
        if self._node.holds(channel):
            self._app.tasks.spawn(self._answer(self._app.channels[channel], key))

    async def _answer(self, runner: ChannelRunner, key: str) -> None:
        if not (request := await self._store.read(parcels.collect, key)):
            return
        method, packed = msgpack.decode(request, type=tuple[str, Raw])
        arguments = msgpack.decode(packed, type=CALLS[method][0])
        try:
            if method == "preview":
                await self._wait_for_turn(runner, arguments[0])
            if not self._node.holds(runner.name):
                raise Unreachable(f"{runner.name} is not connected")
            answer = "", await getattr(runner.channel, method)(*arguments)
        except RateLimited as error:
            if isinstance(arguments[0], Address):
                runner.pace(arguments[0]).block(error.retry_after)
            answer = RateLimited.__name__, error.retry_after
        except ChannelError as error:
            answer = next((n for n in ERRORS if isinstance(error, ERRORS[n])), Refused.__name__), str(error)
        await self._post(f"re:{key}", answer, "told", key)

    async def _wait_for_turn(self, runner: ChannelRunner, address: Address) -> None:
        """Only this node knows of earlier replies that are on their way, and of the chat's allowance."""
        try:
            async with asyncio.timeout(PREVIEW_WAIT):
                await self._app.delivery.until_idle(str(address))
                await runner.pace(address).preview()
        except TimeoutError:
            raise Unreachable("the chat is busy") from None

    async def _post(self, key: str, content: object, topic: str, *details: str) -> None:
        await self._store.read(
            parcels.post, key, msgpack.encode(content), self._store.notice(topic, *details)
        )


class RemoteChannel(Channel):
    """Stands in for an adapter that runs on another node."""

    def __init__(self, unconnected: Channel, relay: Relay) -> None:
        super().__init__(unconnected.name, unconnected.config, unconnected.folder)
        self._unconnected = unconnected
        self._relay = relay
        for trait in TRAITS:
            setattr(self, trait, getattr(unconnected, trait))

    def limits(self, address: Address) -> Limits:
        return self._unconnected.limits(address)

    def paginate(self, markdown: str) -> list[Page]:
        return self._unconnected.paginate(markdown)

    async def _not_here(self, *_: Any, **__: Any) -> NoReturn:
        raise Unreachable(f"this node does not hold {self.name}")

    run = send = delete = find = direct_chat = _not_here

    async def preview(self, address: Address, preview: Preview) -> str | None:
        standing: str | None = await self._relay.ask(self.name, "preview", address, preview)
        return standing

    async def typing(self, address: Address) -> None:
        await self._relay.ask(self.name, "typing", address)

    async def described(self, attachment: Attachment) -> Attachment:
        if type(self._unconnected).described is Channel.described:
            return attachment
        return convert(await self._relay.ask(self.name, "described", attachment), Attachment)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return bytes(await self._relay.ask(self.name, "download", attachment, max_bytes))

    async def is_member(self, chat: str, user_id: str) -> bool:
        return bool(await self._relay.ask(self.name, "is_member", chat, user_id))

    async def sender(self, user_id: str) -> Sender | None:
        found: Sender | None = convert(await self._relay.ask(self.name, "sender", user_id), Sender | None)
        return found
