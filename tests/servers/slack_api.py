"""The part of Slack's Web API that a bot uses, with its scopes, limits and error codes."""

import html
import json
import math
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field

import yaml
from aiohttp import web

from tests.support import ROOT

BOT_TOKEN, APP_TOKEN = "xoxb-1-test", "xapp-1-test"
TEAM, BOT, BOT_ID = "T0HOME", "UMYNAH", "BMYNAH"

# The scope and the calls a minute of each method. "*" is im, channels and so on, by the kind of chat.
_METHODS = {
    "auth.test": (None, 1000),
    "apps.connections.open": (None, 1000),
    "chat.postMessage": ("chat:write", 600),
    "chat.update": ("chat:write", 50),
    "chat.delete": ("chat:write", 50),
    "chat.startStream": ("chat:write", 20),
    "chat.appendStream": ("chat:write", 100),
    "chat.stopStream": ("chat:write", 20),
    "conversations.history": ("*:history", 50),
    "conversations.replies": ("*:history", 50),
    "conversations.info": ("*:read", 50),
    "conversations.members": ("*:read", 100),
    "conversations.open": ("im:write", 50),
    "users.conversations": ("im:read", 50),
    "users.info": ("users:read", 100),
    "files.info": ("files:read", 100),
    "files.getUploadURLExternal": ("files:write", 100),
    "files.completeUploadExternal": ("files:write", 100),
}
_TAKES_JSON = ("chat.", "conversations.open", "files.complete")
_POST_BURST = 5  # Slack allows one post a second in a chat, and short bursts


class SlackError(Exception):
    """An error that a correct client can meet."""


class Violation(SlackError):
    """An error that only a faulty client meets."""


@dataclass
class Chat:
    members: list
    messages: dict = field(default_factory=dict)
    ever_shown: list = field(default_factory=list)
    next_post: float = 0
    name: str = "family"


def leaves(message):
    rich = [block for block in message.get("blocks", ()) if block["type"] == "rich_text"]
    return [leaf for block in rich for part in block["elements"] for leaf in part["elements"]]


def visible_text(message):
    return "".join(leaf.get("text") or leaf["url"] for leaf in leaves(message)) or html.unescape(
        message["text"]
    )


def _require(condition, code):
    if not condition:
        raise Violation(code)


def _check_content(arguments):
    blocks = arguments.get("blocks", [])
    if not arguments.keys() & {"text", "blocks"}:
        raise SlackError("no_text")
    _require(arguments.get("text") or blocks, "no_text")
    _require(len(arguments.get("text", "")) <= 4000, "msg_too_long")
    _require(len(json.dumps(blocks, ensure_ascii=False)) <= 13_000, "msg_blocks_too_long")
    _require(len(blocks) <= 50, "invalid_blocks")
    for block in blocks:
        _require(block["type"] in ("rich_text", "actions") and block["elements"], "invalid_blocks")
        if block["type"] == "actions":
            buttons = block["elements"]
            _require(len({button["action_id"] for button in buttons}) == len(buttons) <= 25, "invalid_blocks")
            _require(all(0 < len(button["text"]["text"]) <= 75 for button in buttons), "invalid_blocks")
    for leaf in leaves(arguments):
        _require(leaf["url"] if leaf["type"] == "link" else leaf["text"], "invalid_blocks")
        _require(set(leaf.get("style", ())) <= {"bold", "italic", "strike", "code"}, "invalid_blocks")
    if "metadata" in arguments:
        _require(set(arguments["metadata"]) == {"event_type", "event_payload"}, "invalid_metadata_format")
    return {name: arguments[name] for name in ("text", "blocks", "metadata") if name in arguments}


