"""The member's chat. Its page holds no message, so that a browser can keep it for use offline."""

from functools import partial
from pathlib import PurePath

from aiohttp import web

from agent.tool_calls import storable
from bot.errors import UserError
from bot.features.app import entrance
from bot.features.app.addons import Addon, MenuEntry
from bot.features.app.visits import Denied, Visit
from bot.web import chat
from bot.web.api.requests import attachment, json_response
from bot.web.visits import Missing
from i18n import tr, tr_noop
from memory.chats import posts
from memory.chats.posts import Post

MOST_FILES = 10
MOST_MB = 50
# None of these can hold a script. Any other file is only offered for saving.
SHOWN_IN_PLACE = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".ogg": "audio/ogg",
    ".mp3": "audio/mpeg",
    ".m4a": "audio/mp4",
    ".wav": "audio/wav",
}

chat_page = Addon(
    menu=MenuEntry(
        tr_noop("Chat"), "/", "M21 12a8 8 0 0 1-11.6 7.1L4 20.5l1.4-4.6A8 8 0 1 1 21 12z", position=0
    )
)


def _media_type(post: Post) -> str:
    return SHOWN_IN_PLACE.get(PurePath(post.file or "").suffix.lower(), "")


def _render(visit: Visit, post: Post) -> str:
    return visit.html("app/post.html", post=post, media=_media_type(post).partition("/")[0])


@chat_page.get("/")
async def show(visit: Visit) -> web.Response:
    commands = [command for command in visit.app.commands.listed() if command.is_for(visit.person)]
    page = await visit.render("app/chat.html", commands=commands, most_files=MOST_FILES, most_mb=MOST_MB)
    return entrance.keep_signed_in(visit, page, visit.secret)


@chat_page.post("/chat")
async def say(visit: Visit) -> web.Response:
    """`account` is who wrote it, since a message may wait on a device where somebody else signs in."""
    if visit.number("account", visit.actor.id) != visit.actor.id:
        raise Denied(409, tr("Somebody else has signed in on this device, so that was not sent."))
    too_much = tr("A message can have {files} files, of {size} MB in all.", files=MOST_FILES, size=MOST_MB)
    uploads = []
    if visit.request.content_type == "multipart/form-data":
        try:
            form = await visit.request.clone(client_max_size=(MOST_MB + 1) << 20).post()
        except web.HTTPRequestEntityTooLarge:
            raise UserError(too_much) from None
        except (ValueError, LookupError, AssertionError):
            raise UserError("The body is not the form that this route takes.") from None
        visit.values = {name: storable(value) for name, value in form.items() if isinstance(value, str)}
        fields = (value for value in form.values() if isinstance(value, web.FileField))
        uploads = [chat.Upload(field.filename, field.content_type, field.file) for field in fields]
    try:
        if len(uploads) > MOST_FILES:
            raise UserError(too_much)
        text = visit.text("text").replace("\r\n", "\n")
        if not (text.strip() or uploads):
            raise UserError(tr("Write something first."))
        await chat.say(
            visit.app, visit.person.account, visit.text("key"), text, visit.text("pressed"), uploads
        )
    finally:
        for upload in uploads:
            upload.content.close()
    return visit.done()


@chat_page.get("/chat/events")
async def events(visit: Visit) -> web.StreamResponse:
    render = partial(_render, visit)
    first = visit.number("first")
    return await chat.stream(visit.request, visit.app, visit.address, first, render, visit.is_signed_in)


@chat_page.get("/chat/earlier")
async def earlier(visit: Visit) -> web.Response:
    before = visit.number("before")
    return json_response(await chat.earlier(visit.app, visit.address, before, partial(_render, visit)))


@chat_page.get("/chat/files/{id}")
async def download(visit: Visit) -> web.StreamResponse:
    post = await visit.app.store.read(posts.get, visit.number("id"))
    if not (
        post and post.address == str(visit.address) and post.file and (visit.app.home / post.file).is_file()
    ):
        raise Missing(tr("That file is no longer kept."))
    response = attachment(visit.app.home, post)
    response.headers["Content-Type"] = _media_type(post) or response.content_type
    if _media_type(post):  # so that a phone does not fetch each photo anew; it still asks each time
        response.headers["Cache-Control"] = "private, no-cache"
    return response
