"""The operator's direct chat, in the browser."""

from aiohttp import web
from sqlalchemy import Connection

from bot.web import chat
from bot.web.api.requests import attachment
from bot.web.paging import Paged
from bot.web.templating import query
from bot.web.visits import Page, Visit
from memory import people
from memory.chats import posts
from memory.chats.posts import Post
from memory.reports import dashboard
from memory.reports.dashboard import NEWEST
from memory.scopes import OPERATOR

ADDRESS = chat.address_of(OPERATOR)
LANE = str(ADDRESS)

page = Page("Chat", "/chat", "M21 3 10 14M21 3l-7 18-4-7-7-4z", position=20)


@page.get()
async def show(visit: Visit) -> web.Response:
    """Only the last page follows the chat."""
    before = visit.number("before", NEWEST)
    shown = await visit.app.store.read(_posts_before, before)
    return await visit.render("chat.html", posts=shown, is_live=before == NEWEST)


def _posts_before(db: Connection, before: int) -> Paged[Post]:
    found = posts.before(db, LANE, before, chat.PAGE + 1)
    shown = Paged(found[-chat.PAGE :])
    if len(found) > chat.PAGE:
        shown.back = query(before=shown.rows[0].id)
    if before != NEWEST:
        shown.forward = query(before=dashboard.post_after(db, LANE, before, chat.PAGE))
    return shown


@page.post()
async def say(visit: Visit) -> web.Response:
    operator = await visit.app.store.read(people.get, OPERATOR)
    await chat.say(visit.app, operator, visit.text("key"), visit.text("text"), visit.text("pressed"))
    return visit.done()


@page.get("/events")
async def events(visit: Visit) -> web.StreamResponse:
    template = visit.templates.get_template("post.html")
    first = visit.number("first")
    return await chat.stream(
        visit.request, visit.app, ADDRESS, first, lambda post: template.render(post=post), visit.session
    )


@page.get("/files/{id}")
async def download(visit: Visit) -> web.StreamResponse:
    return attachment(visit.app.home, await visit.app.store.read(posts.get, visit.number("id")))
