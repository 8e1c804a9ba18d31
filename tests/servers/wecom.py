"""WeCom's long connection for AI bots, written from its developer manual and its SDK.

The manual names no error for a push to a chat that never wrote, or for a stream that is finished. It does not
promise to keep what is written while the bot is away, so this server drops that.
"""

import base64
import hashlib
import json
import os
import re
import secrets
import time
from collections import defaultdict
from contextlib import suppress
from urllib.parse import quote

from aiohttp import WSMsgType, web
from Crypto.Cipher import AES

from tests.servers.discord import rendered
from tests.servers.platform import PlatformServer, Shown
from tests.support import until

BOT_ID, SECRET = "aibLocalTestBot", "local-test-secret-0123456789"
MAX_BYTES = 20_480
SHOWING = ("aibot_respond_msg", "aibot_send_msg")


class Error(Exception):
    """Unless it is `fair`, the bot is at fault."""

    def __init__(self, code, message, *, fair=False):
        self.code, self.message, self.fair = code, message, fair


def require(condition, complaint, code=40058):
    if not condition:
        raise Error(code, complaint)


class WeComServer(PlatformServer):
    """With `paced=False` its rate limits are out of reach."""

    name = "wecom"
    sends = "^$"  # they are frames, not requests
    has_edits = has_threads = hears_rooms = keeps_messages = False
    may_repeat = True

    def __init__(self, *, paced=True):
        self.violations, self.paced = [], paced
        self.socket, self.subscriptions, self.frozen = None, 0, False
        self.lost = []  # the ids of messages that were written while the bot was away
        self.streams, self.cards, self.notes, self.kinds = {}, {}, {}, {}
        self.heard, self.rooms, self.files = {}, {}, {}
        self.faults = []  # an error code, or 0, for each of the next frames that show something
        self._requests, self._said, self._uploads, self._media = {}, {}, {}, {}
        self._shown, self._previews, self._sent_at = defaultdict(list), defaultdict(list), defaultdict(list)
        self._limited_until, self._lose_response, self._busy = 0.0, False, False

    async def __aenter__(self):
        app = web.Application()
        app.add_routes([web.get("/", self._connect), web.get("/files/{name}", self._download)])
        self.url = await self._listen(app)
        return self

    def settings(self):
        return {"bot_id": BOT_ID, "secret": SECRET, "api_url": self.url.replace("http", "ws")}

    # What people do

    async def user(self, name):
        return name.title()

    async def direct_chat(self, name):
        return await self.user(name)

    async def room(self, *names):
        self.rooms[room := f"wr{secrets.token_urlsafe(22)}"] = set(names)
        return room

    async def name_room(self, room, title):
        """The bot is never told."""

    async def leave(self, name, room):
        self.rooms[room].discard(name)

    async def say(self, name, text, *, room=None, thread="", mention=False, reply_to=None, file=None):
        """A file has no caption, so that follows as a message. In a room, the bot hears only mentions."""
        identity = ""
        if file:
            content = {"msgtype": "file", "file": self.attachment(*file)}
            identity = await self.emit(name, content, room=room, heard=not room)
        if text or not file:
            content = {"msgtype": "text", "text": {"content": f"@Mynah {text}" if mention else text}}
            content |= {"quote": self._said[reply_to]} if reply_to else {}
            identity = await self.emit(name, content, room=room, heard=mention or not room)
        return identity

    def attachment(self, filename, content):
        key, fill = os.urandom(32), 32 - len(content) % 32
        encrypted = AES.new(key, AES.MODE_CBC, key[:16]).encrypt(content + bytes([fill]) * fill)
        self.files[name := secrets.token_hex(8)] = (filename, encrypted)
        return {"url": f"{self.url}/files/{name}?sign=a%3Db", "aeskey": base64.b64encode(key).decode()[:-1]}

    async def emit(self, name, content, *, room=None, heard=True):
        """Any callback. Returns its `msgid`."""
        identity, request, user = secrets.token_hex(16), secrets.token_urlsafe(16), await self.user(name)
        self._said[identity] = {key: value for key, value in content.items() if key != "quote"}
        if heard:
            body = {"msgid": identity, "aibotid": BOT_ID, "from": {"userid": user}} | content
            body |= {"chattype": "group", "chatid": room} if room else {"chattype": "single"}
            is_event = content["msgtype"] == "event"
            self._requests[request] = (room or user, body, time.monotonic())
            if not is_event:
                self.heard[room or user] = 2 if room else 1
            command = "aibot_event_callback" if is_event else "aibot_msg_callback"
            if not await self._write(self.socket, cmd=command, headers={"req_id": request}, body=body):
                self.lost.append(identity)
        return identity

    async def press(self, name, chat, message_id, label):
        task, key = next(
            (task, button["key"])
            for task, (shown, card) in self.cards.items()
            for button in card["button_list"]
            if shown.id == message_id and button["text"] == label
        )
        details = {"card_type": "button_interaction", "event_key": key, "task_id": task}
        event = {"eventtype": "template_card_event", "template_card_event": details}
        content = {"msgtype": "event", "create_time": int(time.time()), "event": event}
        await self.emit(name, content, room=chat if chat in self.rooms else None)

    async def shown(self, chat):
        """A card counts as the buttons of the text above it."""
        return list(self._shown[chat])

    async def previews(self, chat):
        return self._previews[chat]

    # What goes wrong

    def fail(self, status, *, receiving=False):
        super().fail(status, receiving=receiving)
        self._busy = bool(status)

    async def rate_limit(self, seconds):
        self._limited_until = time.monotonic() + seconds

    async def drop_connection(self):
        socket, self.socket = self.socket, None
        if socket is not None:
            await socket.close()

    async def until_reachable(self):
        await until(lambda: self.socket is not None)

    async def lose_next_response(self):
        self._lose_response = True

    def expire_streams(self):
        for stream in self.streams.values():
            stream["began"] -= 361

    # The platform

    async def _download(self, request):
        if request.match_info["name"] not in self.files or request.rel_url.raw_query_string != "sign=a%3Db":
            return web.Response(status=403)
        filename, encrypted = self.files[request.match_info["name"]]
        disposition = f'attachment; filename="{quote(filename)}"'
        return web.Response(body=encrypted, headers={"Content-Disposition": disposition})

    async def _write(self, socket, **frame):
        with suppress(ConnectionError):
            if socket is not None and not self.frozen:
                await socket.send_json(frame)
                return True
        return False

    async def _connect(self, request):
        socket = web.WebSocketResponse(timeout=0.1)
        await socket.prepare(request)
        try:
            async for message in socket:
                if message.type is WSMsgType.TEXT and not self.frozen:
                    await self._answer(socket, json.loads(message.data))
        finally:
            if self.socket is socket:
                self.socket = None
        return socket

    async def _answer(self, socket, frame):
        command, request, body = frame["cmd"], frame["headers"]["req_id"], frame.get("body", {})
        answer = {"errcode": 0, "errmsg": "ok"}
        try:
            if command == "aibot_subscribe":
                await self._subscribe(socket, body)
            elif socket is not self.socket:
                raise Error(846609, "aibot websocket not subscribed", fair=True)
            elif result := self._run(command, request, body):
                answer["body"] = result
        except Error as error:
            if not error.fair:
                self.violations.append(f"{command}: {error.message}")
            answer = {"errcode": error.code, "errmsg": f"{error.message}, hint: [1], from ip: 192.0.2.1"}
        if self._lose_response and command in SHOWING and body.get("stream", {}).get("finish", True):
            self._lose_response = False
            await self.drop_connection()
        else:
            await self._write(socket, headers={"req_id": request}, **answer)

    async def _subscribe(self, socket, body):
        if (body["bot_id"], body["secret"]) != (BOT_ID, SECRET):
            raise Error(853000, "invalid bot_id or secret", fair=True)
        earlier, self.socket = self.socket, socket
        self.subscriptions += 1
        if earlier is not None:
            event = {"msgid": "gone", "msgtype": "event", "event": {"eventtype": "disconnected_event"}}
            await self._write(earlier, cmd="aibot_event_callback", headers={"req_id": "gone"}, body=event)
            await earlier.close()

    def _run(self, command, request, body):
        if self._busy:
            raise Error(-1, "system busy", fair=True)
        if command in SHOWING and self.faults and (code := self.faults.pop(0)):
            raise Error(code, "provoked", fair=True)
        if command in SHOWING and time.monotonic() < self._limited_until:
            raise Error(846607, "aibot send msg frequency limit exceeded", fair=True)
        match command:
            case "ping":
                return None
            case "aibot_respond_msg":
                return self._respond(request, body)
            case "aibot_respond_update_msg":
                return self._update(request, body)
            case "aibot_send_msg":
                if body["chatid"] not in self.heard:
                    raise Error(93006, "invalid chatid", fair=True)
                require(body.get("chat_type", 0) in (0, self.heard[body["chatid"]]), "invalid chatid", 93006)
                return self._show(body["chatid"], body)
        require(command.startswith("aibot_upload_media_"), "unknown command")
        return self._upload(command.rpartition("_")[2], body)

    def _respond(self, request, body):
        if request not in self._requests:
            raise Error(846605, "invalid req_id", fair=True)
        chat, callback, _ = self._requests[request]
        require(callback["msgtype"] != "event", "invalid req_id", 846605)
        if body["msgtype"] != "stream":
            return self._show(chat, body)
        frame = body["stream"]
        text, styles = self._read(frame["content"])
        if not (stream := self.streams.get(frame["id"])):
            stream = {"shown": self._add(chat), "request": request, "began": time.monotonic()}
            self.streams[frame["id"]] = stream | {"answers": callback["msgid"], "finished": False}
            stream = self.streams[frame["id"]]
        require(stream["request"] == request, "a stream keeps its req_id")
        if stream["finished"] or time.monotonic() - stream["began"] > 360:
            raise Error(846608, "stream message update expired (>6 minutes), cannot update", fair=True)
        require(not (frame["finish"] and stream.get("last") == frame["content"]), "it would never finish")
        stream |= {"finished": frame["finish"], "last": frame["content"]}
        self._set_text(chat, stream["shown"], text, styles)
        return None

    def _show(self, chat, body):
        kind = body["msgtype"]
        require(kind in ("markdown", "template_card", "file", "image"), "invalid message type", 40008)
        if kind == "markdown":
            text, styles = self._read(body[kind]["content"])
            self._set_text(chat, self._add(chat), text, styles)
        elif kind == "template_card":
            card = self._checked(body[kind])
            require(card["task_id"] not in self.cards, "task_id exists", 42014)
            self._count(chat)
            shown = self._shown[chat][-1]
            shown.buttons = shown.buttons + [button["text"] for button in card["button_list"]]
            self.cards[card["task_id"]] = (shown, card)
        else:
            uploaded_as, filename, content = self._media[body[kind]["media_id"]]
            require(uploaded_as == kind, "invalid media_id", 40007)
            self._add(chat).files[filename] = content
            self.kinds[filename] = kind

    def _update(self, request, body):
        _, callback, since = self._requests[request]
        card = self._checked(body["template_card"])
        require(body["response_type"] == "update_template_card", "invalid response_type")
        require(callback["event"]["template_card_event"]["task_id"] == card["task_id"], "another task_id")
        if time.monotonic() - since > 5:
            raise Error(846604, "websocket request expired", fair=True)
        for user in body.get("userids", ["everyone"]):
            self.notes[user] = card["main_title"].get("desc")

    def _upload(self, step, body):
        if step == "init":
            limit = {"file": 20 * 2**20, "image": 10 * 2**20}[body["type"]]
            require(0 < body["total_size"] <= limit and body["total_chunks"] <= 100, "invalid size", 40006)
            self._uploads[identity := secrets.token_hex(8)] = (body, {})
            return {"upload_id": identity}
        whole, chunks = self._uploads[body["upload_id"]]
        if step == "chunk":
            chunk = chunks[body["chunk_index"]] = base64.b64decode(body["base64_data"], validate=True)
            return require(len(chunk) <= 512 * 1024, "the chunk is too large")
        require(sorted(chunks) == list(range(whole["total_chunks"])), "a chunk is missing")
        content = b"".join(chunks[index] for index in sorted(chunks))
        require(
            (len(content), hashlib.md5(content).hexdigest()) == (whole["total_size"], whole["md5"]), "md5"
        )
        self._media[identity := secrets.token_hex(8)] = (whole["type"], whole["filename"], content)
        return {"type": whole["type"], "media_id": identity, "created_at": str(int(time.time()))}

    def _checked(self, card):
        keys = [button["key"] for button in card["button_list"]]
        require(card["card_type"] == "button_interaction" and card["main_title"]["title"], "invalid card")
        require(re.fullmatch(r"[\w@-]{1,128}", card["task_id"], re.ASCII), "invalid task_id", 42014)
        require(1 <= len(keys) <= 6 and len(set(keys)) == len(keys), "invalid button_list")
        return card

    def _read(self, content):
        require(content.strip() and len(content.encode()) <= MAX_BYTES, "invalid content size")
        prose = re.sub(r"(?s)(`+).*?\1", "", content)
        require(not re.search(r"<@|</?think>", prose), "a tag that WeCom acts on")
        require(not re.search(r"!\[.*\]\(http", prose), "a picture that WeCom would fetch")
        return rendered(content)

    def _set_text(self, chat, shown, text, styles):
        shown.text, shown.styles = text, styles
        self._previews[chat].append(text)
        self._said[shown.id] = {"msgtype": "text", "text": {"content": text}}

    def _add(self, chat):
        self._count(chat)
        self._shown[chat].append(shown := Shown(secrets.token_hex(8), ""))
        return shown

    def _count(self, chat):
        now = time.monotonic()
        recent = [when for when in self._sent_at[chat] if now - when < 60]
        require(len(recent) < 30 or not self.paced, "aibot send msg frequency limit exceeded", 846607)
        self._sent_at[chat] = [*recent, now]


SERVER = WeComServer
