"""The operator's direct chat, in the browser."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import aclosing

from aiohttp import web
from sqlalchemy import Connection

from adapters.envelope import Address
from bot.errors import UserError
from bot.gateway.incoming import envelope_of, parse_command
from bot.web import intake
from bot.web.api.requests import EventStream, attachment
from bot.web.templating import markdown
from bot.web.visits import Page, Visit
from memory import inbox, people
from memory.chats import posts
from memory.chats.posts import Post
from memory.scopes import OPERATOR

ADDRESS = Address(intake.WEB, str(OPERATOR))
LANE = str(ADDRESS)
SHOWN = 60
PING_SECONDS = 20

page = Page("Chat", "/chat", "M21 3 10 14M21 3l-7 18-4-7-7-4z", position=20)


@page.get()
async def show(visit: Visit) -> web.Response:
    return await visit.render("chat.html", posts=await visit.app.store.read(posts.latest, LANE, 0, SHOWN))


@page.post()
async def say(visit: Visit) -> web.Response:
    """The browser names each message, so that sending one again after a lost answer does not repeat it."""
    text = visit.text("text").strip()
    key = visit.text("key")
    pressed = visit.text("pressed")
    if not re.fullmatch(r"[0-9a-f]{32}", key):
        raise UserError("The message has no key.")

    def add(db: Connection) -> None:
        turn = intake.submit(db, visit.app, people.get(db, OPERATOR), ADDRESS, key, text, pressed)
        if turn and not pressed and parse_command(text)[0] != "answer":  # a pressed button leaves no message
            said = envelope_of(turn).text  # without the secret that it may have held
            post = Post(scope=OPERATOR, author=OPERATOR, address=LANE, key=key, from_person=True, text=said)
            post.turn = turn.id
            posts.add(db, post)

    await visit.app.store.write(add)
    intake.channel_of(visit.app, ADDRESS).wake(ADDRESS)
    return visit.done()


@page.get("/events")
async def events(visit: Visit) -> web.StreamResponse:
    """`buttons` names the posts that the browser shows with buttons, as only those can still change."""
    app = visit.app
    after = visit.number("after")
    listed = re.findall(r"[0-9]{1,18}", visit.text("buttons"))[-SHOWN:]
    changeable: dict[int, Post | None] = dict.fromkeys(map(int, listed))  # as they were last sent
    shown = None
    busy = False
    stream = EventStream()
    template = visit.templates.get_template("post.html")
    await stream.prepare(visit.request)
    async with aclosing(intake.follow(app, ADDRESS, PING_SECONDS)) as changes:
        async for stored in changes:
            if stored:
                if not await visit.session():
                    break
                waiting = await app.store.read(inbox.in_lane, LANE)
                busy = bool(waiting) and not app.sessions.settled(LANE)
                for post in await app.store.read(_news, after, changeable):
                    after = max(after, post.id)
                    changeable[post.id] = post
                    if not post.buttons:
                        del changeable[post.id]
                    html = await asyncio.to_thread(template.render, post=post)
                    await stream.send({"id": post.id, "html": html}, "post")
                    shown = None
            growing = intake.channel_of(app, ADDRESS).previews.get(ADDRESS)
            preview = growing.page.text if growing else ""
            if (preview, busy) != shown:
                shown = preview, busy
                html = await asyncio.to_thread(markdown, preview)
                await stream.send({"html": str(html), "busy": busy}, "preview")
            await stream.ping()
    return stream


def _news(db: Connection, after: int, changeable: Mapping[int, Post | None]) -> list[Post]:
    changed = [post for post in posts.numbered(db, LANE, list(changeable)) if post != changeable[post.id]]
    return changed + posts.latest(db, LANE, after, 10 * SHOWN)


@page.get("/files/{id}")
async def download(visit: Visit) -> web.StreamResponse:
    return attachment(visit.app.home, await visit.app.store.read(posts.get, visit.number("id")))
