"""An account's chat in a browser: taking a message with its files, and following the chat as it changes."""

import asyncio
import hashlib
import re
import shutil
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import IO

from aiohttp import web
from sqlalchemy import Connection

from adapters.envelope import Address, Attachment, kind_of
from agent import workspace
from agent.tool_calls import storable
from bot.app import App
from bot.errors import UserError
from bot.gateway.incoming import envelope_of, parse_command
from bot.web import intake
from bot.web.api.requests import EventStream
from bot.web.templating import markdown
from i18n import retold, tr
from memory import inbox
from memory.chats import files, posts
from memory.chats.posts import Post
from memory.errors import Refusal
from memory.people import Account

PAGE = 60  # posts
MOST_FOLLOWED = 10 * PAGE
PING_SECONDS = 20
SESSION_CHECK_SECONDS = 1
Render = Callable[[Post], str]


@dataclass(frozen=True)
class Upload:
    name: str
    media_type: str
    content: IO[bytes]


def address_of(scope: int) -> Address:
    return Address(intake.WEB, str(scope))


async def say(
    app: App,
    account: Account,
    key: str,
    text: str,
    pressed: str = "",
    uploads: Sequence[Upload] = (),
    *,
    aloud: bool = False,
) -> None:
    """The browser gives each message a `key`, so that sending it again does not repeat it."""
    if not re.fullmatch(r"[0-9a-f]{32}", key):
        raise UserError("The message has no key.")
    key = f"{account.scope}-{key}"
    if len(uploads) > 0 and await app.store.read(inbox.seen, intake.WEB, key):
        return
    # Named as the other copies that give way when the scope's share of the disk is full.
    folder = f"files/{account.scope}/{account.scope}/{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    try:
        attachments = await asyncio.to_thread(_save, app, folder, uploads) if uploads else ()
        await app.store.write(_add, app, account, key, text.strip(), pressed, attachments, aloud)
    except Refusal:
        await asyncio.to_thread(shutil.rmtree, app.home / folder, ignore_errors=True)
        raise
    address = address_of(account.scope)
    intake.channel_of(app, address).wake(address)


def _save(app: App, folder: str, uploads: Sequence[Upload]) -> tuple[Attachment, ...]:
    (app.home / folder).mkdir(parents=True, exist_ok=True)
    saved: dict[str, Attachment] = {}
    for number, upload in enumerate(uploads, 1):
        name = workspace.safe_name(upload.name)
        while name in saved:
            name = f"{number}-{name}"
        content = upload.content.read()
        try:
            workspace.write_bytes(app.home / folder, name, content)
        except workspace.WorkspaceError as error:
            raise UserError(tr("I could not keep {name}: {reason}", name=name, reason=error)) from None
        media_type = storable(upload.media_type).partition(";")[0][:100]
        saved[name] = Attachment(kind_of(media_type), name, media_type, f"{folder}/{name}", len(content))
    return tuple(saved.values())


def _add(
    db: Connection,
    app: App,
    account: Account,
    key: str,
    text: str,
    pressed: str,
    attachments: tuple[Attachment, ...],
    aloud: bool,
) -> None:
    address = address_of(account.scope)
    turn = intake.submit(db, app, account, address, key, text, pressed, attachments, aloud)
    if not turn or pressed or parse_command(text)[0] == "answer":  # a pressed button leaves no message
        return

    def post(key: str, text: str, file: str | None = None) -> None:
        own = Post(scope=account.scope, address=str(address), key=key, text=text, file=file)
        own.author, own.turn, own.from_person = account.scope, turn.id, True
        posts.add(db, own)

    files.add(db, turn, "attached", [attachment.handle for attachment in attachments])
    for number, attachment in enumerate(attachments):
        post(f"{key}-{number}", "", attachment.handle)
    if said := envelope_of(turn).text:  # without the secret that it may have held
        post(key, said)


