"""A signal-cli daemon with Signal behind it, written from signal-cli's source and manual."""

import asyncio
import base64
import itertools
import json
import mimetypes
import re
import time
import uuid
from collections import defaultdict
from contextlib import suppress
from urllib.parse import unquote_plus

from tests.servers.platform import PlatformServer, Shown

ACCOUNT = "+4915100000000"
PLACEHOLDER = "\N{OBJECT REPLACEMENT CHARACTER}"
STYLES = {"BOLD": "bold", "ITALIC": "italic", "STRIKETHROUGH": "strike", "MONOSPACE": "code"}
TARGET = {"recipient", "groupId"}
PARAMETERS = {
    "version": set(),
    "subscribeReceive": set(),
    "unsubscribeReceive": {"subscription"},
    "receive": {"timeout", "maxMessages"},
    "send": TARGET
    | {"message", "textStyles", "attachments", "voiceNote", "editTimestamp", "quoteAuthor", "quoteTimestamp"},
    "sendTyping": TARGET | {"stop"},
    "sendReceipt": {"recipient", "targetTimestamp", "type"},
    "getAttachment": {"id"},
    "listGroups": {"groupId"},
    "updateGroup": {"groupId"},
}


class Error(Exception):
    """Unless it is `fair`, the bot is at fault."""

    def __init__(self, code, message, *, response=None, fair=False):
        self.fair = fair
        self.body = {"code": code, "message": message, "data": response and {"response": response}}


