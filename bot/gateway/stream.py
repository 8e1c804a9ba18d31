"""Shows a reply while it is being written. Nothing depends on it: the final text leaves by the outbox."""

import asyncio
import logging
import secrets
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from adapters.channel import ChannelError, Preview, RateLimited, Refused, Unreachable
from adapters.envelope import Address
from bot.gateway.channels import Link
from bot.gateway.sending import UNCONFIRMED, is_unconfirmed, paginate
from memory import inbox, outbox
from memory.inbox import Superseded, Turn
from memory.outbox import Letter

if TYPE_CHECKING:
    from bot.app import App

log = logging.getLogger(__name__)
TYPING_AFTER = 0.4  # a reply that begins sooner needs no indicator


class ReplyStream:
    def __init__(self, app: "App", turn: Turn) -> None:
        self._app = app
        self._turn = turn
        self._text = ""
        self._recipient = ""
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._writing = asyncio.Lock()
        self._resting = False
        self._key = secrets.token_hex(10)
        self._unconfirmed: str | None = None  # what was stored before the first preview with this key

    def begin(self, recipient: str) -> None:
        """Start typing and previews. Without this call the stream shows nothing."""
        self._recipient, self._resting = recipient, False
        if self._task is None and (link := self._app.links.get(self._turn.address.partition(":")[0])):
            self._task = asyncio.create_task(self._run(link, Address.parse(self._turn.address)))

    def show(self, text: str) -> None:
        """`text` is all of the reply so far."""
        self._text, self._resting = text, False
        self._changed.set()

    def rest(self) -> None:
        """Show nothing new until the next `show`."""
        self._resting = True

    async def close(self) -> None:
        """A preview that is on its way is waited for, so that it cannot arrive after the final text."""
        if task := self._task:
            async with self._writing:
                task.cancel()
            self._task = None
            await asyncio.wait([task])

    async def take_down(self) -> None:
        """Remove the preview, so that the rest of the reply comes below the next message."""
        was_running = self._task is not None
        await self.close()
        if self._turn.preview_id:
            await self._app.store.write(self._drop_preview)
        self._text, self._key, self._unconfirmed = "", secrets.token_hex(10), None
        if was_running:
            self.begin(self._recipient)

    async def _run(self, link: Link, address: Address) -> None:
        if is_unconfirmed(self._turn.preview_id):  # after a crash; delivery will look for it
            return
        limits = link.channel.limits(address)
        shown, patience = False, TYPING_AFTER if limits.typing_interval else None
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await self._changed.wait()
            self._changed.clear()
            began = time.monotonic()
            try:
                if self._resting:
                    pass
                elif self._text:
                    await self._preview(link, address)
                    shown = True
                    await asyncio.sleep(limits.preview_interval - (time.monotonic() - began))
                elif limits.typing_interval and not link.pace(address).blocked:
                    await link.channel.typing(address)
            except RateLimited as error:
                link.pace(address).block(error.retry_after)
                self._changed.set()
            except Unreachable:
                await asyncio.sleep(max(limits.preview_interval, 1))
            except Superseded:
                return
            except Exception as error:  # trying on could leave a second preview standing
                log.warning("previews have stopped: %s", error, exc_info=not isinstance(error, ChannelError))
                return
            lifetime = limits.preview_lifetime
            patience = (lifetime and lifetime / 2) if shown else limits.typing_interval

    async def _preview(self, link: Link, address: Address) -> None:
        app, turn = self._app, self._turn
        await app.activity.until(lambda: not app.delivery.busy(turn.address))  # earlier replies come first
        await link.pace(address).preview()
        self._changed.clear()
        text = app.config.secrets.redact_partial(self._text)
        text = await app.agent.hooks.rewrite("message_sending", turn.address, True, text=text)
        if not (pages := await paginate(link.channel, text)):
            return
        preview = Preview(key=self._key, page=pages[-1], replaces=turn.preview_id, recipient=self._recipient)
        if link.channel.limits(address).previews_stay and not (turn.preview_id or self._unconfirmed):
            self._unconfirmed = f"{UNCONFIRMED}{self._key} {time.time()}"
            await app.store.write(inbox.change, turn, preview_id=self._unconfirmed)
        async with self._writing:
            turn.preview_id = preview.replaces or self._unconfirmed  # it stays if the outcome is unknown
            try:
                standing = await link.channel.preview(address, preview)
            except (RateLimited, Refused, Unreachable):
                turn.preview_id = preview.replaces
                raise
            turn.preview_id = standing or preview.replaces  # the reply must replace it even if storing fails
            if standing and standing != preview.replaces:
                await self._keep(standing)

    async def _keep(self, preview_id: str) -> None:
        try:
            await self._app.store.write(inbox.change, self._turn, preview_id=preview_id)
        except Superseded:
            await self._app.store.write(outbox.add, self._removal(preview_id))
            raise

    def _drop_preview(self, db: Connection) -> None:
        inbox.change(db, self._turn, preview_id=None)
        outbox.add(db, self._removal(self._turn.preview_id))
        self._turn.preview_id = None

    def _removal(self, preview_id: str | None) -> Letter:
        return Letter(address=self._turn.address, text="", replaces=preview_id)
