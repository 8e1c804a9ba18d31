"""WhatsApp's Agent Platform, as three independent clients describe it (see docs/whatsapp.md).

A real agent has one creator. Here everybody who has written counts as one, unless `creator` is set, so that
the tests of several people can share a channel. The allowances of a minute hold if `minute` is set.
"""

import asyncio
import mimetypes
import re
import time
import uuid
import zlib
from collections import defaultdict
from contextlib import suppress

from aiohttp import web

from tests.servers.platform import PlatformServer, Shown

TOKEN = "WAAV-test-key-0123456789"
IMAGES = {"image/jpeg": b"\xff\xd8", "image/png": b"\x89PNG"}
TYPES = {*IMAGES, "audio/ogg", "application/pdf", "text/plain", "application/octet-stream"}
TYPES |= {mimetypes.guess_type(f"a.{one}")[0] for one in ("doc", "docx", "xls", "xlsx", "ppt", "pptx")}
MARKS = {"`": "code", "*": "bold", "_": "italic", "~": "strike"}


class Failure(Exception):
    pass


def as_shown(body):
    styles, pieces = set(), body.split("```")
    for number in range(0, len(pieces), 2):
        for mark, style in MARKS.items():
            pattern = rf"(?<![^\W_])\{mark}(\S(?:[^\{mark}\n]*\S)?)\{mark}(?![^\W_])"
            pieces[number], found = re.subn(pattern, r"\1", pieces[number])
            styles |= {style} if found else set()
        pieces[number], found = re.subn("(?m)^> ", "", pieces[number])
        styles |= {"quote"} if found else set()
    return "".join(pieces), styles | ({"block"} if pieces[1:] else set())