class Hangup(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Error(-1, complaint)


def units(text):
    return len(text.encode("utf-16-le")) // 2


class SignalServer(PlatformServer):
    """It listens on `path`, or else on a port. `mode` is that of `--receive-mode`."""

    name = "signal"
    has_previews = has_buttons = has_threads = redelivers = False
    may_repeat = True

    def __init__(self, *, paced=True, path=None, mode="manual", accounts=1):
        self.violations, self.path, self.mode, self.accounts = [], path, mode, accounts
        self.bot = {"uuid": str(uuid.uuid4()), "number": ACCOUNT}
        self.queue = []  # what Signal's servers hold
        self.groups, self.receipts, self.typing, self.quotes = {}, [], [], {}
        self.failures = {}  # the type of result for each person whom sends do not reach
        self.subscriptions, self.frozen = {}, False
        self._users, self._files, self._said = {}, {}, {}
        self._shown, self._revisions = defaultdict(list), {}
        self._writers, self._numbers = set(), itertools.count()
        self._clock, self._limited_until, self._lose_response = 0, 0.0, False
        self._offline = self._down = False

    async def __aenter__(self):
        if self.path:
            self._server = await asyncio.start_unix_server(self._serve, self.path, limit=2**26)
        else:
            self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, limit=2**26)
        self._socket = str(self.path or f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}")
        return self

    async def __aexit__(self, *error):
        self._server.close()
        for writer in list(self._writers):
            writer.transport.abort()
        while self._writers:
            await asyncio.sleep(0)

    def settings(self):
        return {"account": ACCOUNT, "socket": self._socket}

    # What people do

    async def user(self, name):
        return self._users.setdefault(name, str(uuid.uuid4()))

    async def direct_chat(self, name):
        return await self.user(name)

    async def room(self, *names):
        raw = b"\xfb\xff\xbf" + uuid.uuid4().bytes + bytes(13)  # its base64 has both "+" and "/"
        room = base64.urlsafe_b64encode(raw).decode().rstrip("=")
        members = [{"uuid": await self.user(name), "number": None} for name in names]
        self.groups[room] = {"id": base64.b64encode(raw).decode(), "name": "Family", "isMember": True}
        self.groups[room] |= {"members": [*members, self.bot], "pendingMembers": []}
        return room

    async def add_bot(self, *names, invited=False):
        group = self.groups[room := await self.room(*names)]
        if invited:
            group |= {"isMember": False, "members": group["members"][:-1], "pendingMembers": [self.bot]}
        await self.emit(names[0], {"groupInfo": self._group_info(room) | {"type": "UPDATE"}})
        return room

    async def name_room(self, room, title):
        self.groups[room]["name"] = title

    async def leave(self, name, room):
        group = self.groups[room]
        group["members"] = [one for one in group["members"] if one["uuid"] != self._users[name]]

    async def say(self, name, text, *, room=None, thread="", mention=False, reply_to=None, file=None):
        data = {"message": text or None}
        if mention:
            mentions = [{"name": ACCOUNT, **self.bot, "start": 0, "length": 1}]
            data = {"message": f"{PLACEHOLDER} {text}", "mentions": mentions}
        if reply_to:
            author, words = self._said[reply_to]
            data["quote"] = {"id": int(reply_to), "text": words, "attachments": []}
            data["quote"] |= {"authorUuid": author["uuid"], "authorNumber": author["number"]}
        if file:
            data["attachments"] = [self.attachment(*file)]
        identity = await self.emit(name, data, room=room)
        self._said[identity] = ({"uuid": await self.user(name), "number": None}, text)
        return identity

    def attachment(self, filename, content, media_type=None):
        self._files[identity := uuid.uuid4().hex] = content
        media_type = media_type or mimetypes.guess_type(filename)[0] or "application/octet-stream"
        return {"contentType": media_type, "filename": filename, "id": identity, "size": len(content)}

    async def emit(self, name, data, *, room=None, edits=None):
        """Any data message, from somebody who hides their number. Returns its timestamp."""
        now, user = self._tick(), await self.user(name)
        data = {"timestamp": now, "message": None, "expiresInSeconds": 0, "viewOnce": False} | data
        data |= {"groupInfo": self._group_info(room)} if room else {}
        envelope = {"source": user, "sourceNumber": None, "sourceUuid": user, "sourceName": name.title()}
        envelope |= {"sourceDevice": 1, "timestamp": now, "serverReceivedTimestamp": now}
        if edits:
            envelope["editMessage"] = {"targetSentTimestamp": int(edits), "dataMessage": data}
        else:
            envelope["dataMessage"] = data
        self.notify({"envelope": envelope, "account": ACCOUNT})
        return str(now)

    def notify(self, notification):
        self.queue.append(notification)
        self._flush()

    async def shown(self, chat):
        return list(self._shown[chat])

    def latest_revision(self, message_id):
        return next(str(when) for when, (shown, _) in self._revisions.items() if shown.id == message_id)

    async def previews(self, chat):
        return []

    # What goes wrong

    def fail(self, status, *, receiving=False):
        """signal-cli cannot reach Signal."""
        self._offline, self._down = bool(status), bool(status and receiving)
        self._flush()

    async def rate_limit(self, seconds):
        self._limited_until = time.monotonic() + seconds

    async def drop_connection(self):
        for writer in self.subscriptions.values():
            writer.close()
        self.subscriptions.clear()

    async def lose_next_response(self):
        self._lose_response = True

    # The daemon

    def _tick(self):
        self._clock = max(self._clock + 1, int(time.time() * 1000))
        return self._clock

    def _group_info(self, room):
        group = self.groups[room]
        return {"groupId": group["id"], "groupName": group["name"], "revision": 1, "type": "DELIVER"}

    def _flush(self):
        """Once it is taken from the queue, a message is gone, whoever reads it or not."""
        while (
            self.queue and not (self._down or self.frozen) and (self.subscriptions or self.mode != "manual")
        ):
            notification = self.queue.pop(0)
            for writer in self._writers if self.mode != "manual" else ():
                self._write(writer, method="receive", params=notification)
            for number, writer in self.subscriptions.items():
                self._write(writer, method="receive", params={"subscription": number, "result": notification})

    def _write(self, writer, **fields):
        if not writer.is_closing():
            writer.write(json.dumps({"jsonrpc": "2.0", **fields}).encode() + b"\n")

    async def _serve(self, reader, writer):
        self._writers.add(writer)
        try:
            with suppress(OSError, Hangup):
                while (line := await reader.readline()).endswith(b"\n"):
                    if not self.frozen:
                        self._answer(writer, json.loads(line))
                        self._flush()
        finally:
            self._writers.discard(writer)
            self.subscriptions = {n: one for n, one in self.subscriptions.items() if one is not writer}
            writer.close()

    def _answer(self, writer, request):
        try:
            self._write(writer, id=request["id"], result=self._run(writer, request))
        except Error as error:
            if not error.fair:
                self.violations.append(f"{request['method']}: {error.body['message']}")
            self._write(writer, id=request["id"], error=error.body)

    def _run(self, writer, request):
        method, given = request["method"], dict(request["params"])
        if request["jsonrpc"] != "2.0" or method not in PARAMETERS:
            raise Error(-32601, "Method not implemented")
        account = given.pop("account", None)
        if self.accounts > 1 and account != ACCOUNT:
            raise Error(-32602, "Specified account does not exist", fair=True)
        if self.accounts == 1 and account and method == "receive":
            raise Error(-32600, 'Unrecognized field "account"')
        require(given.keys() <= PARAMETERS[method], f"unknown parameters among {list(given)}")
        match method:
            case "version":
                return {"version": "0.14.6"}
            case "subscribeReceive":
                self.subscriptions[number := next(self._numbers)] = writer
                return number
            case "unsubscribeReceive":
                if not self.subscriptions.pop(given.get("subscription"), None):
                    raise Error(-1, "Unknown subscription id", fair=True)
            case "receive":
                require(given.get("maxMessages") == 0, "this would take messages away")
                if self.subscriptions or self.mode != "manual":
                    complaint = "Receive command cannot be used if messages are already being received."
                    raise Error(-1, complaint, fair=True)
                return []
            case "getAttachment":
                if given["id"] not in self._files:
                    raise Error(-1, f"Could not find attachment with ID: {given['id']}", fair=True)
                return {"data": base64.b64encode(self._files[given["id"]]).decode()}
            case "listGroups":
                return [one for one in self.groups.values() if given.get("groupId", one["id"]) == one["id"]]
            case "updateGroup":
                group = self.groups[self._chat(given, member=False)]
                group |= {"isMember": True, "members": [*group["members"], self.bot], "pendingMembers": []}
            case "sendReceipt":
                require(isinstance(given["recipient"], str) and given["type"] == "read", "not a receipt")
                self.receipts += map(str, given["targetTimestamp"])
            case "sendTyping":
                outcome = self._reach(chat := self._chat(given))
                self.typing.append((chat, not given.get("stop")))
                return outcome
            case "send":
                return self._send(self._chat(given), given)
        return {}

    def _chat(self, given, member=True):
        require(len(given.keys() & TARGET) == 1, "No recipients given")
        if "recipient" in given:
            (user,) = given["recipient"]
            if user not in self._users.values():
                raise Error(-1, f"The user {user} is not registered.", fair=True)
            return user
        for room, group in self.groups.items():
            if group["id"] == given["groupId"] and (group["isMember"] or not member):
                return room
        raise Error(-1, f"Group not found: {given['groupId']}", fair=True)

    def _reach(self, chat):
        members = self.groups[chat]["members"] if chat in self.groups else [{"uuid": chat}]
        pause = self._limited_until - time.monotonic()
        kind = "NETWORK_FAILURE" if self._offline else "RATE_LIMIT_FAILURE" if pause > 0 else "SUCCESS"
        results = [
            {"recipientAddress": one, "type": self.failures.get(one["uuid"], kind)}
            | ({"retryAfterSeconds": int(pause) + 1} if pause > 0 else {})
            for one in members
            if one != self.bot
        ]
        outcome = {"timestamp": self._tick(), "results": results}
        if results and all(one["type"] != "SUCCESS" for one in results):
            code = {"RATE_LIMIT_FAILURE": -5, "IDENTITY_FAILURE": -4}.get(results[0]["type"], -1)
            raise Error(code, "Failed to send message", response=outcome, fair=True)
        return outcome

    def _send(self, chat, given):
        text, files = given.get("message", ""), dict(map(self._file, given.get("attachments", ())))
        require(text or files, "Sending empty message is not allowed")
        require(len(text.encode()) <= 2000, "the text would be cut off into an attachment")
        require(("quoteAuthor" in given) == ("quoteTimestamp" in given), "half a quote")
        styles = self._styles(text, given.get("textStyles", ()))
        outcome = self._reach(chat)
        identity = str(outcome["timestamp"])
        self._said[identity] = (self.bot, text)
        if "editTimestamp" in given:
            shown, edits = self._revisions.pop(given["editTimestamp"], (None, 0))
            require(shown in self._shown[chat], "the apps drop an edit that is not of the latest revision")
            require(edits < 10, "the apps drop an eleventh edit")
            shown.text, shown.styles = text, styles
        else:
            shown, edits = Shown(identity, text, styles, files=files, voice=bool(given.get("voiceNote"))), -1
            self._shown[chat].append(shown)
            self.quotes[identity] = str(given.get("quoteTimestamp", ""))
        self._revisions[outcome["timestamp"]] = (shown, edits + 1)
        if self._lose_response:
            self._lose_response = False
            raise Hangup
        return outcome

    def _file(self, uri):
        if len(uri) > 20_000_000:
            self.violations.append("a string that is too long for signal-cli's parser")
            raise Hangup
        found = re.fullmatch(r"data:[\w.+-]+/[\w.+-]+;filename=([^;,=]+);base64,(.+)", uri)
        require(found, "an attachment that is no data URI is read from signal-cli's own disk")
        return unquote_plus(found[1]), base64.b64decode(found[2], validate=True)

    def _styles(self, text, ranges):
        found = {"link"} if "https://" in text else set()
        found |= {"quote"} if re.search("^> ", text, re.MULTILINE) else set()
        for one in ranges:
            start, length, style = one.split(":")
            start, end = int(start), int(start) + int(length)
            require(style in STYLES and 0 <= start < end <= units(text), f"Invalid style {one}")
            covered = text.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le")
            found.add("block" if style == "MONOSPACE" and "\n" in covered else STYLES[style])
        return found


SERVER = SignalServer
