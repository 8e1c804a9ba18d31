"""A local Slack: people, and the Socket Mode connection. `slack_api` has the Web API."""

import asyncio
import html
import mimetypes
import re
import time
from collections import defaultdict
from itertools import count

from aiohttp import WSMsgType, web

from tests.servers.platform import PlatformServer, Shown
from tests.servers.slack_api import APP_TOKEN, BOT, BOT_ID, BOT_TOKEN, TEAM, WebApi, leaves, visible_text
from tests.support import until

_CONTAINERS = {"rich_text_preformatted": "block", "rich_text_quote": "quote"}


class SlackServer(PlatformServer):
    name = "slack"
    sends = r"/chat\."

    def __init__(self):
        self.violations = []
        self.api = WebApi(self)
        self.sockets, self.connections = [], 0
        self.answers_pings, self.pings = True, 0
        self.unacknowledged = {}
        self._numbers = count(1)
        self._former_buttons = defaultdict(list)

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/api/{method}", self.api.handle)
        app.router.add_route("*", "/files/{id}", self.api.transfer)
        app.router.add_get("/link/{ticket}", self._connect)
        self.url = await self._listen(app)
        return self

    def settings(self):
        return {"bot_token": BOT_TOKEN, "app_token": APP_TOKEN, "api_url": f"{self.url}/api"}

    async def _connect(self, request):
        if not self.api.tickets.pop(request.match_info["ticket"], False):
            self.violations.append("a socket URL was used twice")
            raise web.HTTPForbidden
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        self.sockets.append(entry := (socket, request.transport))
        self.connections += 1
        try:
            await socket.send_json({"type": "hello", "num_connections": len(self.sockets)})
            async for frame in socket:
                if frame.type is WSMsgType.PING and self.answers_pings:
                    self.pings += 1
                    await socket.pong(frame.data)
                elif frame.type is WSMsgType.TEXT:
                    self.unacknowledged.pop(frame.json()["envelope_id"], None)
        finally:
            self.sockets.remove(entry)
        return socket

    async def deliver(self, kind, payload, **extra):
        """With no socket open the event is lost, as it is once Slack's retries have run out."""
        if self.sockets and not self.sockets[-1][1].is_closing():
            request = {"type": kind, "envelope_id": f"envelope-{next(self._numbers)}", "payload": payload}
            self.unacknowledged[request["envelope_id"]] = request
            await self.sockets[-1][0].send_json(request | {"accepts_response_payload": False} | extra)

    async def emit(self, chat, event, **extra):
        if BOT in self.api.chats[chat].members:
            event = event | {"channel": chat, "event_ts": event["ts"]}
            if event["type"] == "message":
                event["channel_type"] = "im" if chat.startswith("D") else "channel"
            payload = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{next(self._numbers)}"}
            await self.deliver("events_api", payload | {"event": event}, **extra)

    async def settled(self):
        await until(lambda: not self.unacknowledged)

    async def user(self, name, **profile):
        """`profile` holds fields of Slack's user object, such as `is_restricted`."""
        user = f"U{name.upper()}"
        fresh = {"id": user, "team_id": TEAM, "real_name": name.title(), "tz": "Europe/Lisbon", "profile": {}}
        self.api.users.setdefault(user, fresh).update(profile)
        return user

    async def direct_chat(self, name):
        return self.api.open_direct(await self.user(name))

    async def room(self, *names):
        return self.api.open_chat(f"C{next(self._numbers):08}", [await self.user(name) for name in names])

    async def add_bot(self, *names):
        room = await self.room(*names)
        await self.post(room, {"user": BOT, "subtype": "channel_join", "text": "has joined the channel"})
        return room

    async def name_room(self, room, title):
        self.api.chats[room].name = title

    async def leave(self, name, room):
        self.api.chats[room].members.remove(await self.user(name))

    async def thread(self, name, room):
        return await self.say(name, "A new topic", room=room)

    async def say(self, name, text, *, room=None, thread="", mention=False, reply_to=None, file=None):
        chat, text = room or await self.direct_chat(name), html.escape(text, quote=False)
        message = {"user": await self.user(name), "text": f"<@{BOT}> {text}" if mention else text}
        if file:
            kind = mimetypes.guess_type(file[0])[0] or "application/octet-stream"
            message |= {"subtype": "file_share", "files": [self.api.add_file(*file, kind)]}
        if reply_to:  # Slack's only way to reply is a thread
            thread = thread or self.api.chats[chat].messages[reply_to].get("thread_ts", reply_to)
        return await self.post(chat, message, thread)

    async def notice(self, text):
        """From Slack itself, whose profile is like that of a full member."""
        return await self.say("slack", text)

    async def post(self, chat, message, thread=""):
        message = self.api.add_message(chat, message, thread)
        await self.emit(chat, message)
        if f"<@{BOT}>" in message["text"] and not chat.startswith("D"):
            await self.emit(chat, message | {"type": "app_mention"})
        return message["ts"]

    async def change(self, chat, ts, **fields):
        message = self.api.chats[chat].messages[ts]
        event = {"type": "message", "subtype": "message_changed", "previous_message": dict(message)}
        self._former_buttons[ts] += _buttons(message)
        message |= fields
        await self.emit(chat, event | {"message": message, "ts": self.api.next_ts(), "hidden": True})

    async def remove(self, chat, ts):
        del self.api.chats[chat].messages[ts]
        event = {"type": "message", "subtype": "message_deleted", "deleted_ts": ts, "ts": self.api.next_ts()}
        await self.emit(chat, event)

    async def command(self, name, text, *, room=None):
        await until(lambda: self.sockets)
        payload = {"command": "/mynah", "text": text.removeprefix("/"), "team_id": TEAM}
        payload |= {"user_id": await self.user(name), "channel_id": room or await self.direct_chat(name)}
        await self.deliver("slash_commands", payload | {"trigger_id": f"trigger-{self.api.next_ts()}"})

    async def press(self, name, chat, message_id, label):
        await until(lambda: self.sockets)
        message = self.api.chats[chat].messages[message_id]
        buttons = [*_buttons(message), *self._former_buttons[message_id]]
        button = next(button for button in buttons if button["text"]["text"] == label)
        payload = {"type": "block_actions", "team": {"id": TEAM}, "user": {"id": await self.user(name)}}
        action = button | {"block_id": "actions", "action_ts": self.api.next_ts()}
        await self.deliver(
            "interactive", payload | {"channel": {"id": chat}, "message": message, "actions": [action]}
        )

    async def shown(self, chat):
        messages = self.api.chats[chat].messages.values()
        return [self._show(message) for message in messages if message.get("bot_id") == BOT_ID]

    def _show(self, message):
        parts = [part for block in message.get("blocks", ()) for part in block["elements"]]
        styles = {_CONTAINERS[part["type"]] for part in parts if part["type"] in _CONTAINERS}
        for leaf in leaves(message):
            styles |= {*leaf.get("style", ()), *["link"] * (leaf["type"] == "link")}
        pings = re.search(r"<!(channel|here|everyone|subteam)|@(channel|here|everyone)", message["text"])
        return Shown(
            message["ts"],
            visible_text(message),
            styles,
            message.get("thread_ts", "") if message.get("thread_ts") != message["ts"] else "",
            [button["text"]["text"] for button in _buttons(message)],
            {file["name"]: self.api.contents[file["id"]] for file in message.get("files", ())},
            bool(pings) or any(leaf["type"] in ("broadcast", "usergroup") for leaf in leaves(message)),
        )

    async def previews(self, chat):
        return list(self.api.chats[chat].ever_shown)

    async def rate_limit(self, seconds):
        self.api.limited_until = time.monotonic() + seconds

    async def drop_connection(self):
        await until(lambda: self.sockets)
        for _, transport in self.sockets:
            transport.abort()
        await asyncio.sleep(0)

    async def lose_next_response(self):
        self.api.loses_response = True


def _buttons(message):
    return [
        each
        for block in message.get("blocks", ())
        if block["type"] == "actions"
        for each in block["elements"]
    ]
