"""Feishu's HTTP API, with its documented scopes, limits and error codes."""

import json
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web

from tests.servers.feishu_cards import BadCard, read_card

APP_ID, APP_SECRET, BOT = "cli_a1b2c3d4e5f60718", "s3cretOfTheFeishuApp0123456789ab", "ou_mynah"
UPGRADE = {"title": None, "elements": [[{"tag": "text", "text": "请升级至最新版本客户端，以查看内容"}]]}
SCOPES = {"im:message", "im:message.group_msg", "im:message.group_at_msg:readonly", "im:resource"}
SCOPES |= {"im:message.p2p_msg:readonly", "im:chat:readonly"}
SCOPES |= {"contact:contact.base:readonly", "contact:user.base:readonly"}
MESSAGES = "/open-apis/im/v1/messages"
_IMAGE_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF")


class Failure(Exception):
    def __init__(self, code, message, status=400, headers=None):
        self.code, self.message, self.status, self.headers = code, message, status, headers


@dataclass
class Chat:
    id: str
    members: list
    is_direct: bool = False
    name: str = "Family"
    messages: list = field(default_factory=list)
    ever_shown: list = field(default_factory=list)
    full_at: float = 0  # of its token bucket


@dataclass
class File:
    kind: str  # "image", or a `file_type`
    name: str
    content: bytes
    duration: int = 0


