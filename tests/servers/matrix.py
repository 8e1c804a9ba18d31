"""People on a real Synapse, as nio clients in encrypted rooms, and a proxy that gives the bot bad days."""

import asyncio
import html
import io
import logging
import mimetypes
import re
import secrets
import tempfile
import time
from collections import defaultdict
from contextlib import asynccontextmanager

import aiohttp
import nio
from aiohttp import web
from nio.crypto import decrypt_attachment
from nio.store import SqliteMemoryStore
from yarl import URL

from adapters.matrix.chats import direct_id, owner_and_room
from tests.servers.platform import PlatformServer, Shown
from tests.servers.synapse import SERVER_NAME, synapse_url
from tests.support import until

logging.getLogger("nio").setLevel(logging.ERROR)  # it warns of each device that it meets

PASSWORD = "a test password"
_STYLES = {"strong": "bold", "em": "italic", "del": "strike", "code": "code", "pre": "block"}
_STYLES |= {"a": "link", "blockquote": "quote", "h3": "heading"}
_ENCRYPTION = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}


def succeeded(response):
    assert not isinstance(response, nio.ErrorResponse), response
    return response


def room_of(chat):
    return owner_and_room(chat)[1]


class Person:
    """One device. It syncs only when asked to, so a test decides what it knows."""

    def __init__(self, client):
        self.client, self.id = client, client.user_id
        self.lock = asyncio.Lock()
        self.timelines = defaultdict(list)

    async def sync(self):
        # Synapse keeps its answer to a sync for a while; another filter gets a fresh one.
        unique = {"room": {"timeline": {"limit": 500}}, "presence": {"types": [secrets.token_hex(4)]}}
        response = succeeded(await self.client.sync(0, unique))
        for room, news in response.rooms.join.items():
            self.timelines[room] += news.timeline.events
        if self.client.should_upload_keys:
            succeeded(await self.client.keys_upload())
        if self.client.should_query_keys:
            succeeded(await self.client.keys_query())

    async def send(self, room, content, kind="m.room.message"):
        async with self.lock:
            await self.sync()
            return succeeded(await self.client.room_send(room_of(room), kind, content, None, True)).event_id

    async def read(self, room):
        async with self.lock:
            await self.sync()
        return self.timelines[room_of(room)]


