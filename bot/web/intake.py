"""How the web chats and the API reach the inbox, and hear back from the outbox.

Whoever was authenticated acts as an account that they already have, so roles, blocking, budgets and erasure
need to know nothing of them.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from typing import Any, cast

from sqlalchemy import Connection

from adapters.channel import Channel, Outgoing, Refused
from adapters.envelope import Address, Attachment, Envelope, Sender
from adapters.web import WebChannel
from bot.app import App
from bot.gateway.incoming import Incoming
from memory import outbox, people, provenance
from memory.chats import posts
from memory.chats.posts import Post
from memory.inbox import Turn
from memory.outbox import OutboxMessage
from memory.people import Account, Person
from memory.provenance import Source
from memory.scopes import OPERATOR
from memory.store import Store

WEB = people.WEB
API = "api"
RESULT_DAYS = 7  # for how long the API keeps a run's messages; transcripts are not affected


@dataclass
class Companions:
    """What features add to the web chats."""

    # Each is called in the transaction that keeps a new message of Mynah's in a web chat. It says whether
    # it notifies that chat's reader.
    on_post: list[Callable[[Connection, Post, OutboxMessage], bool]] = field(default_factory=list)
    # Each makes a channel that is connected along with the web chats, so on the same node of a cluster.
    channels: list[Callable[[], Channel]] = field(default_factory=list)

    @classmethod
    def of(cls, app: App) -> "Companions":
        if not app.find(cls):
            app.provide(cls, cls())
        return app.get(cls)


async def connect(app: App) -> None:
    if WEB in app.channels:
        return
    companions = Companions.of(app)

    async def keep(address: Address, message: Outgoing, instead_of: str) -> None:
        file = str(message.file.relative_to(app.home)) if message.file else None
        await app.store.write(_keep, app, address, message, file, instead_of)

    api = WebChannel(API, app.home, keep)
    api.reports_tools = True
    for channel in (WebChannel(WEB, app.home, keep), api, *(make() for make in companions.channels)):
        runner = app.connect(channel)
        runner.last_received = time.time()  # it has no platform to wait for, and no connection to log
    await app.delivery.rescan()


def channel_of(app: App, address: Address) -> WebChannel:
    return cast(WebChannel, app.channel(address.channel))


def may_use_app(person: Person) -> bool:
    return person.may_use("child", "/app")


def own_chat(db: Connection, scope: int) -> str:
    """The account's direct chat. The operator is more likely to look at a linked one than at the terminal."""
    accounts = people.linked(db, scope)
    return min(accounts, key=lambda account: (account.scope == OPERATOR, account.scope != scope)).address


def _keep(
    db: Connection,
    app: App,
    address: Address,
    message: Outgoing,
    file: str | None,
    instead_of: str,
) -> None:
    queued = outbox.with_key(db, str(address), message.key)
    owner = next(iter(people.linked(db, int(address.chat))), None) if address.chat.isdecimal() else None
    if not queued or not owner:  # it was erased meanwhile
        return
    post = Post(
        scope=int(address.chat),
        author=queued.author,
        address=str(address),
        key=message.key,
        turn=queued.turn,
        text=message.page.text,
        buttons=[(button.label, button.command) for button in message.buttons],
        file=file,
        failed=message.failed,
        time=queued.created,
    )
    if instead_of:
        if address.channel == API or not posts.edit(db, instead_of, post):
            raise Refused("the message is gone, or a program may have read it")
    elif not posts.add(db, post):
        return
    provenance.inherit(db, post.scope, Source("posts", post.id), Source("outbox", queued.id))
    if address.channel == WEB and not instead_of:
        notified = [listener(db, post, queued) for listener in Companions.of(app).on_post]
        # A closed browser shows nothing, so without notifications a reminder goes to their platform too.
        if queued.bulk and not any(notified) and (chat := _platform_chat(db, app, post.scope)):
            _copy(db, post, chat)
    if address.channel == API and queued.bulk:
        # No program waits for a reminder that was set through the API, so it goes to the person's own chat.
        _copy(db, post, own_chat(db, post.scope))


def _platform_chat(db: Connection, app: App, scope: int) -> str:
    accounts = sorted(people.linked(db, scope), key=lambda account: account.scope != scope)
    return next((account.address for account in accounts if account.channel in app.access.channels), "")


def _copy(db: Connection, post: Post, address: str) -> None:
    copy = OutboxMessage(address=address, text=post.text, buttons=post.buttons, file=post.file, bulk=True)
    copy.scope, copy.author = post.scope, post.author
    outbox.add(db, copy)
    provenance.inherit(db, post.scope, Source("outbox", copy.id), Source("posts", post.id))


async def remove_old_results(store: Store) -> None:
    await store.write(posts.remove_old, API, time.time() - RESULT_DAYS * 86_400)


def submit(
    db: Connection,
    app: App,
    account: Account,
    address: Address,
    key: str,
    text: str,
    pressed: str = "",
    attachments: tuple[Attachment, ...] = (),
    aloud: bool = False,
    **options: Any,
) -> Turn | None:
    """`None` if `key` was submitted before. `options` are those of `Incoming`. The API takes no commands."""
    sender = Sender(account.user_id, account.name, account.timezone)
    envelope = Envelope(
        address=address,
        id=key,
        sender=sender,
        text=text,
        time=time.time(),
        pressed=pressed,
        attachments=attachments,
        aloud=aloud,
    )
    return app.intake.submit(db, account, Incoming(envelope, **options), commands=address.channel == WEB)


async def follow(app: App, address: Address, timeout: float) -> AsyncGenerator[bool]:
    """Yields at once, on each change at the address, and after `timeout` seconds without one.

    It yields false if only the preview has grown, so that the store need not be read.
    """
    lane = str(address)
    with channel_of(app, address).watching(address) as watcher:

        def state() -> tuple[object, ...]:
            run = app.sessions.running.get(lane)
            return watcher.news, run, app.sessions.settled(lane), app.delivery.busy(lane)

        def has_changed() -> bool:
            return state() != seen

        stored = True
        while True:
            watcher.woken.clear()
            seen = state()
            yield stored
            waits = [asyncio.create_task(w) for w in (watcher.woken.wait(), app.activity.until(has_changed))]
            try:
                woken, _ = await asyncio.wait(waits, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for wait in waits:
                    wait.cancel()
            stored = not woken or has_changed()
