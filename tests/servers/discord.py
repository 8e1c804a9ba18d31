"""A REST API and a gateway that are as strict as Discord's documents."""

import asyncio
import base64
import json
import math
import mimetypes
import re
import time
from collections import defaultdict

from aiohttp import web
from markdown_it import MarkdownIt

from tests.servers.discord_gateway import Gateway
from tests.servers.platform import PlatformServer, Shown

STYLES = {"strong_open": "bold", "em_open": "italic", "s_open": "strike", "code_inline": "code"}
STYLES |= {"fence": "block", "link_open": "link", "blockquote_open": "quote", "heading_open": "heading"}
MARKDOWN = MarkdownIt("js-default").disable(["table", "list", "code", "reference", "lheading", "hr"])
VOICE_MESSAGE = 1 << 13
VIEW_CHANNEL, BUCKET_SIZE, BUCKET_SECONDS = 1 << 10, 5, 5


class Refusal(Exception):
    """`fair` marks one that the bot could not have foreseen."""

    def __init__(self, status, code, message, *, fair=False, wait=0):
        self.status, self.fair, self.body = status, fair, {"code": code, "message": message}
        self.headers = {"Retry-After": str(math.ceil(wait))} if wait else {}
        if wait:
            self.body |= {"retry_after": wait, "global": False}


def require(condition, complaint):
    if not condition:
        raise Refusal(400, 50035, f"Invalid Form Body: {complaint}")


def found(things, key, code):
    if key not in things:
        raise Refusal(404, code, "Unknown", fair=True)
    return things[key]


def rendered(content):
    """The text and styles that a client shows."""
    lines, styles = [], set()
    for block in MARKDOWN.parse(content):
        styles |= {STYLES[token.type] for token in [block, *(block.children or [])] if token.type in STYLES}
        if block.type == "fence":
            lines.append(block.content.rstrip("\n"))
        elif block.children:
            lines.append("".join("\n" if token.tag == "br" else token.content for token in block.children))
    return "\n\n".join(lines), styles