async def earlier(app: App, address: Address, before: int, render: Render) -> dict[str, object]:
    """A page of posts, oldest first, and whether there are `more` before those."""
    found = await app.store.read(posts.before, str(address), before, PAGE + 1)
    return {"posts": await _rendered(found[-PAGE:], render), "more": len(found) > PAGE}


async def stream(
    request: web.Request,
    app: App,
    address: Address,
    first: int,
    render: Render,
    is_signed_in: Callable[[], Awaitable[object]],
) -> web.StreamResponse:
    """Server-sent events, until the browser leaves or is signed out.

    `history` has the posts from `first` on, or the last page if that is 0, in place of all that is shown.
    Then come `post` for one that is new or changed, `removed`, `preview`, and at last `signed-out`.
    """
    events = EventStream()
    await events.prepare(request)
    follower = _Follower(app, address, render, events)
    following = asyncio.create_task(follower.run(first, is_signed_in))
    try:
        while not (await asyncio.wait([following], timeout=SESSION_CHECK_SECONDS))[0]:
            if not await is_signed_in():
                break
            follower.look_for_delay()
        else:
            following.result()
    finally:
        following.cancel()
    await events.send({}, "signed-out")
    return events


@dataclass
class _Follower:
    app: App
    address: Address
    render: Render
    events: EventStream
    delay: str = ""  # why the turn's model call waits, if it does

    def look_for_delay(self) -> None:
        run = self.app.sessions.running.get(str(self.address))
        if (delay := self.app.models.delays.get(run.turn.id, "") if run else "") != self.delay:
            self.delay = delay
            intake.channel_of(self.app, self.address).wake(self.address, news=False)

    async def run(self, first: int, is_signed_in: Callable[[], Awaitable[object]]) -> None:
        app, lane = self.app, str(self.address)
        shown: dict[int, Post] | None = None
        last_preview = None
        busy = False
        async with aclosing(intake.follow(app, self.address, PING_SECONDS)) as changes:
            async for stored in changes:
                if stored:
                    busy = bool(await app.store.read(inbox.in_lane, lane)) and not app.sessions.settled(lane)
                    most = MOST_FOLLOWED if first or shown is not None else PAGE
                    now = await app.store.read(posts.latest, lane, first - 1, most)
                    if not await is_signed_in():
                        return
                    if shown is None:
                        first = now[0].id if now else first
                        await self._send_history(now, first)
                    elif await self._send_changes(shown, now):
                        last_preview = None
                    shown = {post.id: post for post in now}
                growing = intake.channel_of(app, self.address).previews.get(self.address)
                text = growing.page.text if growing else ""
                waiting = retold(self.delay) if busy else ""
                if (text, busy, waiting) != last_preview:
                    last_preview = text, busy, waiting
                    html = str(await asyncio.to_thread(markdown, text))
                    preview = {"html": html, "text": text, "busy": busy, "waiting": waiting}
                    await self.events.send(preview, "preview")
                await self.events.ping()

    async def _send_history(self, latest: list[Post], first: int) -> None:
        more = bool(await self.app.store.read(posts.before, str(self.address), first, 1))
        await self.events.send({"posts": await _rendered(latest, self.render), "more": more}, "history")

    async def _send_changes(self, shown: dict[int, Post], now: list[Post]) -> bool:
        """Whether any post is new or changed. An erasure or `/forget` can change or remove any of them."""
        oldest = now[0].id if len(now) == MOST_FOLLOWED else 0
        for gone in shown.keys() - {post.id for post in now}:
            if gone > oldest:
                await self.events.send({"id": gone}, "removed")
        changed = [post for post in now if post != shown.get(post.id)]
        for post in await _rendered(changed, self.render):
            await self.events.send(post, "post")
        return bool(changed)


async def _rendered(found: Sequence[Post], render: Render) -> list[dict[str, object]]:
    def each() -> list[dict[str, object]]:
        return [{"id": post.id, "html": render(post)} for post in found]

    return await asyncio.to_thread(each) if found else []
