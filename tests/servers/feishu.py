"""A local Feishu: people, and the long connection. `feishu_api` has the HTTP API."""

import asyncio
import json
import mimetypes
import time
from contextlib import suppress

from aiohttp import WSMsgType, web

from adapters.feishu import frames
from adapters.feishu.frames import Frame
from tests.servers.feishu_api import APP_ID, APP_SECRET, BOT, UPGRADE, File, OpenApi
from tests.servers.feishu_cards import Card, read_card
from tests.servers.platform import PlatformServer, Shown
from tests.support import until

SERVICE, PART_BYTES = 33554678, 4096
CLIENT_CONFIG = {"ReconnectCount": -1, "ReconnectInterval": 120, "ReconnectNonce": 30, "PingInterval": 120}


class FeishuServer(PlatformServer):
    name = "feishu"
    sends = r"(POST|PATCH) /open-apis/im/"

    def __init__(self):
        self.violations = []
        self.api = OpenApi(self)
        self.sockets, self.connections, self._tickets = [], 0, set()
        self.answers_pings, self.pings = True, 0
        # Feishu offers these again after 15 s, 5 min, 1 h and 6 h; here each new connection gets them.
        self.unacknowledged, self.repeats_events = {}, True

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26)
        self.api.add_routes(app.router)
        app.router.add_post("/callback/ws/endpoint", self._endpoint)
        app.router.add_get("/ws/v2", self._connect)
        self.url = await self._listen(app)
        return self

    def settings(self):
        return {"app_id": APP_ID, "app_secret": APP_SECRET, "domain": self.url}

    async def _endpoint(self, request):
        login = await request.json()
        if (login["AppID"], login["AppSecret"]) != (APP_ID, APP_SECRET):
            return web.json_response({"code": 1000040345, "msg": "app_id or app_secret is invalid"})
        self._tickets.add(ticket := self.api.new_id("ticket"))
        url = f"ws{self.url[4:]}/ws/v2?device_id=7&service_id={SERVICE}&ticket={ticket}"
        return web.json_response({"code": 0, "msg": "", "data": {"URL": url, "ClientConfig": CLIENT_CONFIG}})

    async def _connect(self, request):
        if request.query["ticket"] not in self._tickets:
            self.violations.append("a socket URL was used twice")
            raise web.HTTPForbidden
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.sockets.append(entry := (socket, request.transport))
        self.connections += 1
        try:
            for name, (event, is_repeated) in list(self.unacknowledged.items()):
                if is_repeated and self.repeats_events:
                    await self._push(name, event)
                else:
                    del self.unacknowledged[name]
            async for arrival in socket:
                if arrival.type is WSMsgType.BINARY:
                    with suppress(ConnectionError):
                        await self._on_frame(socket, frames.decode(arrival.data))
                elif arrival.type is WSMsgType.TEXT:
                    self.violations.append("a text frame was sent")
        finally:
            self.sockets.remove(entry)
        return socket

    async def _on_frame(self, socket, frame):
        if frame.service != SERVICE:
            self.violations.append(f"a frame named the service {frame.service}")
        if (frame.method, frame.headers["type"]) == (frames.CONTROL, "ping"):
            self.pings += 1
            if self.answers_pings:
                pong = Frame(
                    service=SERVICE, headers={"type": "pong"}, payload=json.dumps(CLIENT_CONFIG).encode()
                )
                await socket.send_bytes(frames.encode(pong))
        elif json.loads(frame.payload)["code"] == 200:
            self.unacknowledged.pop(frame.headers["message_id"], None)

    async def emit(self, kind, event):
        header = {"event_id": self.api.new_id("event"), "event_type": kind, "app_id": APP_ID}
        header |= {"create_time": self.api.next_time(), "token": "", "tenant_key": "home"}
        whole = {"schema": "2.0", "header": header, "event": event}
        self.unacknowledged[header["event_id"]] = whole, kind != "card.action.trigger"
        await self._push(header["event_id"], whole)

    async def _push(self, name, event):
        """A large event goes in parts, which need not keep their order."""
        data = json.dumps(event, ensure_ascii=False).encode()
        parts = [data[start : start + PART_BYTES] for start in range(0, len(data), PART_BYTES)]
        headers = {"type": "event", "message_id": name, "sum": str(len(parts)), "trace_id": name}
        for number, part in reversed(list(enumerate(parts))):
            frame = Frame(seq_id=2**40, log_id=2**63, service=SERVICE, method=frames.DATA, payload=part)
            frame.headers = headers | {"seq": str(number)}
            with suppress(IndexError, ConnectionError):
                await self.sockets[-1][0].send_bytes(frames.encode(frame))

    async def settled(self):
        await until(lambda: not self.unacknowledged)

    async def user(self, name):
        self.api.users.setdefault(user := f"ou_{name}", name.title())
        return user

    async def direct_chat(self, name):
        return await self.user(name)

    async def room(self, *names):
        return self.api.open_chat([await self.user(name) for name in names]).id

    async def add_bot(self, *names):
        room = await self.room(*names)
        await self.emit("im.chat.member.bot.added_v1", {"chat_id": room, "name": self.api.chats[room].name})
        return room

    async def name_room(self, room, title):
        self.api.chats[room].name = title

    async def leave(self, name, room):
        self.api.chats[room].members.remove(await self.user(name))

    async def thread(self, name, room):
        return await self.say(name, "A new topic", room=room)

    async def say(self, name, text, *, room=None, thread="", mention=False, reply_to=None, file=None):
        kind, content = "text", {"text": f"@_user_1 {text}" if mention else text}
        if file:
            kind, content = self._attached(*file)
            if text or mention:  # only a post holds both
                line = [*[{"tag": "at", "user_id": "@_user_1"}] * mention, {"tag": "text", "text": text}]
                more = (
                    {"content": [line, [content | {"tag": "img"}]]}
                    if kind == "image"
                    else {"files": [content]}
                )
                kind, content = "post", {"title": "", "content": [line]} | more
        options = {"room": room, "thread": thread, "reply_to": reply_to, "mentions": [BOT] * mention}
        return await self.post(name, kind, content, **options)

    def _attached(self, name, content):
        media_type = mimetypes.guess_type(name)[0] or ""
        if media_type.startswith("image/"):
            return "image", {"image_key": self.api.add_file(File("image", name, content))}
        if media_type == "audio/ogg":
            return "audio", {"file_key": self.api.add_file(File("opus", name, content)), "duration": 2000}
        return "file", {"file_key": self.api.add_file(File("stream", name, content)), "file_name": name}

    async def post(self, name, kind, content, *, room=None, thread="", reply_to=None, mentions=(), bundle=()):
        """`bundle` has the ids of the messages that it forwards."""
        user = await self.user(name)
        chat, parent = self.api.chat_at(room or user), self.api.messages.get(thread or reply_to)
        message = self.api.add_message(
            chat, user, kind, content, parent=parent, in_thread=bool(thread), mentions=mentions
        )
        upper = {"upper_message_id": message["message_id"]}
        self.api.forwarded[message["message_id"]] = [self.api.messages[each] | upper for each in bundle]
        if chat.is_direct or BOT in mentions or "im:message.group_msg" in self.api.scopes:
            await self.emit("im.message.receive_v1", _as_event(chat, message))
        return message["message_id"]

    async def recall(self, message_id):
        self.api.recall(message := self.api.messages[message_id])
        await self.emit("im.message.recalled_v1", {"message_id": message_id, "chat_id": message["chat_id"]})

    async def press(self, name, chat, message_id, label):
        await until(lambda: self.sockets)
        chat = self.api.chat_at(chat)
        cards = [card for shown_in, card in reversed(chat.ever_shown) if shown_in == message_id]
        value = next(value for card in cards for text, value in card.buttons if text == label)
        event = {"operator": {"open_id": await self.user(name)}, "token": "c-1", "host": "im_message"}
        event |= {"action": {"tag": "button", "value": value}}
        await self.emit(
            "card.action.trigger",
            event | {"context": {"open_message_id": message_id, "open_chat_id": chat.id}},
        )

    async def shown(self, chat):
        messages = self.api.chat_at(chat).messages
        return [
            self._show(each) for each in messages if each["sender"]["id"] == APP_ID and not each["deleted"]
        ]

    def _show(self, message):
        content, kind = json.loads(message["body"]["content"]), message["msg_type"]
        card = read_card(content) if kind == "interactive" else Card(content.get("text", ""))
        file = self.api.files.get(content.get("file_key") or content.get("image_key"))
        return Shown(
            message["message_id"],
            card.text,
            card.styles,
            message.get("root_id", "") if "thread_id" in message else "",
            [label for label, _ in card.buttons],
            {file.name: file.content} if file else {},
            card.pings_everyone,
            kind == "audio",
        )

    async def previews(self, chat):
        return [card.text for _, card in self.api.chat_at(chat).ever_shown]

    async def rate_limit(self, seconds):
        self.api.limited_until = time.monotonic() + seconds

    async def drop_connection(self):
        await until(lambda: self.sockets)
        for _, transport in self.sockets:
            transport.abort()
        await asyncio.sleep(0)

    async def lose_next_response(self):
        self.api.loses_response = True


def _as_event(chat, message):
    kept = ("message_id", "root_id", "parent_id", "thread_id", "chat_id", "create_time", "update_time")
    body = {name: message[name] for name in kept if name in message}
    body |= {"chat_type": "p2p" if chat.is_direct else "group", "message_type": message["msg_type"]}
    body["content"] = (
        json.dumps(UPGRADE) if message["msg_type"] == "interactive" else message["body"]["content"]
    )
    if mentions := message.get("mentions"):
        body["mentions"] = [
            {"key": m["key"], "name": m["name"], "id": {"open_id": m["id"]}} for m in mentions
        ]
    sender_id = {"open_id": message["sender"]["id"], "union_id": "on_1", "user_id": None}
    return {"sender": {"sender_id": sender_id, "sender_type": "user", "tenant_key": "home"}, "message": body}


SERVER = FeishuServer