class MatrixServer(PlatformServer):
    name = "matrix"
    sends = "^PUT .*/(send|redact)/"

    def __init__(self, encrypted=True):
        self.encrypted = encrypted
        self.violations = []
        self.requests = []  # the bot's, as (method, path)
        self.refuse = None  # a pattern: the bot's requests to such paths get a 502
        self.follows_clock = False  # for a test that moves its clock, which Synapse does not see
        self._stamps = {}
        self._suffix = secrets.token_hex(4)
        self._people, self._clients, self._chats, self._members = {}, [], {}, {}
        self._syncing, self._files = set(), {}
        self._limited_until, self._lose_response, self._bot_has_keys = 0, False, False
        self._making = asyncio.Lock()

    async def __aenter__(self):
        self.url = await asyncio.to_thread(synapse_url)
        self.http = aiohttp.ClientSession(auto_decompress=False, connector=aiohttp.TCPConnector(limit=0))
        app = web.Application(client_max_size=2**26, middlewares=[self._proxy])
        app.router.add_route("*", "/{path:.*}", self._relay)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        # A login to the bot's account that has no keys: it joins rooms while the bot is down.
        self.keeper = await self._register("mynah", keys=False)
        self.bot = self.keeper.user_id
        succeeded(await self.keeper.set_displayname("Mynah"))
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()
        for client in (*self._clients, self.http):
            await client.close()

    def settings(self):
        proxy = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return {"homeserver": proxy, "user": self.bot, "password": PASSWORD, "messages_per_second": 1000}

    async def _relay(self, request):
        path, body = request.path, await request.read()
        self.requests.append((request.method, path))
        is_write = request.method == "PUT" and bool(re.search("/(send|redact)/", path))
        if self.refuse and re.search(self.refuse, path):
            return web.Response(status=502)
        if is_write and (wait := self._limited_until - time.monotonic()) > 0:
            refusal = {"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": int(wait * 1000) + 1}
            return web.json_response(refusal, status=429)
        transport = request.transport
        if path.endswith("/sync"):
            self._syncing.add(transport)
        headers = {
            key: request.headers[key] for key in ("Authorization", "Content-Type") if key in request.headers
        }
        headers["Accept-Encoding"] = "identity"
        try:
            url = URL(self.url + request.raw_path, encoded=True)
            async with self.http.request(request.method, url, data=body or None, headers=headers) as answer:
                data = await answer.read()
        finally:
            self._syncing.discard(transport)
        if answer.status in (400, 413, 429):
            self.violations.append(f"{request.method} {path}: {data.decode()}")
        if is_write and self._lose_response and "/send/" in path and not re.search(r"/preview-", path):
            self._lose_response = False
            transport.abort()
        if self.follows_clock and answer.content_type == "application/json":
            data = re.sub(rb'(?<="origin_server_ts":)\d+', self._first_seen, data)
        return web.Response(status=answer.status, body=data, content_type=answer.content_type)

    def _first_seen(self, stamp):
        return self._stamps.setdefault(stamp[0], b"%d" % (time.time() * 1000))

    def _client(self, user, keys=True):
        config = nio.AsyncClientConfig(store=SqliteMemoryStore, encryption_enabled=keys, max_timeouts=0)
        self._clients.append(nio.AsyncClient(self.url, user, store_path=tempfile.gettempdir(), config=config))
        return self._clients[-1]

    async def _register(self, name, keys=True):
        client = self._client(f"@{name}-{self._suffix}:{SERVER_NAME}", keys)
        succeeded(await client.register(f"{name}-{self._suffix}", PASSWORD))
        return client

    async def log_in(self, user_id, keys=True):
        """Another device for a person or the bot."""
        client = self._client(user_id, keys)
        succeeded(await client.login(PASSWORD))
        return Person(client)

    async def call(self, client, method, path, body=None):
        headers = {"Authorization": f"Bearer {client.access_token}", "Accept-Encoding": "identity"}
        url = f"{self.url}/_matrix/client/v3/{path}"
        async with self.http.request(method, url, json=body, headers=headers) as answer:
            return await answer.json()

    async def bot_keys(self):
        return await self.call(self.keeper, "POST", "keys/query", {"device_keys": {self.bot: []}})

    async def person(self, name):
        async with self._making:
            if name not in self._people:
                client = await self._register(name)
                succeeded(await client.set_displayname(name.title()))
                succeeded(await client.keys_upload())
                self._people[name] = Person(client)
        return self._people[name]

    async def user(self, name):
        return (await self.person(name)).id

    async def invite_bot(self, name, /, **options):
        """Make a room and invite the bot, which must decide for itself."""
        client, state = (await self.person(name)).client, [_ENCRYPTION] * self.encrypted
        request = {"preset": "private_chat", "invite": [self.bot], "initial_state": state} | options
        room = (await self.call(client, "POST", "createRoom", request))["room_id"]
        self._members[room] = [name]
        return room

    async def add(self, name, room):
        room = room_of(room)
        owner, person = self._people[self._members[room][0]], await self.person(name)
        succeeded(await owner.client.room_invite(room, person.id))
        await self.join(name, room)

    async def join(self, name, room):
        room = room_of(room)
        succeeded(await self._people[name].client.join(room))
        self._members.setdefault(room, []).append(name)

    async def direct_chat(self, name):
        if name not in self._chats:
            room = await self.invite_bot(name, is_direct=True)
            succeeded(await self.keeper.join(room))
            self._chats[name] = direct_id(await self.user(name), room)
        return self._chats[name]

    async def room(self, *names):
        room = await self.invite_bot(names[0], name="Family")
        for name in names[1:]:
            await self.add(name, room)
        succeeded(await self.keeper.join(room))
        return room

    async def add_bot(self, *names):
        room = await self.invite_bot(names[0], name="Family", invite=[])
        for name in names[1:]:
            await self.add(name, room)
        succeeded(await self._people[names[0]].client.room_invite(room, self.bot))
        return room

    async def name_room(self, room, title):
        client = self._people[self._members[room][0]].client
        succeeded(await client.room_put_state(room, "m.room.name", {"name": title}))

    async def leave(self, name, room):
        room = room_of(room)
        succeeded(await self._people[name].client.room_leave(room))
        self._members[room].remove(name)

    async def thread(self, name, room):
        return await self.say(name, "A new topic", room=room)

    async def bot_has_keys(self):
        self._bot_has_keys = self._bot_has_keys or bool((await self.bot_keys())["device_keys"].get(self.bot))
        return self._bot_has_keys

    async def post(self, name, room, content, kind="m.room.message"):
        await until(self.bot_has_keys)  # nothing can be encrypted for a bot that has never started
        return await (await self.person(name)).send(room, content, kind)

    async def say(self, name, text, *, room=None, thread="", mention=False, reply_to=None, file=None):
        room = room or await self.direct_chat(name)
        content = {"msgtype": "m.text", "body": text, "m.mentions": {}}
        if mention:
            pill = f'<a href="https://matrix.to/#/{self.bot}">Mynah</a>: {text}'
            content |= {"body": f"Mynah: {text}", "m.mentions": {"user_ids": [self.bot]}}
            content |= {"format": "org.matrix.custom.html", "formatted_body": pill}
        if thread or reply_to:
            content["m.relates_to"] = {"m.in_reply_to": {"event_id": reply_to or thread}}
        if thread:
            content["m.relates_to"] |= {
                "rel_type": "m.thread",
                "event_id": thread,
                "is_falling_back": not reply_to,
            }
        if file:
            content |= await self._attach(name, *file) | {"body": content["body"] or file[0]}
        return await self.post(name, room, content)

    async def _attach(self, name, filename, data):
        client, kind = (
            self._people[name].client,
            mimetypes.guess_type(filename)[0] or "application/octet-stream",
        )
        sent, keys = await client.upload(io.BytesIO(data), kind, encrypt=self.encrypted, filesize=len(data))
        uri = succeeded(sent).content_uri
        msgtype = {"image": "m.image", "audio": "m.audio"}.get(kind.partition("/")[0], "m.file")
        content = {"msgtype": msgtype, "filename": filename, "info": {"mimetype": kind, "size": len(data)}}
        return content | ({"file": keys | {"url": uri}} if keys else {"url": uri})

    async def command(self, name, text, *, room=None):
        return await self.say(name, "!" + text.removeprefix("/"), room=room)

    async def press(self, name, chat, message_id, label):
        events = await self._events(chat)
        content = next(event["content"] for event in events if event["event_id"] == message_id)
        key = next(key for key, text in _legend(content["body"]) if text == label)
        relation = {"rel_type": "m.annotation", "event_id": message_id, "key": key}
        return await self.post(name, chat, {"m.relates_to": relation}, "m.reaction")

    @asynccontextmanager
    async def keys_delayed(self, name):
        """What the person says inside this block reaches the bot before its key does."""
        client, waiting = (await self.person(name)).client, []
        send = client.send

        async def hold_back(method, path, *rest):
            if "/sendToDevice/" in path:
                waiting.append((method, path, *rest))
                raise aiohttp.ClientConnectionError
            return await send(method, path, *rest)

        client.olm.outbound_group_sessions.clear()
        client.send = hold_back
        yield
        client.send = send
        for request in waiting:
            (await send(*request)).release()

    async def _events(self, chat):
        """The room as its first member sees it. A message of the bot's that they cannot read is a fault."""
        events = await self._people[self._members[room_of(chat)][0]].read(chat)
        for event in events:
            from_bot = (
                event.sender == self.bot and "state_key" not in event.source and event.source["content"]
            )
            is_clear = isinstance(event, nio.RoomMessage) and not event.decrypted
            fault = f"{event.event_id} is {'not encrypted' if is_clear else 'unreadable'}"
            is_unreadable = isinstance(event, (nio.MegolmEvent, nio.BadEvent))
            if from_bot and (is_unreadable or (is_clear and self.encrypted)) and fault not in self.violations:
                self.violations.append(fault)
        return [event.source for event in events]

    async def shown(self, chat):
        messages, threads, reactions = {}, {}, defaultdict(set)
        for event in await self._events(chat):
            content = event["content"]
            relation = content.get("m.relates_to", {})
            if event["type"] == "m.room.redaction":
                messages.pop(event.get("redacts") or content["redacts"], None)
            elif event["sender"] != self.bot or not content:
                continue
            elif event["type"] == "m.reaction":
                reactions[relation["event_id"]].add(relation["key"])
            elif relation.get("rel_type") == "m.replace":
                if relation["event_id"] in messages:
                    messages[relation["event_id"]] = content["m.new_content"]
            elif event["type"] == "m.room.message":
                messages[event["event_id"]] = content
                threads[event["event_id"]] = relation.get("event_id", "")
        return [
            await self._show(id_, content, threads[id_], reactions[id_]) for id_, content in messages.items()
        ]

    async def _show(self, event_id, content, thread, reactions):
        if content["msgtype"] in ("m.file", "m.image", "m.audio"):
            files = {content["body"]: await self._download(content)}
            voice = "org.matrix.msc3245.voice" in content and content["info"]["duration"] > 0
            return Shown(event_id, "", thread=thread, files=files, voice=voice)
        text, markup = content["body"], content.get("formatted_body", "").replace("<pre><code", "<pre")
        if markup:
            text = _plain(markup)
        buttons = {key: label for key, label in _legend(text) if key in reactions}
        if buttons:  # their legend starts at the last line that begins with the first one's key
            text = text.rpartition(f"\n{next(iter(buttons))} ")[0].rstrip("\n")
        mentions = content.get("m.mentions")
        return Shown(
            event_id,
            text,
            {_STYLES[tag] for tag in re.findall(r"<(\w+)", markup) if tag != "br"},
            thread,
            list(buttons.values()),
            pings_everyone="@room" in text if mentions is None else bool(mentions.get("room")),
        )

    async def _download(self, content):
        sealed = content.get("file")
        if self.encrypted and not sealed:
            self.violations.append(f"{content['body']} is not encrypted")
        uri = (sealed or content)["url"]
        if uri not in self._files:
            data = succeeded(await self.keeper.download(uri)).body
            keys = sealed and (sealed["key"]["k"], sealed["hashes"]["sha256"], sealed["iv"])
            self._files[uri] = decrypt_attachment(data, *keys) if keys else data
        return self._files[uri]

    async def previews(self, chat):
        events = await self._events(chat)
        own = [each["content"] for each in events if each["sender"] == self.bot and "body" in each["content"]]
        return [content.get("m.new_content", content)["body"] for content in own]

    async def rate_limit(self, seconds):
        self._limited_until = time.monotonic() + seconds

    async def drop_connection(self):
        await until(lambda: self._syncing)
        for transport in list(self._syncing):
            transport.abort()

    async def lose_next_response(self):
        self._lose_response = True


def _legend(text):
    return re.findall("^(\\d\ufe0f\u20e3|\N{KEYCAP TEN}) (.*)$", text, re.MULTILINE)


def _plain(markup):
    markup = re.sub(r"</?(?:pre|blockquote|h3)\b[^>]*>", "\n", markup.replace("<br>", "\n"))
    return html.unescape(re.sub(r"<[^>]*>", "", markup)).strip("\n")
