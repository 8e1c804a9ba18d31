"""A Bot API server that is as strict as Telegram's documents."""

import asyncio
import contextlib
import itertools
import json
import math
import mimetypes
import re
import time
from collections import defaultdict

from aiohttp import web

from tests.servers.platform import PlatformServer, Shown

TOKEN = "4242:local-Test_token"
BOT = {"id": 4242, "is_bot": True, "first_name": "Mynah", "username": "Mynah_bot"}
STYLES = {"bold": "bold", "italic": "italic", "strikethrough": "strike", "code": "code"}
STYLES |= {"pre": "block", "text_link": "link", "blockquote": "quote"}
WRITES = {"sendmessage", "editmessagetext", "deletemessages", "sendphoto", "senddocument", "sendvoice"}


class Refusal(Exception):
    """`fair` marks one that the bot could not have foreseen."""

    def __init__(self, code, description, *, fair=False, **parameters):
        self.code, self.fair = code, fair
        self.body = {"ok": False, "error_code": code, "description": description}
        if parameters:
            self.body["parameters"] = parameters


def require(condition, complaint, *, fair=False):
    if not condition:
        raise Refusal(400, f"Bad Request: {complaint}", fair=fair)


def units(text):
    return len(text.encode("utf-16-le")) // 2


def detected_entities(text):
    """Telegram finds mentions and commands itself, but not inside words or code."""
    found = re.finditer(r"(?P<code>`[^`]+`)|(?<![\w@])(?P<mention>@\w{4,})|^(?P<bot_command>/[\w@]+)", text)
    return [{"type": m.lastgroup, "offset": units(text[: m.start()]), "length": units(m[0])} for m in found]