class OpenApi:
    def __init__(self, server):
        self.server = server
        self.users, self.outsiders, self.chats, self.messages, self.files = {}, set(), {}, {}, {}
        self.forwarded, self.uuids, self.tokens = {}, {}, {}
        self.scopes, self.has_bot = set(SCOPES), True
        self.spent, self.quota = Counter(), None  # calls that count against the monthly quota
        self.limited_until, self.loses_response, self.enforces_rates = 0, False, True
        self._numbers, self._last_time = count(1), 0

    def add_routes(self, router):
        router.add_post("/open-apis/auth/v3/tenant_access_token/internal", self._token)
        for method, path, handler, scope in (
            ("GET", "/open-apis/bot/v3/info", self._bot, ""),
            ("GET", "/open-apis/application/v6/scopes", self._scopes, ""),
            ("GET", "/open-apis/contact/v3/users/{id}", self._user, "contact:contact.base:readonly"),
            ("GET", "/open-apis/im/v1/chats/{id}", self._chat_info, "im:chat:readonly"),
            ("GET", "/open-apis/im/v1/chats/{id}/members", self._members, "im:chat:readonly"),
            ("POST", "/open-apis/im/v1/images", self._upload_image, "im:resource"),
            ("POST", "/open-apis/im/v1/files", self._upload_file, "im:resource"),
            ("GET", MESSAGES, self._history, "im:message"),
            ("POST", MESSAGES, self._create, "im:message"),
            ("POST", MESSAGES + "/{id}/reply", self._reply, "im:message"),
            ("GET", MESSAGES + "/{id}", self._get, "im:message"),
            ("PATCH", MESSAGES + "/{id}", self._patch, "im:message"),
            ("DELETE", MESSAGES + "/{id}", self._recall, "im:message"),
            ("GET", MESSAGES + "/{id}/resources/{key}", self._resource, "im:message"),
        ):
            router.add_route(method, path, self._guarded(handler, scope))

    def new_id(self, prefix):
        return f"{prefix}_{next(self._numbers):032x}"

    def next_time(self):
        self._last_time = max(self._last_time + 1, int(time.time() * 1000))
        return str(self._last_time)

    def open_chat(self, members, **fields):
        chat = Chat(self.new_id("oc"), [*members, BOT], **fields)
        return self.chats.setdefault(chat.id, chat)

    def chat_at(self, address):
        """A person's id stands for their chat with the bot."""
        if address in self.users and address not in self.chats:
            self.chats[address] = self.open_chat([address], is_direct=True)
        return self.chats[address]

    def add_message(self, chat, sender, kind, content, *, parent=None, in_thread=False, mentions=()):
        now = self.next_time()
        author = {"id": sender, "id_type": "open_id", "sender_type": "user"}
        if sender.startswith("cli_"):
            author = {"id": sender, "id_type": "app_id", "sender_type": "app"}
        message = {"message_id": self.new_id("om"), "msg_type": kind, "chat_id": chat.id, "sender": author}
        message |= {"create_time": now, "update_time": now, "deleted": False, "updated": False}
        message["body"] = {"content": json.dumps(content)}
        if mentions:
            message["mentions"] = [
                {
                    "key": f"@_user_{number}",
                    "id": user,
                    "id_type": "open_id",
                    "name": self.users.get(user, "Mynah"),
                }
                for number, user in enumerate(mentions, 1)
            ]
        if parent and (in_thread or "thread_id" in parent):
            root = (
                self.messages[parent.get("root_id")]
                if "thread_id" in parent and "root_id" in parent
                else parent
            )
            message["thread_id"] = root.setdefault("thread_id", self.new_id("omt"))
            message |= {"root_id": root["message_id"], "parent_id": root["message_id"]}
        elif parent:
            message |= {
                "root_id": parent.get("root_id", parent["message_id"]),
                "parent_id": parent["message_id"],
            }
        chat.messages.append(message)
        return self.messages.setdefault(message["message_id"], message)

    def add_file(self, file):
        key = self.new_id("img_v3" if file.kind == "image" else "file_v3")
        self.files[key] = file
        return key

    def recall(self, message):
        message |= {"deleted": True, "update_time": self.next_time()}
        message["body"] = {"content": "This message was recalled"}

    def _violation(self, code, message, status=400):
        self.server.violations.append(message)
        return Failure(code, message, status)

    async def _token(self, request):
        login = await request.json()
        if (login["app_id"], login["app_secret"]) != (APP_ID, APP_SECRET):
            return web.json_response({"code": 10014, "msg": "app secret invalid"})
        self.tokens[token := self.new_id("t")] = time.time() + 7200
        return web.json_response({"code": 0, "msg": "ok", "tenant_access_token": token, "expire": 7200})

    def _guarded(self, handler, scope):
        async def handle(request):
            try:
                self._admit(request, scope)
                result = await handler(request)
            except Failure as failure:
                body = {"code": failure.code, "msg": failure.message}
                return web.json_response(body, status=failure.status, headers=failure.headers)
            if isinstance(result, web.Response):
                return result
            return web.json_response({"code": 0, "msg": "success", "data": result})

        return handle

    def _admit(self, request, scope):
        if self.tokens.get(request.headers.get("Authorization", "").removeprefix("Bearer "), 0) < time.time():
            raise Failure(99991663, "Invalid access token for authorization.")
        if "/contact/" not in request.path:
            if self.quota is not None and self.spent.total() >= self.quota:
                raise Failure(99991403, "This month's API call quota has been exceeded", 429)
            self.spent[f"{request.method} {request.match_info.route.resource.canonical}"] += 1
        if scope and scope not in self.scopes:
            raise Failure(99991672, f"Access denied. One of the following scopes is required: [{scope}].")
        if request.method != "GET" and (left := self.limited_until - time.monotonic()) > 0:
            headers = {"x-ogw-ratelimit-limit": "50", "x-ogw-ratelimit-reset": str(int(left) + 1)}
            raise Failure(99991400, "request trigger frequency limit", 429, headers)

    async def _bot(self, request):
        if not self.has_bot:
            raise Failure(11205, "app do not have bot")
        bot = {"activate_status": 2, "app_name": "Mynah", "open_id": BOT}
        return web.json_response({"code": 0, "msg": "ok", "bot": bot})

    async def _scopes(self, request):
        return {"scopes": [{"scope_name": n, "grant_status": 1, "scope_type": "tenant"} for n in self.scopes]}

    async def _user(self, request):
        user = request.match_info["id"]
        if user not in self.users or user in self.outsiders:
            raise Failure(41050, "no user authority error", 403)
        name = {"name": self.users[user]} if "contact:user.base:readonly" in self.scopes else {}
        return {"user": {"open_id": user} | name}

    def _chat(self, chat_id):
        if not (chat := self.chats.get(chat_id)) or chat.id != chat_id:
            raise Failure(230001, "Your request contains an invalid request parameter.")
        if BOT not in chat.members:
            raise Failure(230002, "The bot can not be outside the group.")
        return chat

    async def _chat_info(self, request):
        return {"name": self._chat(request.match_info["id"]).name, "chat_mode": "group"}

    async def _members(self, request):
        people = [user for user in self._chat(request.match_info["id"]).members if user != BOT]
        listed = [
            {"member_id_type": "open_id", "member_id": user, "name": self.users[user]} for user in people
        ]
        return self._page(request, listed, 100)

    def _page(self, request, items, largest):
        size, start = int(request.query.get("page_size", 20)), int(request.query.get("page_token", 0))
        if size > largest:
            raise self._violation(99992402, f"a page of {size} was asked for")
        more = {"page_token": str(start + size)} if start + size < len(items) else {}
        return {"items": items[start : start + size], "has_more": bool(more)} | more

    def _as_read(self, request, message):
        as_sent = request.query.get("card_msg_content_type") == "user_card_content"
        if message["msg_type"] == "interactive" and not (as_sent or message["deleted"]):
            return message | {"body": {"content": json.dumps(UPGRADE)}}
        return message

    async def _history(self, request):
        query = request.query
        if query["container_id_type"] == "thread":
            if "start_time" in query or "end_time" in query:
                raise self._violation(230001, "a thread was asked for a period")
            found = [
                each for each in self.messages.values() if each.get("thread_id") == query["container_id"]
            ]
        else:
            chat = self._chat(query["container_id"])
            if not chat.is_direct and "im:message.group_msg" not in self.scopes:
                raise Failure(230027, "Lack of necessary permissions, ext=need scope: im:message.group_msg")
            start, end = int(query.get("start_time", 0)), int(query.get("end_time", 10**10))
            found = [
                each
                for each in chat.messages
                if not ("thread_id" in each and "root_id" in each)
                and start <= int(each["create_time"]) / 1000 <= end
            ]
        found = found[::-1] if query.get("sort_type") == "ByCreateTimeDesc" else found
        return self._page(request, [self._as_read(request, each) for each in found], 50)

    def _message(self, request, gone=230110):
        if not (message := self.messages.get(request.match_info["id"])):
            raise Failure(99992354, "The request you send is not a valid {open_message_id} or not exists")
        self._chat(message["chat_id"])
        if message["deleted"] and gone:
            raise Failure(gone, "The message was withdrawn.")
        return message

    async def _get(self, request):
        message = self._message(request, gone=None)
        found = [message, *self.forwarded.get(message["message_id"], ())]
        return {"items": [self._as_read(request, each) for each in found]}

    async def _resource(self, request):
        message, key = self._message(request), request.match_info["key"]
        if key not in message["body"]["content"]:
            raise Failure(234003, "File not in message.")
        if (request.query["type"] == "image") != (self.files[key].kind == "image"):
            raise self._violation(234001, "a file was asked for as the wrong type")
        return web.Response(
            body=self.files[key].content, headers={"Content-Disposition": 'attachment; filename="f"'}
        )

    async def _upload_image(self, request):
        form = await request.post()
        content = self._uploaded(form["image"], 10)
        if form["image_type"] != "message" or not content.startswith(_IMAGE_STARTS):
            raise Failure(234011, "Can't recognize the image format.")
        return {"image_key": self.add_file(File("image", "image", content))}

    async def _upload_file(self, request):
        form = await request.post()
        if form["file_type"] not in ("opus", "mp4", "pdf", "doc", "xls", "ppt", "stream"):
            raise self._violation(234001, f"there is no file type {form['file_type']}")
        content, duration = self._uploaded(form["file"], 30), int(form.get("duration") or 0)
        return {"file_key": self.add_file(File(form["file_type"], form["file_name"], content, duration))}

    def _uploaded(self, part, megabytes):
        with part.file:
            content = part.file.read()
        if not 0 < len(content) <= megabytes * 2**20:
            raise self._violation(234006 if content else 234010, f"a file of {len(content)} bytes")
        return content

    async def _body(self, request, kind=None):
        if request.content_type != "application/json":
            raise self._violation(9499, f"a body of type {request.content_type}")
        body, size = await request.json(), len(await request.read())
        kind, content = kind or body["msg_type"], json.loads(body["content"])
        if size > (150_000 if kind == "text" else 30_000) or len(body.get("uuid", "")) > 50:
            raise self._violation(230025, f"a message of {size} bytes, or its uuid, is too long")
        if kind == "interactive":
            try:
                read_card(content)
            except BadCard as error:
                raise self._violation(230099, f"Failed to create card content: {error}") from None
        elif kind != "text":
            file = self.files[content["image_key" if kind == "image" else "file_key"]]
            if kind != {"image": "image", "opus": "audio", "mp4": "media"}.get(file.kind, "file"):
                raise self._violation(230055, f"a {file.kind} was sent as {kind}")
        return body, content

    async def _create(self, request):
        body, content = await self._body(request)
        receiver, id_type = body["receive_id"], request.query["receive_id_type"]
        if not re.match({"open_id": "ou_", "chat_id": "oc_"}[id_type], receiver):
            raise Failure(230034, "The receive_id is invalid.")
        if id_type == "open_id" and receiver not in self.users:
            raise Failure(230013, "Bot has NO availability to this user.")
        return self._post(
            request,
            self._chat(self.chat_at(receiver).id if id_type == "open_id" else receiver),
            body,
            content,
        )

    async def _reply(self, request):
        body, content = await self._body(request)
        parent = self._message(request, gone=230011)
        options = {"parent": parent, "in_thread": body.get("reply_in_thread", False)}
        return self._post(request, self.chats[parent["chat_id"]], body, content, **options)

    def _post(self, request, chat, body, content, **options):
        until, message = self.uuids.get(body.get("uuid"), (0, None))
        if until < time.time():
            now = time.monotonic()
            if self.enforces_rates and chat.full_at > now + 0.8:
                raise self._violation(230020, "more than five messages a second in one chat")
            chat.full_at = max(chat.full_at, now) + 0.2
            message = self.add_message(chat, APP_ID, body["msg_type"], content, **options)
            self._note_shown(message)
            if "uuid" in body:
                self.uuids[body["uuid"]] = time.time() + 3600, message
        if self.loses_response:
            self.loses_response = False
            request.transport.abort()
        return self._as_read(request, message)

    async def _patch(self, request):
        body, _ = await self._body(request, "interactive")
        message = self._message(request, gone=230011)
        if (message["sender"]["id"], message["msg_type"]) != (APP_ID, "interactive"):
            raise Failure(230001, "This message is NOT a card.")
        if int(message["create_time"]) / 1000 < time.time() - 14 * 86_400:
            raise Failure(230031, "Message can only be modified within 14 days after sending.")
        message |= {"body": {"content": body["content"]}, "update_time": self.next_time(), "updated": True}
        self._note_shown(message)
        return {}

    def _note_shown(self, message):
        if message["msg_type"] == "interactive":
            card = read_card(json.loads(message["body"]["content"]))
            self.chats[message["chat_id"]].ever_shown.append((message["message_id"], card))

    async def _recall(self, request):
        message = self._message(request, gone=230011)
        if message["sender"]["id"] != APP_ID:
            raise Failure(230026, "No permission to recall this message.")
        self.recall(message)
        return {}
