"""Shows previews of a reply while it is being written. They are best effort: the outbox sends the reply."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Sequence

from sqlalchemy import Connection

from adapters.channel import Channel, ChannelError, Preview, RateLimited, Refused, Unreachable
from adapters.envelope import Address
from adapters.page import Page
from bot.gateway.channels import ChannelRunner, Channels
from bot.gateway.delivery import Delivery
from bot.gateway.sending import UNCONFIRMED, is_unconfirmed, paginate
from bot.tasks import at_most
from memory import inbox, locks, outbox
from memory.inbox import Superseded, Turn
from memory.outbox import OutboxMessage
from memory.store import Store

log = logging.getLogger(__name__)
TYPING_AFTER = 0.4  # a reply that begins sooner needs no indicator


class ReplyStream:
    def __init__(self, turn: Turn, store: Store, channels: Channels, delivery: Delivery) -> None:
        self._store = store
        self._channels = channels
        self._delivery = delivery
        self._turn = turn
        self._text = ""
        self._tools: Sequence[str] = ()
        self._recipient = ""
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._writing = asyncio.Lock()
        self._resting = False
        self._key = secrets.token_hex(10)  # the previews' idempotency key
        self._unconfirmed: str | None = None  # the placeholder id, stored before the first preview is sent

    def begin(self, recipient: str) -> None:
        """Start typing and previews. Without this call the stream shows nothing."""
        self._recipient = recipient
        self._resting = False
        if self._task is None and (runner := self._channels.serving(self._turn.address)):
            self._task = asyncio.create_task(self._run(runner, Address.parse(self._turn.address)))

    def show(self, text: str, tools: Sequence[str] = ()) -> None:
        """`text` is all of the reply so far, and `tools` are those at work."""
        self._text = text
        self._tools = tools
        self._resting = False
        self._changed.set()

    def rest(self) -> None:
        """Show nothing new until the next `show`."""
        self._resting = True

    async def close(self) -> None:
        """A preview that is on its way is waited for, so that it cannot arrive after the final text."""
        if task := self._task:
            try:
                async with self._writing:
                    pass
            finally:  # also if the turn is stopped meanwhile, or it would show typing for ever
                task.cancel()
                self._task = None
            await asyncio.wait([task])

    async def give_way(self, write: Callable[[Connection, str | None], object]) -> None:
        """End the preview, so that the rest of the reply comes below the next message.

        `write` is given the preview's id, if one stands, and queues the message that takes its place.
        """

        def hand_over(db: Connection) -> None:
            inbox.change(db, self._turn, preview_id=None)
            write(db, self._turn.preview_id)

        was_running = self._task is not None
        await self.close()
        await self._store.write(hand_over)
        self._turn.preview_id = None
        self._text = ""
        self._tools = ()
        self._key = secrets.token_hex(10)
        self._unconfirmed = None
        if was_running:
            self.begin(self._recipient)

    async def _run(self, runner: ChannelRunner, address: Address) -> None:
        if is_unconfirmed(self._turn.preview_id):  # after a crash; delivery will look for it
            return
        limits = runner.channel.limits(address)
        has_previews = runner.channel.has_previews
        shown = False
        refresh_after = TYPING_AFTER if limits.typing_interval else None
        while True:
            await at_most(refresh_after, self._changed.wait() if has_previews else asyncio.Event().wait())
            # A draft can block the sender's keyboard, so it is left to fade while a tool takes its time.
            fades = bool(limits.preview_lifetime and self._tools and not self._changed.is_set())
            self._changed.clear()
            began = time.monotonic()
            try:
                if self._resting:
                    pass
                elif has_previews and (self._text or self._tools) and not fades:
                    await self._preview(runner, address)
                    shown = True
                    await asyncio.sleep(limits.preview_interval - (time.monotonic() - began))
                elif limits.typing_interval and not runner.pace(address).blocked:
                    await runner.channel.typing(address)
            except RateLimited as error:
                runner.pace(address).block(error.retry_after)
                self._changed.set()
            except Unreachable:
                await asyncio.sleep(max(limits.preview_interval, 1))
            except Superseded:
                return
            except Exception as error:  # another try could leave a second preview in the chat
                log.warning("previews have stopped: %s", error, exc_info=not isinstance(error, ChannelError))
                return
            lifetime = limits.preview_lifetime
            refresh_after = (lifetime and lifetime / 2) if shown and not fades else limits.typing_interval

    async def _preview(self, runner: ChannelRunner, address: Address) -> None:
        turn = self._turn
        await self._delivery.until_idle(turn.address)  # earlier replies come first
        await runner.pace(address).preview()
        self._changed.clear()
        tools = self._tools
        if not (page := await self._last_page(runner.channel)):
            return
        preview = Preview(
            key=self._key,
            page=page,
            replaces=turn.preview_id,
            recipient=self._recipient,
            answers=turn.source_id if turn.is_from_person else "",
            tools=tools,
        )
        if runner.channel.limits(address).previews_stay and not (turn.preview_id or self._unconfirmed):
            self._unconfirmed = f"{UNCONFIRMED}{self._key} {time.time()}"
            await self._store_id(self._unconfirmed)
        async with self._writing:
            turn.preview_id = preview.replaces or self._unconfirmed  # kept if the outcome is unknown
            try:
                preview_id = await runner.channel.preview(address, preview)
            except (RateLimited, Refused, Unreachable):
                turn.preview_id = preview.replaces
                raise
            # The reply must replace it even if storing fails.
            turn.preview_id = preview_id or preview.replaces
            if preview_id and preview_id != preview.replaces:
                await self._keep(preview_id)

    async def _last_page(self, channel: Channel) -> Page | None:
        text = self._text
        if self._tools and not channel.reports_tools:
            names = ", ".join(f"`{name}`" for name in self._tools)
            text = f"{text}\n\n⚙ {names}…".lstrip()
        if not text:
            return Page("")  # there are only tools to report
        pages = await paginate(channel, await self._delivery.output.preview(self._turn.address, text))
        return pages[-1] if pages else None

    async def _store_id(self, preview_id: str) -> None:
        change = locks.under(inbox.change, locks.scope(self._turn.scope))
        await self._store.write(change, self._turn, preview_id=preview_id)

    async def _keep(self, preview_id: str) -> None:
        try:
            await self._store_id(preview_id)
        except Superseded:
            removal = OutboxMessage(address=self._turn.address, text="", replaces=preview_id)
            await self._store.write(outbox.add, removal)
            raise