class DiscordServer(PlatformServer):
    """With `paced=False` its rate limits are out of reach."""

    name = "discord"
    forbids_voice = False
    sends = "^(POST|PATCH|DELETE) .*/messages"

    def __init__(self, *, paced=True, message_content=True):
        self.violations, self._last_id = [], 0
        self.bucket_size, self.message_content = BUCKET_SIZE if paced else 10**6, message_content
        self.guild, self.bot_role, self.bot = (
            self.new_id(),
            self.new_id(),
            self._account("mynah") | {"bot": True},
        )
        self.token = f"local.test-token.{self.bot['id']}"
        self.gateway = Gateway(self)
        self.channels, self.messages = {}, defaultdict(dict)
        self.menu, self.acknowledged, self.interactions = [], [], {}
        self.faults = []  # a status for each of the next writes
        self.nonces, self.logins_left = {}, 1000
        self._users, self._direct, self._files, self._buckets = {}, {}, {}, {}
        self._thread_members, self._previews = defaultdict(set), defaultdict(list)
        self._former_rows = defaultdict(list)
        self._limited_until, self._limit_told = 0.0, set()
        self._lose_response = False

    async def __aenter__(self):
        app = web.Application(client_max_size=2**27)
        app.router.add_get("/gateway", self.gateway.serve)
        app.router.add_get("/files/{id}", self._serve_file)
        for route, handler in self._routes().items():
            method, path = route.split()
            app.router.add_route(method, f"/api/v10{path}", self._guarded(handler))
        self.url = await self._listen(app)
        return self

    def settings(self):
        return {"token": self.token, "api_url": f"{self.url}/api/v10"}

    def new_id(self):
        self._last_id = max(self._last_id + 1, int((time.time() - 1420070400) * 1000) << 22)
        return str(self._last_id)

    async def user(self, name):
        if name not in self._users:
            user = self._users[name] = self._account(name)
            self._direct[user["id"]] = self._channel(type=1, recipients=[user])
        return self._users[name]["id"]

    async def replace_bot(self):
        """The operator has made a new bot. It cannot see the old one's direct chats."""
        self.bot = self._account("mynah") | {"bot": True}
        self.token = f"local.test-token.{self.bot['id']}"
        for user in self._users.values():
            del self.channels[self._direct[user["id"]]]
            self._direct[user["id"]] = self._channel(type=1, recipients=[user])

    async def direct_chat(self, name):
        return self._direct[await self.user(name)]

    async def room(self, *names):
        overwrites = [{"id": self.guild, "type": 0, "allow": "0", "deny": str(VIEW_CHANNEL)}]
        overwrites += [
            {"id": await self.user(n), "type": 1, "allow": str(VIEW_CHANNEL), "deny": "0"} for n in names
        ]
        room = self._channel(type=0, name="kitchen", guild_id=self.guild, permission_overwrites=overwrites)
        self.gateway.dispatch("CHANNEL_CREATE", self.channels[room])
        return room

    async def name_room(self, room, title):
        self.channels[room]["name"] = title

    async def leave(self, name, room):
        user, channel = await self.user(name), self.channels[room]
        channel["permission_overwrites"] = [e for e in channel["permission_overwrites"] if e["id"] != user]

    async def thread(self, name, room, *, private=False):
        thread = self._channel(type=12 if private else 11, name="Plans", guild_id=self.guild, parent_id=room)
        self._thread_members[thread].add(await self.user(name))
        self.gateway.dispatch("THREAD_CREATE", self.channels[thread])
        if not private:
            self._post(
                room, self._users[name], content="Plans", type=18, message_reference={"channel_id": thread}
            )
        return thread

    async def thread_from(self, name, room, message_id):
        """It shares its id with that message, and begins with one of type 21 that carries it."""
        place = {"id": message_id, "type": 11, "name": "Plans", "guild_id": self.guild, "parent_id": room}
        self.channels[message_id] = place
        self.messages[room][message_id]["thread"] = place
        self.gateway.dispatch("THREAD_CREATE", place)
        starter = {"type": 21, "content": "", "referenced_message": self.messages[room][message_id]}
        self._post(message_id, self._users[name], **starter)
        return message_id

    async def say(
        self, name, text, *, room=None, thread="", mention=False, reply_to=None, file=None, **fields
    ):
        direct = await self.direct_chat(name)
        channel, text = thread or room or direct, f"<@{self.bot['id']}> {text}" if mention else text
        assert len(text) <= 4000, "no Discord client sends that much at once"
        fields["mentions"] = [
            user for user in [self.bot, *self._users.values()] if f"<@{user['id']}>" in text
        ]
        fields["mention_roles"] = re.findall(r"<@&(\d+)>", text)
        if reply_to:
            fields |= {"type": 19, "referenced_message": self.messages[channel][reply_to]}
        if file:
            fields["attachments"] = [self._stored(*file)]
        return self._post(channel, self._users[name], content=text, **fields)["id"]

    async def command(self, name, text, *, room=None):
        command, _, arguments = text.removeprefix("/").partition(" ")
        async with asyncio.timeout(30):  # a client offers only the commands that are registered
            while not (entry := next((entry for entry in self.menu if entry["name"] == command), None)):
                await asyncio.sleep(0.02)
        options = [{"type": 3, "name": entry["options"][0]["name"], "value": arguments}] if arguments else []
        data = {"id": self.new_id(), "type": 1, "name": command, "options": options}
        await self._interact(name, room or await self.direct_chat(name), 2, data)

    async def press(self, name, chat, message_id, label):
        message = next(messages[message_id] for messages in self.messages.values() if message_id in messages)
        rows = [*message["components"], *self._former_rows[message_id]]
        button = next(b for row in rows for b in row["components"] if b["label"] == label)
        data = {"component_type": 2, "custom_id": button["custom_id"]}
        await self._interact(name, message["channel_id"], 3, data, message=message)

    async def shown(self, chat):
        places = [chat, *(key for key, channel in self.channels.items() if channel.get("parent_id") == chat)]
        own = [m for place in places for m in self.messages[place].values() if m["author"] == self.bot]
        return [
            Shown(
                message["id"],
                *rendered(message["content"]),
                thread="" if message["channel_id"] == chat else message["channel_id"],
                buttons=[button["label"] for row in message["components"] for button in row["components"]],
                files={file["filename"]: self._files[file["id"]] for file in message["attachments"]},
                pings_everyone=message["mention_everyone"],
                voice=any(file.get("duration_secs") for file in message["attachments"]),
            )
            for message in sorted(own, key=lambda message: int(message["id"]))
        ]

    async def previews(self, chat):
        return [rendered(content)[0] for content in self._previews[chat]]

    async def rate_limit(self, seconds):
        self._limited_until, self._limit_told = time.monotonic() + seconds, set()

    async def drop_connection(self):
        self.gateway.drop()

    async def lose_next_response(self):
        self._lose_response = True

    def as_read(self, message, *, with_content):
        """Without the Message Content intent, only direct messages, mentions and its own have any."""
        in_server = "guild_id" in self.channels[message["channel_id"]]
        if with_content or not in_server or self.bot in [message["author"], *message["mentions"]]:
            return message
        return message | {"content": "", "attachments": []}

    def announce(self, event, message):
        guild = {"guild_id": self.guild} if "guild_id" in self.channels[message["channel_id"]] else {}
        self.gateway.dispatch(event, message | guild)

    def guild_data(self):
        roles = [{"id": self.guild, "permissions": str(VIEW_CHANNEL)}]
        roles += [{"id": self.bot_role, "permissions": "0", "tags": {"bot_id": self.bot["id"]}}]
        return {"id": self.guild, "name": "Home", "owner_id": "1", "roles": roles}

    def _account(self, name):
        return {"id": self.new_id(), "username": name, "global_name": name.title(), "discriminator": "0"}

    def _channel(self, **fields):
        channel = {"id": self.new_id(), "last_message_id": None, **fields}
        self.channels[channel["id"]] = channel
        return channel["id"]

    def _post(self, channel, author, **fields):
        message = {"id": self.new_id(), "channel_id": channel, "author": author, "type": 0, "mentions": []}
        message |= {"attachments": [], "components": [], "edited_timestamp": None, **fields}
        self.messages[channel][message["id"]] = message
        self.channels[channel]["last_message_id"] = message["id"]
        self.announce("MESSAGE_CREATE", message)
        return message

    def _stored(self, name, content):
        self._files[file := self.new_id()] = content
        media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
        url = f"{self.url}/files/{file}"
        return {"id": file, "filename": name, "size": len(content), "url": url, "content_type": media_type}

    async def _interact(self, name, channel, kind, data, **fields):
        await self.user(name)
        user, place = self._users[name], self.channels[channel]
        who = {"member": {"user": user}, "guild_id": self.guild} if "guild_id" in place else {"user": user}
        self.interactions[key := self.new_id()] = kind
        event = {"id": key, "type": kind, "token": f"token{key}", "channel": place, "data": data}
        self.gateway.dispatch("INTERACTION_CREATE", event | who | fields)

    async def _serve_file(self, request):
        if "Authorization" in request.headers:
            self.violations.append("the token was sent to the file server")
        return web.Response(body=self._files[request.match_info["id"]])

    def _routes(self):
        flags = self.message_content << 19
        return {
            "GET /users/@me": lambda body: self.bot,
            "GET /applications/@me": lambda body: {"id": self.bot["id"], "flags": flags},
            "GET /gateway/bot": self._describe_gateway,
            "PUT /applications/{application}/commands": self._set_menu,
            "POST /interactions/{key}/{token}/callback": self._acknowledge,
            "POST /users/@me/channels": lambda body: self.channels[
                found(self._direct, body["recipient_id"], 10013)
            ],
            "GET /guilds/{guild}": lambda body, guild: found({self.guild: self.guild_data()}, guild, 10004),
            "GET /guilds/{guild}/members/{user}": self._member,
            "GET /channels/{channel}": lambda body, channel: self.channels[channel],
            "GET /channels/{channel}/thread-members/{user}": self._thread_member,
            "GET /channels/{channel}/threads/archived/public": self._archived,
            "POST /channels/{channel}/typing": lambda body, channel: None,
            "GET /channels/{channel}/messages": self._history,
            "POST /channels/{channel}/messages": self._create,
            "GET /channels/{channel}/messages/{key}": lambda b, channel, key: found(
                self.messages[channel], key, 10008
            ),
            "PATCH /channels/{channel}/messages/{key}": self._edit,
            "DELETE /channels/{channel}/messages/{key}": self._delete,
        }

    def _guarded(self, handler):
        async def handle(request):
            headers, status = {"Via": "1.1 google", "Content-Type": "application/json"}, 200
            try:
                if request.headers.get("Authorization") != f"Bot {self.token}":
                    raise Refusal(401, 0, "401: Unauthorized", fair=True)
                if channel := request.match_info.get("channel"):
                    found(self.channels, channel, 10003)
                headers |= self._throttle(request)
                result = handler(await self._body(request), **request.match_info)
            except Refusal as refusal:
                if not refusal.fair:
                    self.violations.append(f"{request.method} {request.path}: {refusal.body['message']}")
                result, status, headers = refusal.body, refusal.status, headers | refusal.headers
            if self._lose_response and handler == self._create and status == 200:
                self._lose_response = False
                request.transport.abort()
            if result is None:
                return web.Response(status=204, headers=headers | {"Content-Type": "text/html"})
            return web.Response(body=json.dumps(result).encode(), status=status, headers=headers)

        return handle

    async def _body(self, request):
        if request.content_type == "multipart/form-data":
            form = await request.post()
            content = form["files[0]"].file.read()
            if len(content) > 10 * 2**20:
                raise Refusal(413, 40005, "Request entity too large", fair=True)
            body = json.loads(form["payload_json"])
            if body.get("flags", 0) & VOICE_MESSAGE:
                require(form["files[0]"].content_type.startswith("audio/"), "a voice message is audio")
            return body | {"file": (form["files[0]"].filename, content)}
        return await request.json() if request.can_read_body else dict(request.query)

    def _throttle(self, request):
        now, channel = time.monotonic(), request.match_info.get("channel")
        is_write = request.method != "GET" and "/messages" in request.path
        if is_write and self.faults:
            raise Refusal(self.faults.pop(0), 50013, "Injected fault", fair=True)
        if is_write and now < self._limited_until:
            fair = channel not in self._limit_told
            self._limit_told.add(channel)
            raise Refusal(429, 0, "You are being rate limited.", fair=fair, wait=self._limited_until - now)
        bucket, size = f"{request.method}{request.match_info.route.resource.canonical}", self.bucket_size
        size = size if is_write else max(size, 50)
        used, reset = self._buckets.get((bucket, channel), (0, 0))
        used, reset = (used, reset) if now < reset else (0, now + BUCKET_SECONDS)
        if used >= size:
            raise Refusal(429, 0, "You are being rate limited.", wait=reset - now)
        self._buckets[bucket, channel] = (used + 1, reset)
        limits = {
            "Bucket": bucket,
            "Limit": size,
            "Remaining": size - used - 1,
            "Reset-After": reset - now + 0.002,
        }
        return {f"X-RateLimit-{name}": str(value) for name, value in limits.items()}

    def _describe_gateway(self, body):
        logins = {
            "total": 1000,
            "remaining": self.logins_left,
            "reset_after": 3_600_000,
            "max_concurrency": 1,
        }
        return {"url": self.gateway.url, "shards": 1, "session_start_limit": logins}

    def _set_menu(self, body, application):
        require(application == self.bot["id"] and len(body) <= 100, "application or number of commands")
        for entry in [*body, *(option for command in body for option in command.get("options", []))]:
            require(re.fullmatch("[a-z0-9_-]{1,32}", entry["name"]), "name")
            require(1 <= len(entry["description"]) <= 100, "description")
        self.menu = body
        return body

    def _acknowledge(self, body, key, token):
        kind = found(self.interactions, key, 10062)
        require(token == f"token{key}" and key not in self.acknowledged, "token, or acknowledged twice")
        require(body["type"] in ((4, 5) if kind == 2 else (4, 5, 6, 7)), "type")
        require(body["type"] != 4 or 0 < len(body["data"]["content"]) <= 2000, "content")
        self.acknowledged.append(key)

    def _member(self, body, guild, user):
        found(self._direct, user, 10007)
        return {"user": {"id": user}, "roles": []}

    def _thread_member(self, body, channel, user):
        return found({member: {"user_id": member} for member in self._thread_members[channel]}, user, 10007)

    def _archived(self, body, channel):
        threads = [c for c in self.channels.values() if c.get("parent_id") == channel and c.get("archived")]
        return {"threads": threads, "members": [], "has_more": False}

    def _history(self, query, channel):
        require(1 <= int(query["limit"]) <= 100, "limit")
        require(not {"before", "after"} <= query.keys(), "before and after are mutually exclusive")
        every, limit = self.messages[channel].values(), int(query["limit"])
        if "after" in query:
            page = [m for m in every if int(m["id"]) > int(query["after"])][:limit]
        else:
            page = [m for m in every if int(m["id"]) < int(query.get("before", 2**63))][-limit:]
        return [self.as_read(m, with_content=self.message_content) for m in reversed(page)]

    def _content(self, channel, body):
        content, rows = body.get("content", "").strip(), body.get("components", [])
        if not content and "file" not in body:
            raise Refusal(400, 50006, "Cannot send an empty message", fair="content" not in body)
        require(len(content.encode("utf-16-le")) <= 4000, "content must be 2000 or fewer in length")
        require(len(rows) <= 5 and all(1 <= len(row["components"]) <= 5 for row in rows), "components")
        buttons = [button for row in rows for button in row["components"]]
        require(all(0 < len(b["label"]) <= 80 and 0 < len(b["custom_id"]) <= 100 for b in buttons), "button")
        require(len({button["custom_id"] for button in buttons}) == len(buttons), "custom_id is repeated")
        may_ping = "everyone" in body.get("allowed_mentions", {"parse": ["everyone"]}).get("parse", [])
        self._previews[self.channels[channel].get("parent_id") or channel].append(content)
        pings = may_ping and bool(re.search("@everyone|@here", content))
        return {"content": content, "components": rows, "mention_everyone": pings}

    def _create(self, body, channel):
        require(len(str(nonce := body.get("nonce", ""))) <= 25, "nonce")
        if body.get("enforce_nonce") and nonce in self.nonces:
            return self.nonces[nonce]
        files = [self._stored(*body["file"])] if "file" in body else []
        if body.get("flags", 0) & VOICE_MESSAGE:
            if self.forbids_voice:
                raise Refusal(400, 50173, "Cannot send voice messages in this channel", fair=True)
            (about,) = body["attachments"]
            require(not {"content", "components"} & body.keys(), "a voice message has nothing else")
            require(0 < len(base64.b64decode(about["waveform"])) <= 256, "waveform")
            files[0]["duration_secs"] = about["duration_secs"]
        self.nonces[nonce] = self._post(channel, self.bot, attachments=files, **self._content(channel, body))
        return self.nonces[nonce]

    def _edit(self, body, channel, key):
        message = found(self.messages[channel], key, 10008)
        require(message["author"] == self.bot, "another user's message")
        self._former_rows[key] += message["components"]
        message |= self._content(channel, body) | {"edited_timestamp": "2025-01-01T00:00:00+00:00"}
        self.announce("MESSAGE_UPDATE", message)
        return message

    def _delete(self, body, channel, key):
        message = found(self.messages[channel], key, 10008)
        if not (message["author"].get("bot") or message.get("guild_id")):
            raise Refusal(403, 50003, "Cannot execute action on a DM channel", fair=True)
        del self.messages[channel][key]
        self.announce("MESSAGE_DELETE", {"id": key, "channel_id": channel})
