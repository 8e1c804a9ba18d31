"""The web app as one more platform, and how the platforms' servers are kept from growing."""

import asyncio
import secrets
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import httpx

from tests.bot.app.members import link_in, using
from tests.servers.matrix import room_of
from tests.servers.platform import Shown

KEPT = 4  # messages in a chat: enough for one that is still being sent, and for an open question
PAGES = ("/", "/lists", "/reminders", "/memory", "/chat/earlier?before=99999999")


class WebApp(AsyncExitStack):
    """Like the app itself, it sends a message again, under the same key, until it is taken."""

    name = "app"
    keeps_messages = redelivers = True
    has_buttons = has_rooms = False

    def __init__(self, house):
        super().__init__()
        self.house, self.members = house, {}

    async def sign_in(self, name, link):
        self.members[name] = await self.enter_async_context(using(self.house, link_in(link)))

    async def direct_chat(self, name):
        return f"web:{self.members[name].scope}"

    async def say(self, name, text, *, file=None, **_):
        key = secrets.token_hex(16)
        while True:
            with suppress(httpx.TransportError):
                response = await self.members[name].say(text, file and {"file": file}, key=key)
                is_not_kept = file and file[0] in response.text  # on a full disk; the person tries again
                if not (response.is_server_error or is_not_kept):
                    assert response.is_success, response.text
                    return
            await asyncio.sleep(0.5)

    async def browse(self, name, number):
        """Opens a page, and the chat's stream of events, which it then leaves."""
        member = self.members[name]
        with suppress(httpx.TransportError):  # a connection from before a crash
            async with member.http.stream("GET", "/chat/events", params={"first": 99_999_999}):
                return await member.page(PAGES[number % len(PAGES)])
        return ""

    async def shown(self, chat):
        latest = "select id, text, file from posts where address = :chat and not from_person order by id desc"
        return [
            Shown(str(id), text, files={file: Path(self.house.home, file).read_bytes()} if file else {})
            for id, text, file in self.house.query(f"{latest} limit {2 * KEPT}", chat=chat)[::-1]
        ]


def shorten(*records, to=KEPT):
    for record in records:
        if isinstance(record, dict):
            for key in list(record)[: max(len(record) - to, 0)]:
                del record[key]
        else:
            del record[: max(len(record) - to, 0)]


def trim_chat(server, chat):
    """Call it straight after reading the chat, so that nothing goes unread."""
    match server.name:
        case "telegram":
            shorten(server._shown[chat], server._previews[chat])
            shorten(server._messages[chat], to=4 * KEPT)
        case "discord":
            shorten(server.messages[chat], server._previews[chat])
        case "slack":
            shorten(server.api.chats[chat].messages, server.api.chats[chat].ever_shown)
        case "feishu":
            shorten(server.api.chat_at(chat).messages, server.api.chat_at(chat).ever_shown)
        case "signal" | "wecom" | "whatsapp":
            shorten(server._shown[chat])
        case "matrix":
            for person in server._people.values():
                shorten(person.timelines[room_of(chat)], to=10 * KEPT)


def trim_logs(server, chats):
    """What stays is small, or is numbered by its position, as WhatsApp's updates are."""
    lately = 8 * chats
    match server.name:
        case "telegram":
            shorten(server.calls, server._buttons, server._files, to=lately)
        case "discord":
            shorten(server.nonces, server._former_rows, to=lately)
            frames = server.gateway._frames
            frames[:-lately] = [""] * len(frames[:-lately])
        case "slack":
            server.api.calls.clear()
        case "feishu":
            shorten(server.api.messages, server.api.uuids, to=lately)
        case "signal":
            shorten(server._said, server._revisions, server.quotes, server.receipts, server.typing, to=lately)
        case "wecom":
            shorten(server._said, server._requests, server.streams, to=lately)
            server._previews.clear()
        case "matrix":
            server.requests.clear()