class WebApi:
    def __init__(self, server):
        self.server = server
        self.chats, self.files, self.contents, self.tickets = {}, {}, {}, {}
        self.users = {BOT: {"id": BOT, "team_id": TEAM, "real_name": "Mynah", "is_bot": True}}
        manifest = yaml.safe_load((ROOT / "deploy/slack-app-manifest.yaml").read_text())
        self.scopes = set(manifest["oauth_config"]["scopes"]["bot"])
        self.calls = defaultdict(list)
        self.streaming, self.allows_streams = set(), True
        self.limited_until, self.loses_response, self.enforces_rates = 0, False, True
        self.page_size = 200
        self._clock = 0

    def next_ts(self):
        self._clock = max(self._clock + 1, time.time_ns() // 1000)
        return f"{self._clock // 10**6}.{self._clock % 10**6:06}"

    def open_chat(self, chat, users):
        self.chats.setdefault(chat, Chat([BOT, *users]))
        return chat

    def open_direct(self, user):
        return self.open_chat(f"D{user[1:]}", [user])

    def add_file(self, name, data, media_type):
        file = {"id": f"F{len(self.files):08}", "name": name, "mimetype": media_type, "size": len(data)}
        file["url_private_download"] = f"{self.server.url}/files/{file['id']}"
        self.files[file["id"]], self.contents[file["id"]] = file, data
        return file

    def add_message(self, chat, message, thread=""):
        messages, message = self.chats[chat].messages, {"type": "message", "ts": self.next_ts()} | message
        if thread in messages:
            messages[thread] |= {"thread_ts": thread, "latest_reply": message["ts"]}
            message |= {"thread_ts": thread, "parent_user_id": messages[thread].get("user", "")}
        messages[message["ts"]] = message
        return message

    async def transfer(self, request):
        if request.method == "POST":
            self.contents[request.match_info["id"]] = await request.read()
            return web.Response(text="OK")
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}":
            return web.Response(text="<html>Sign in</html>", content_type="text/html")
        return web.Response(body=self.contents[request.match_info["id"]])

    async def handle(self, request):
        method = request.match_info["method"]
        is_json = request.content_type == "application/json"
        arguments = await request.json() if is_json else {**request.query, **await request.post()}
        headers = {"x-oauth-scopes": ",".join(sorted(self.scopes))}
        try:
            _require(method in _METHODS, "unknown_method")
            _require(not is_json or method.startswith(_TAKES_JSON), "invalid_arguments")
            token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
            if request.headers.get("Authorization") != f"Bearer {token}":
                raise SlackError("invalid_auth")
            scope = _METHODS[method][0] or ""
            scope = scope.replace("*", "im" if arguments.get("channel", "").startswith("D") else "channels")
            if scope and scope not in self.scopes:
                return web.json_response({"ok": False, "error": "missing_scope", "needed": scope})
            if wait := self._pause(method, arguments.get("channel")):
                headers["Retry-After"] = str(math.ceil(wait))
                return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers=headers)
            result = {"ok": True} | await getattr(self, method.replace(".", "_").lower())(arguments)
        except SlackError as error:
            if isinstance(error, Violation):
                self.server.violations.append(f"{method}: {error}")
            result = {"ok": False, "error": str(error)}
        if self.loses_response and ("metadata" in arguments or method == "files.completeUploadExternal"):
            self.loses_response = False
            request.transport.abort()
        return web.json_response(result, headers=headers)

    def _pause(self, method, chat):
        now = time.monotonic()
        if method.startswith(("chat.", "files.complete")) and now < self.limited_until:
            return self.limited_until - now
        self.calls[method].append(now)
        if not self.enforces_rates:
            return 0
        is_over = sum(then > now - 60 for then in self.calls[method]) > _METHODS[method][1]
        if method == "chat.postMessage" and chat in self.chats:
            self.chats[chat].next_post = max(self.chats[chat].next_post, now) + 1
            is_over |= self.chats[chat].next_post > now + _POST_BURST
        if is_over:
            self.calls[method].pop()  # a refused call is not counted
            self.server.violations.append(f"{method}: too many calls")
        return int(is_over)

    def _chat(self, arguments, name="channel"):
        if arguments.get(name) not in self.chats:
            raise SlackError("channel_not_found")
        if BOT not in self.chats[arguments[name]].members:
            raise SlackError("not_in_channel")
        return self.chats[arguments[name]]

    def _own_message(self, arguments):
        if not (message := self._chat(arguments).messages.get(arguments["ts"])):
            raise SlackError("message_not_found")
        _require(message.get("bot_id") == BOT_ID, "cant_update_message")
        return message

    def _page(self, name, items, arguments):
        start = int(arguments.get("cursor", 0))
        end = start + min(int(arguments.get("limit", 100)), self.page_size)
        return {name: items[start:end], "response_metadata": {"next_cursor": str(end) * (end < len(items))}}

    def _messages(self, messages, arguments):
        hidden = () if arguments.get("include_all_metadata") in ("true", "1") else ("metadata",)
        messages = [{key: value for key, value in each.items() if key not in hidden} for each in messages]
        return self._page("messages", messages, arguments)

    async def _publish(self, chat, content, thread):
        message = self.add_message(chat, {"user": BOT, "bot_id": BOT_ID, "text": ""} | content, thread)
        await self.server.emit(chat, message)
        return self._showing(chat, message)

    def _showing(self, chat, message):
        self.chats[chat].ever_shown.append(visible_text(message))
        if re.search(r"<[!@]\w", message["text"]):
            self.server.violations.append(f"a message pinged: {message['text']}")
        return {"channel": chat, "ts": message["ts"]}

    async def auth_test(self, arguments):
        names = {"team": "Home", "user": "mynah", "url": "https://home.slack.example/"}
        return {"team_id": TEAM, "user_id": BOT, "bot_id": BOT_ID} | names

    async def apps_connections_open(self, arguments):
        self.tickets[ticket := self.next_ts()] = True
        return {"url": f"{self.server.url.replace('http', 'ws')}/link/{ticket}"}

    async def chat_postmessage(self, arguments):
        self._chat(arguments)
        return await self._publish(
            arguments["channel"], _check_content(arguments), arguments.get("thread_ts")
        )

    async def chat_update(self, arguments):
        message = self._own_message(arguments)
        if message["ts"] in self.streaming:
            raise SlackError("streaming_state_conflict")
        await self.server.change(arguments["channel"], message["ts"], **_check_content(arguments))
        return self._showing(arguments["channel"], message)

    async def chat_delete(self, arguments):
        await self.server.remove(arguments["channel"], self._own_message(arguments)["ts"])
        return {}

    async def chat_startstream(self, arguments):
        _require(arguments.get("thread_ts") in self._chat(arguments).messages, "invalid_thread_ts")
        if not arguments["channel"].startswith("D"):
            _require("recipient_user_id" in arguments, "missing_recipient_user_id")
            _require("recipient_team_id" in arguments, "missing_recipient_team_id")
        if not self.allows_streams:
            raise SlackError("channel_type_not_supported")
        content = {"text": arguments.get("markdown_text", "")}
        result = await self._publish(arguments["channel"], content, arguments["thread_ts"])
        self.streaming.add(result["ts"])
        return result

    def _open_stream(self, arguments):
        if (message := self._own_message(arguments))["ts"] not in self.streaming:
            raise SlackError("message_not_in_streaming_state")
        return message

    async def chat_appendstream(self, arguments):
        message = self._open_stream(arguments)
        _require(arguments.get("markdown_text"), "no_text")
        _require(len(message["text"] + arguments["markdown_text"]) <= 12_000, "msg_too_long")
        message["text"] += arguments["markdown_text"]
        return self._showing(arguments["channel"], message)

    async def chat_stopstream(self, arguments):
        self.streaming.remove(self._open_stream(arguments)["ts"])
        return {}

    async def conversations_history(self, arguments):
        messages = self._newer(arguments)
        return self._messages(
            [m for m in messages if m.get("thread_ts", m["ts"]) == m["ts"]][::-1], arguments
        )

    async def conversations_replies(self, arguments):
        if not (parent := self._chat(arguments).messages.get(arguments["ts"])):
            raise SlackError("thread_not_found")
        replies = [m for m in self._newer(arguments) if m.get("thread_ts") == parent["ts"] != m["ts"]]
        return self._messages([parent, *replies], arguments)

    def _newer(self, arguments):
        _require(
            re.fullmatch(r"-?\d+(\.\d{1,6})?", oldest := arguments.get("oldest", "0")), "invalid_ts_oldest"
        )
        _require(
            re.fullmatch(r"\d+(\.\d{1,6})?", latest := arguments.get("latest", "9" * 12)), "invalid_ts_latest"
        )
        messages = self._chat(arguments).messages.values()
        return [each for each in messages if float(oldest) < float(each["ts"]) < float(latest)]

    async def conversations_info(self, arguments):
        self._chat(arguments)
        return {"channel": {"id": arguments["channel"], "name": self.chats[arguments["channel"]].name}}

    async def conversations_members(self, arguments):
        return self._page("members", self._chat(arguments).members, arguments)

    async def conversations_open(self, arguments):
        await self.users_info({"user": arguments["users"]})
        return {"channel": {"id": self.open_direct(arguments["users"])}}

    async def users_conversations(self, arguments):
        _require(arguments.get("types") == "im", "invalid_types")
        return self._page(
            "channels", [{"id": chat} for chat in self.chats if chat.startswith("D")], arguments
        )

    async def users_info(self, arguments):
        if arguments["user"] not in self.users:
            raise SlackError("user_not_found")
        left_out = "" if arguments.get("include_locale") == "true" else "locale"
        return {
            "user": {key: value for key, value in self.users[arguments["user"]].items() if key != left_out}
        }

    async def files_info(self, arguments):
        if arguments["file"] not in self.files:
            raise SlackError("file_not_found")
        return {"file": self.files[arguments["file"]]}

    async def files_getuploadurlexternal(self, arguments):
        _require(int(arguments["length"]) > 0, "invalid_arguments")
        file = self.add_file(arguments["filename"], b"", "application/octet-stream")
        file["size"] = int(arguments["length"])
        return {"file_id": file["id"], "upload_url": file["url_private_download"]}

    async def files_completeuploadexternal(self, arguments):
        self._chat(arguments, "channel_id")
        files = [self.files[file["id"]] for file in arguments["files"]]
        _require(all(len(self.contents[file["id"]]) == file["size"] for file in files), "file_not_found")
        await self._publish(arguments["channel_id"], {"files": files}, arguments.get("thread_ts"))
        return {"files": files}