class TelegramServer(PlatformServer):
    """With `paced=False` it has no flood control."""

    name = "telegram"
    may_repeat = True
    forbids_voice = False  # as a person can in their privacy settings
    sends = "/(send|editmessage|deletemessage)"

    def __init__(self, *, paced=True):
        self.paced = paced
        self.violations = []
        self.calls = []  # (method, parameters) of every request
        self.pending = []  # updates that no poll has confirmed
        self.menus = {}  # by chat id; None is the default
        self.answered_presses = []
        self.faults = defaultdict(list)  # by method: a status, "hang" or None for each next request
        self.webhook = False
        self._users, self._chats, self._files, self._moved = {}, {}, {}, {}
        self._members, self._topics = defaultdict(set), defaultdict(dict)
        self._messages, self._shown, self._previews = defaultdict(dict), defaultdict(dict), defaultdict(list)
        self._ids, self._update_ids = itertools.count(100), itertools.count(5000)
        self._buckets, self._buttons, self._polls = {}, {}, set()
        self._wake = asyncio.Event()
        self._limited_until, self._limit_told = 0.0, set()
        self._lose_response = False
        self.deleted = []  # the ids of the messages that the bot has deleted
        self.drafts = {}  # by chat: the parameters of the one that stands
        self._kinds = None  # of update, as the last poll named them

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/bot{token}/{method}", self._handle)
        app.router.add_get(f"/file/bot{TOKEN}/files/{{id}}", self._serve_file)
        self.url = await self._listen(app)
        return self

    def settings(self):
        return {"token": TOKEN, "api_url": self.url}

    async def user(self, name):
        if name not in self._users:
            number = 1001 + len(self._users)
            self._users[name] = {"id": number, "is_bot": False, "first_name": name.title()}
            self._chats[str(number)] = {"id": number, "type": "private", "first_name": name.title()}
        return str(self._users[name]["id"])

    async def direct_chat(self, name):
        return await self.user(name)

    async def room(self, *names):
        room = f"-100{7000 + next(self._ids)}"
        self._chats[room] = {"id": int(room), "type": "supergroup", "title": "Kitchen", "is_forum": True}
        self._members[room] = {await self.user(name) for name in names}
        return room

    async def add_bot(self, *names):
        room = await self.room(*names)
        states = {
            "old_chat_member": {"user": BOT, "status": "left"},
            "new_chat_member": {"user": BOT, "status": "member"},
        }
        by = {"chat": self._chats[room], "from": self._users[names[0]], "date": int(time.time())}
        self.push(my_chat_member=by | states)
        return room

    async def name_room(self, room, title):
        self._chats[room]["title"] = title

    async def leave(self, name, room):
        self._members[room].discard(await self.user(name))

    async def thread(self, name, room):
        message = await self.post(name, room, forum_topic_created={"name": "Plans", "icon_color": 7322096})
        message |= {"message_thread_id": message["message_id"], "is_topic_message": True}
        self._topics[room][str(message["message_id"])] = message
        return str(message["message_id"])

    async def migrate(self, name, room):
        """Turn the group into a supergroup, and return its new id."""
        self._moved[room] = await self.room(name)
        await self.post(name, room, migrate_to_chat_id=int(self._moved[room]))
        return self._moved[room]

    async def say(
        self, name, text, *, room=None, thread="", mention=False, reply_to=None, file=None, **fields
    ):
        chat = room or await self.user(name)
        text = f"@{BOT['username']} {text}" if mention else text
        assert units(text) <= (1024 if file else 4096), "no Telegram client sends that much at once"
        if text:
            fields["caption" if file else "text"] = text
        if entities := detected_entities(text):
            fields["caption_entities" if file else "entities"] = entities
        if thread:
            fields |= {"message_thread_id": int(thread), "is_topic_message": True}
            fields["reply_to_message"] = self._topics[chat][thread]
        if reply_to:
            fields["reply_to_message"] = dict(self._messages[chat][reply_to])
            if room:
                fields.setdefault("message_thread_id", int(reply_to))
        if file:
            fields |= self._stored(*file)
        return str((await self.post(name, chat, **fields))["message_id"])

    async def post(self, name, chat, **fields):
        """Deliver a message with exactly these Bot API fields."""
        await self.user(name)
        message = self._message(chat, self._users[name], fields)
        self.push(message=message)
        return message

    def edit(self, chat, message_id, text):
        self.push(
            edited_message=self._messages[chat][message_id] | {"text": text, "edit_date": int(time.time())}
        )

    def clear_history(self, chat):
        self._shown[chat].clear()

    def stop_draft(self, chat):
        """While a draft stands, Android has this button in place of the send button, or else none."""
        draft = self.drafts.pop(chat)
        assert draft.get("can_stop"), "the send button is disabled"
        topic = {key: draft[key] for key in ("message_thread_id",) if key in draft}
        self.push(
            stopped_message_generation={"chat": self._chats[chat], "draft_id": draft["draft_id"], **topic}
        )

    def start_numbering_again(self):
        """As for a new bot."""
        self._ids = itertools.count(100)

    def push(self, **update):
        if self._kinds and not update.keys() & self._kinds:
            return
        self.pending.append({"update_id": next(self._update_ids), **update})
        self._wake.set()

    async def command(self, name, text, *, room=None):
        command, space, arguments = text.partition(" ")
        await self.say(name, f"{command}@{BOT['username']}{space}{arguments}" if room else text, room=room)

    async def press(self, name, chat, message_id, label):
        await self.user(name)
        message = self._messages[chat][message_id]
        data = self._buttons[chat, message_id, label]
        press = {"id": str(next(self._ids)), "from": self._users[name], "chat_instance": chat}
        self.push(callback_query=press | {"message": message, "data": data})

    async def shown(self, chat):
        return list(self._shown[chat].values())

    async def previews(self, chat):
        return list(self._previews[chat])

    async def rate_limit(self, seconds):
        self._limited_until, self._limit_told = time.monotonic() + seconds, set()

    async def drop_connection(self):
        for transport in list(self._polls):
            transport.abort()

    async def lose_next_response(self):
        self._lose_response = True

    def _message(self, chat, author, fields):
        message = {"message_id": next(self._ids), "date": int(time.time()), "chat": self._chats[chat]}
        message |= {"from": author, **fields}
        self._messages[chat][str(message["message_id"])] = message
        return message

    def _stored(self, name, content):
        handle = f"file{next(self._ids)}"
        self._files[handle] = content
        file = {"file_id": handle, "file_unique_id": handle, "file_size": len(content)}
        if name.endswith(".jpg"):
            thumbnail = {"file_id": "thumbnail", "file_unique_id": "thumbnail", "width": 90, "height": 90}
            return {"photo": [thumbnail, file | {"width": 800, "height": 800}]}
        if name.endswith(".ogg"):
            return {"voice": file | {"duration": 1, "mime_type": "audio/ogg"}}
        media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
        return {"document": file | {"file_name": name, "mime_type": media_type}}

    async def _serve_file(self, request):
        return web.Response(body=self._files[request.match_info["id"]])

    async def _handle(self, request):
        method = request.match_info["method"].lower()
        params = (
            await request.json() if request.content_type == "application/json" else dict(await request.post())
        )
        self.calls.append((method, params))
        try:
            if request.match_info["token"] != TOKEN:
                raise Refusal(401, "Unauthorized", fair=True)
            if self.faults[method] and (fault := self.faults[method].pop(0)):
                if fault == "hang":
                    await asyncio.Event().wait()
                raise Refusal(
                    fault, "Injected fault", fair=True, **({"retry_after": 1} if fault == 429 else {})
                )
            result = (
                await self._poll(request, params) if method == "getupdates" else self._call(method, params)
            )
        except Refusal as refusal:
            if not refusal.fair:
                self.violations.append(f"{method}: {refusal.body['description']}")
            return web.json_response(refusal.body, status=refusal.code)
        if self._lose_response and method in ("sendmessage", "sendphoto", "senddocument", "sendvoice"):
            self._lose_response = False
            request.transport.abort()
        return web.json_response({"ok": True, "result": result})

    async def _poll(self, request, params):
        if self.webhook:
            raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active", fair=True)
        self._kinds = set(params.get("allowed_updates") or ())
        self.pending = [update for update in self.pending if update["update_id"] >= params.get("offset", 0)]
        self._wake.set()
        wake = self._wake = asyncio.Event()
        if not self.pending and params.get("timeout"):
            self._polls.add(transport := request.transport)
            try:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(wake.wait(), params["timeout"])
            finally:
                self._polls.discard(transport)
            if wake is not self._wake:
                raise Refusal(409, "Conflict: terminated by other getUpdates request", fair=True)
        wanted = params.get("allowed_updates")
        self.pending = [update for update in self.pending if not wanted or update.keys() & set(wanted)]
        return self.pending[:100]

    def _call(self, method, params):
        if not (handler := getattr(self, f"_on_{method}", None)):
            raise Refusal(404, "Not Found")
        if "chat_id" not in params:
            return handler(params)
        chat = str(params["chat_id"])
        require(chat in self._chats, "chat not found", fair=True)
        if chat in self._moved:
            moved = int(self._moved[chat])
            raise Refusal(400, "Bad Request: group chat was upgraded", fair=True, migrate_to_chat_id=moved)
        if "message_thread_id" in params:
            require(str(params["message_thread_id"]) in self._topics[chat], "message thread not found")
        if method in WRITES or method == "sendmessagedraft":
            self._throttle(chat, draft=method not in WRITES)
        return handler(chat, params)

    def _throttle(self, chat, *, draft):
        now = time.monotonic()
        if now < self._limited_until:
            wait, fair = math.ceil(self._limited_until - now), chat not in self._limit_told
            self._limit_told.add(chat)
            raise Refusal(429, f"Too Many Requests: retry after {wait}", fair=fair, retry_after=wait)
        rate, burst = (1, 20) if draft else (1 / 3, 4) if chat.startswith("-") else (1, 4)
        level, then = self._buckets.get((chat, draft), (burst, now))
        level = min(burst, level + (now - then) * rate)
        if self.paced and level < 1:
            raise Refusal(429, "Too Many Requests: retry after 3", retry_after=3)
        self._buckets[chat, draft] = (level - 1, now)

    def _content(self, params):
        text, entities = params.get("text", ""), params.get("entities", [])
        require("parse_mode" not in params, "this server takes entities only")
        require(text.strip(), "message text is empty", fair="text" not in params)
        require(units(text) <= 4096, "message is too long")
        require(len(entities) <= 100, "too many entities")
        edges = set(itertools.accumulate(map(units, text), initial=0)) if entities else ()
        for entity in entities:
            require(entity["type"] in STYLES and entity["length"] > 0, "can't parse MessageEntity")
            require(
                {entity["offset"], entity["offset"] + entity["length"]} <= edges, "entity is out of place"
            )
            if entity["type"] == "text_link":
                valid = re.match(r"https?://[^/]+\.\w|mailto:", entity["url"])
                require(valid, f"entity URL '{entity['url']}' is invalid: Wrong HTTP URL", fair=True)
        return {"text": text.strip(), "entities": entities, **self._keyboard(params)}

    def _keyboard(self, params):
        markup = params.get("reply_markup") or {"inline_keyboard": []}
        markup = json.loads(markup) if isinstance(markup, str) else markup
        for key in itertools.chain(*markup["inline_keyboard"]):
            require(key["text"] and 1 <= len(key["callback_data"].encode()) <= 64, "BUTTON_DATA_INVALID")
        return {"reply_markup": markup}

    def _show(self, chat, message, files=None):
        self._shown[chat][str(message["message_id"])] = Shown(
            id=str(message["message_id"]),
            text=message.get("text", ""),
            styles={STYLES[entity["type"]] for entity in message.get("entities", [])},
            thread=str(message.get("message_thread_id", "")),
            buttons=[key["text"] for row in message["reply_markup"]["inline_keyboard"] for key in row],
            files=files or {},
        )
        for key in itertools.chain(*message["reply_markup"]["inline_keyboard"]):
            self._buttons[chat, str(message["message_id"]), key["text"]] = key["callback_data"]
        self._previews[chat].append(message.get("text", ""))
        return message

    def _send(self, chat, params, fields, files=None):
        self.drafts.pop(chat, None)
        if thread := params.get("message_thread_id"):
            fields |= {"message_thread_id": int(thread), "is_topic_message": True}
        if (reply := params.get("reply_parameters")) and not reply.get("allow_sending_without_reply"):
            require(str(reply["message_id"]) in self._messages[chat], "message to be replied not found")
        return self._show(chat, self._message(chat, BOT, fields), files)

    def _on_sendmessage(self, chat, params):
        return self._send(chat, params, self._content(params))

    def _on_sendmessagedraft(self, chat, params):
        require(self._chats[chat]["type"] == "private", "TEXTDRAFT_PEER_INVALID")
        require(params.get("draft_id"), "RANDOM_ID_INVALID")
        self.drafts[chat] = params
        self._previews[chat].append(self._content(params)["text"])
        return True

    def _on_editmessagetext(self, chat, params):
        require(str(params["message_id"]) in self._shown[chat], "message to edit not found", fair=True)
        message, content = self._messages[chat][str(params["message_id"])], self._content(params)
        require(message | content != message, "message is not modified", fair=True)
        message.update(content)
        return self._show(chat, message)

    def _on_deletemessages(self, chat, params):
        for message_id in params["message_ids"]:
            self._shown[chat].pop(str(message_id), None)
            self.deleted.append(str(message_id))
        return True

    def _on_sendphoto(self, chat, params):
        content = params["photo"].file.read()
        require(content.startswith((b"\x89PNG", b"\xff\xd8", b"RIFF")), "IMAGE_PROCESS_FAILED", fair=True)
        require(len(content) <= 10 * 2**20, "file is too big for a photo")
        return self._send(chat, params, self._keyboard(params), {params["photo"].filename: content})

    def _on_senddocument(self, chat, params):
        content = params["document"].file.read()
        require(0 < len(content) <= 50 * 2**20, "file must be non-empty and at most 50 MB")
        return self._send(chat, params, self._keyboard(params), {params["document"].filename: content})

    def _on_sendvoice(self, chat, params):
        content = params["voice"].file.read()
        require(not self.forbids_voice, "VOICE_MESSAGES_FORBIDDEN", fair=True)
        require(content[28:36] == b"OpusHead", "a voice note must be Ogg/Opus")
        require(int(params["duration"]) > 0, "a voice note with no length shows as 0:00")
        sent = self._send(chat, params, self._keyboard(params), {params["voice"].filename: content})
        self._shown[chat][str(sent["message_id"])].voice = True
        return sent

    def _on_sendchataction(self, chat, params):
        require(params["action"] == "typing", "wrong parameter action in request")
        return True

    def _on_getchatmember(self, chat, params):
        status = "member" if str(params["user_id"]) in self._members[chat] else "left"
        return {"status": status, "user": {"id": int(params["user_id"]), "is_bot": False, "first_name": "A"}}

    def _on_getme(self, params):
        return BOT | {"can_join_groups": True, "can_read_all_group_messages": True}

    def _on_getfile(self, params):
        require(params["file_id"] in self._files, "invalid file_id")
        require(len(self._files[params["file_id"]]) <= 20 * 2**20, "file is too big", fair=True)
        return {"file_id": params["file_id"], "file_path": f"files/{params['file_id']}"}

    def _on_setmycommands(self, params):
        require(len(params["commands"]) <= 100, "BOT_COMMANDS_TOO_MUCH")
        for entry in params["commands"]:
            require(re.fullmatch("[a-z0-9_]{1,32}", entry["command"]), "BOT_COMMAND_INVALID")
            require(1 <= len(entry["description"]) <= 256, "BOT_COMMAND_DESCRIPTION_INVALID")
        self.menus[params.get("scope", {}).get("chat_id")] = [
            entry["command"] for entry in params["commands"]
        ]
        return True

    def _on_answercallbackquery(self, params):
        self.answered_presses.append(params["callback_query_id"])
        return True

    def _on_deletewebhook(self, params):
        self.webhook = False
        if params.get("drop_pending_updates"):
            self.pending = []
        return True