class WhatsAppServer(PlatformServer):
    name = "whatsapp"
    sends = "POST /agent/v1/messages"
    has_previews = has_edits = has_buttons = has_rooms = has_threads = False
    may_repeat = True
    styles = PlatformServer.styles - {"link"}

    async def __aenter__(self):
        self.violations, self.updates, self.media, self.read = [], [], {}, set()
        self.creator, self.minute, self.media_url, self.refused_polls = None, 0, None, 0
        self._shown, self._calls = defaultdict(list), defaultdict(list)
        self._news, self._poll, self._limited_until, self._loses = asyncio.Event(), None, 0, False
        app = web.Application(middlewares=[self._guard], client_max_size=20 << 20)
        app.router.add_get("/agent/v1/updates", self._updates)
        app.router.add_post("/agent/v1/messages", self._send)
        app.router.add_post("/agent/v1/statuses", self._mark)
        app.router.add_post("/agent/v1/media", self._upload)
        app.router.add_get("/agent/v1/media/{id}", self._about)
        app.router.add_get("/agent/v1/media/{id}/content", self._content)
        self.url = f"{await self._listen(app)}/agent/v1"
        return self

    @property
    def is_polled(self):
        return bool(self._poll) and self._poll.query["timeout"] != "0"

    def settings(self):
        return {"token": TOKEN, "api_url": self.url}

    async def user(self, name):
        return f"user:{zlib.crc32(name.encode())}"

    direct_chat = user

    async def say(self, name, text, *, room=None, thread="", mention=False, reply_to=None, file=None):
        kind, content = "text", {"body": text}
        if file:
            media_type = mimetypes.guess_type(file[0])[0] or "application/octet-stream"
            kind = {"image": "image", "audio": "audio"}.get(media_type.partition("/")[0], "document")
            content = {"id": self._keep(file[1], media_type), "mime_type": media_type}
            content |= {"voice": True} if kind == "audio" else {"caption": text}
            content |= {"filename": file[0]} if kind == "document" else {}
        return await self.receive(name, kind, content, **({"context": {"id": reply_to}} if reply_to else {}))

    async def receive(self, name, kind, content, **more):
        id, user = f"wamid.{uuid.uuid4().hex}", await self.user(name)
        message = {"from": user, "id": id, "timestamp": str(int(time.time())), "type": kind, kind: content}
        contact = {"wa_id": user, "profile": {"name": name.title()}}
        is_first = not any(contact in update.get("contacts", ()) for update in self.updates)
        self._add(messages=[message | more], contacts=[contact if is_first else {"wa_id": user}])
        return id

    async def shown(self, chat):
        return list(self._shown[chat])

    async def rate_limit(self, seconds):
        self._limited_until = time.monotonic() + seconds

    async def drop_connection(self):
        if self._poll and self._poll.transport:
            self._poll.transport.abort()

    async def lose_next_response(self):
        self._loses = True

    def report(self, id, status, to):
        self._add(statuses=[{"id": id, "status": status, "recipient_id": to}])

    def _add(self, **update):
        self.updates.append(update)
        self._wake()

    def _wake(self):
        self._news.set()
        self._news = asyncio.Event()

    def _keep(self, content, media_type):
        self.media[id := str(uuid.uuid4())] = (content, media_type)
        return id

    def _require(self, holds, code, details, status=400):
        if not holds:
            self.violations.append(details)
            raise Failure(status, code, details)

    @web.middleware
    async def _guard(self, request, handler):
        try:
            if not (header := request.headers.get("Authorization", "")).startswith("Bearer "):
                raise Failure(401, 190, "Authentication Error")
            if header != f"Bearer {TOKEN}":
                raise Failure(400, 100, "Invalid parameter")
            now, calls = time.monotonic(), self._calls[handler_name := request.path.split("/")[3]]
            calls[:] = [then for then in calls if then > now - self.minute] + [now]
            is_limited = handler_name == "messages" and now < self._limited_until
            if is_limited or len(calls) > (15 if handler_name == "updates" else 12):
                self.refused_polls += handler_name == "updates"
                raise Failure(429, 130429, "Too many requests")
            return await handler(request)
        except Failure as failure:
            status, code, details = failure.args
            error = {"message": f"(#{code})", "type": "OAuthException", "code": code}
            # The real one is said to name no time, but the tests that provoke a 429 should not wait long.
            headers = {"Retry-After": "1"} if status == 429 and not self.minute else {}
            error |= {"error_data": {"details": details}}
            return web.json_response({"error": error}, status=status, headers=headers)

    async def _updates(self, request):
        self._require("offset" in request.query, 131009, "a poll without an offset can miss updates")
        offset, limit, seconds = (int(request.query[name]) for name in ("offset", "limit", "timeout"))
        self._poll = request
        self._wake()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, 25)):
                while self._poll is request and not self.updates[offset:]:
                    await self._news.wait()
        if self._poll is not request:
            raise Failure(409, 1752041, "A newer poll replaced this one")
        if not (batch := self.updates[offset:][: min(limit, 100)]):
            return web.Response(status=204)
        value = {
            key: [one for u in batch for one in u.get(key, ())]
            for key in ("messages", "contacts", "statuses")
        }
        value["messages"] = [one for one in value["messages"] if one["id"] not in self.read]
        entry = [{"id": "1", "changes": [{"field": "messages", "value": value}]}]
        answer = {"object": "whatsapp_agent_platform", "entry": entry, "next_offset": offset + len(batch)}
        return web.json_response(answer)

    async def _send(self, request):
        body = await request.json()
        if not {"to", "type"} <= body.keys():
            raise Failure(400, 131009, "Missing or malformed required fields")
        self._require(body.get("messaging_product") == "whatsapp", 131009, "messaging_product")
        self._require(re.fullmatch(r"user:\d+", to := body["to"]), 131009, "to")
        if self.creator not in (None, to):
            raise Failure(403, 131005, "The recipient is not the agent's creator")
        shown, content = Shown(f"wamid.{uuid.uuid4().hex}", ""), body[kind := body["type"]]
        if kind == "text":
            self._require(0 < len(content["body"]) <= 4096, 100, "body")
            self._require(not content.get("preview_url"), 100, "a preview fetches what the model wrote")
            shown.text, shown.styles = as_shown(content["body"])
        else:
            data, media_type = self.media[content["id"]]
            self._require(kind == "document" or media_type.startswith(kind), 131009, "the kind of media")
            shown.files = {content.get("filename", kind): data}
        self._shown[to].append(shown)
        self.report(shown.id, "delivered", to)
        if self._loses:
            self._loses = False
            request.transport.abort()
        return web.json_response({"messaging_product": "whatsapp", "messages": [{"id": shown.id}]})

    async def _mark(self, request):
        body = await request.json()
        known = [one["id"] for update in self.updates for one in update.get("messages", ())]
        self._require(body["status"] == "read" and body["message_id"] in known, 131009, "message_id")
        self.read.add(body["message_id"])
        return web.json_response({"success": True})

    async def _upload(self, request):
        form = await request.post()
        with form["file"].file as file:
            content, media_type = file.read(), form["type"]
        self._require(form.get("messaging_product") == "whatsapp", 131009, "messaging_product")
        self._require(media_type in TYPES, 131053, f"{media_type} is not a supported media type")
        self._require(len(content) <= (5 if media_type in IMAGES else 16) << 20, 131053, "over the limit")
        if not content.startswith(IMAGES.get(media_type, b"")):
            raise Failure(400, 131053, "The uploaded media was not accepted")
        return web.json_response({"id": self._keep(content, media_type)})

    async def _about(self, request):
        if (id := request.match_info["id"]) not in self.media:
            raise Failure(400, 100, "No media found for this id.")
        url = f"{self.media_url or self.url}/media/{id}/content"
        return web.json_response({"id": id, "url": url, "file_size": len(self.media[id][0])})

    async def _content(self, request):
        return web.Response(body=self.media[request.match_info["id"]][0])


SERVER = WhatsAppServer
