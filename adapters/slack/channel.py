"""The Slack channel: its connection's life, and all that it sends."""

import re
import time
from collections import deque
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from pathlib import Path

import msgspec

from adapters.channel import (
    Channel,
    Host,
    Limits,
    Misconfigured,
    OutcomeUnknown,
    Outgoing,
    Pace,
    Preview,
    Refused,
    Unreachable,
)
from adapters.envelope import Address, Attachment, Sender
from adapters.files import read_upload
from adapters.markdown import paginate
from adapters.page import Page
from adapters.past import Past
from adapters.slack import blocks, past
from adapters.slack.api import Api, Denied, Json, missing_scopes
from adapters.slack.config import MANIFEST, SlackConfig
from adapters.slack.events import Translator, Workspace, is_direct
from adapters.slack.socket_mode import Connection

_LIMITS = Limits(writes=Pace(1, 3), preview_interval=1.5, previews_stay=True)
# Calls a minute in the whole workspace that previews may use; the rest is kept for finished replies.
_PREVIEW_SHARE = {"chat.update": 35, "chat.appendStream": 90, "chat.startStream": 15}
_LARGEST_UPLOAD = 10**9
_GONE = ("message_not_found", "cant_update_message", "edit_window_closed")
_RETRY_SECONDS = 300  # how long Slack itself goes on offering an event
_CLOCK_SLACK = 600  # seconds by which this machine's clock may be ahead of Slack's


class SlackChannel(Channel):
    config: SlackConfig
    checks_senders = True
    sends_voice = True  # as a file, which gets a player: a bot cannot record a clip

    def __init__(self, name: str, config: SlackConfig, folder: Path) -> None:
        super().__init__(name, config, folder)
        self._workspace: Workspace | None = None
        self._translator: Translator | None = None
        self._streams: dict[tuple[str, str], str] = {}  # the Markdown sent so far, by chat and message
        self._spent = {method: deque[float](maxlen=share) for method, share in _PREVIEW_SHARE.items()}

    @cached_property
    def _api(self) -> Api:
        return Api(self.config)

    async def close(self) -> None:
        if api := self.__dict__.pop("_api", None):
            await api.http.close()

    async def run(self, host: Host) -> None:
        workspace, slack_time = await self._identify()
        if "first start" not in await host.cursors():  # what was said before is not for us to answer
            await host.accept([], {"first start": f"{slack_time - _RETRY_SECONDS:.6f}"})
        translator = self._translator = Translator(self.name, self._api, workspace)
        while True:
            await Connection(self._api, translator, host, await host.cursors()).serve()

    async def _identify(self) -> tuple[Workspace, float]:
        response = await self._api.request("auth.test")
        headers = {name.lower(): value for name, value in response.headers.items()}
        if granted := headers.get("x-oauth-scopes"):
            needed = re.findall(r"- (\w+:\w+|commands)$", MANIFEST.read_text(), re.MULTILINE)
            if lacking := [scope for scope in needed if scope not in re.split(r",\s*", granted)]:
                raise missing_scopes(", ".join(lacking))
        self._workspace = msgspec.convert(response.data, Workspace)
        return self._workspace, parsedate_to_datetime(headers["date"]).timestamp()

    async def check(self) -> list[str]:
        try:
            workspace, _ = await self._identify()
            await self._api.socket_url()
        except Denied as refusal:
            raise Misconfigured(f"{refusal}; check `bot_token` and `app_token`") from None
        return [
            f"Connected as @{workspace.user} in {workspace.team}.",
            f"Start a chat: {workspace.url}team/{workspace.user_id}",
            f"Add it to a channel by typing /invite @{workspace.user} there.",
            f"The app's manifest is {MANIFEST}",
        ]

    def limits(self, address: Address) -> Limits:
        return _LIMITS

    def paginate(self, markdown: str) -> list[Page]:
        return paginate(markdown, blocks.fits)

    async def send(self, address: Address, message: Outgoing) -> str:
        address = await self._resolved(address)
        if message.file:
            return await self._upload(address, message.file)
        content = blocks.message(message.page, message.buttons) | _marked(message.key)
        return await self._show(address, message.replaces, content)

    async def edit(self, address: Address, message_id: str, message: Outgoing) -> None:
        chat = (await self._resolved(address)).chat
        await self._change("chat.update", chat, message_id, blocks.message(message.page, message.buttons))

    async def probe(self, address: Address) -> None:
        await self._api.write("chat.postMessage", channel=(await self._resolved(address)).chat)

    async def preview(self, address: Address, preview: Preview) -> str | None:
        address = await self._resolved(address)
        existing = preview.replaces
        if not existing and (stream := await self._start_stream(address, preview)):
            return stream
        if existing and await self._extend_stream(address.chat, existing, preview.page):
            return existing
        if not self._may_spend("chat.update"):  # a first preview costs one too, when its reply is finished
            return existing
        return await self._show(address, existing, blocks.message(preview.page) | _marked(preview.key))

    async def _resolved(self, address: Address) -> Address:
        """A member id stands for the direct chat with that person."""
        if address.chat.startswith(("U", "W")):
            return Address(self.name, await self.direct_chat(address.chat), address.thread)
        return address

    def _may_spend(self, method: str) -> bool:
        spent, now = self._spent[method], time.monotonic()
        if len(spent) == spent.maxlen and spent[0] > now - 60:
            return False
        spent.append(now)
        return True

    async def _start_stream(self, address: Address, preview: Preview) -> str | None:
        """Slack streams only in threads, and in a channel only for a named reader."""
        has_reader = is_direct(address.chat) or preview.recipient
        if not (address.thread and has_reader and self._workspace and self._may_spend("chat.startStream")):
            return None
        markdown = blocks.settled_markdown(preview.page)
        try:
            started = await self._api.write(
                "chat.startStream",
                channel=address.chat,
                thread_ts=address.thread,
                markdown_text=markdown or None,
                recipient_user_id=preview.recipient or None,
                recipient_team_id=self._workspace.team_id if preview.recipient else None,
            )
        except (Denied, Misconfigured):  # not every workspace or reader may have streams
            return None
        self._streams[address.chat, started["ts"]] = markdown
        return str(started["ts"])

    async def _extend_stream(self, chat: str, ts: str, page: Page) -> bool:
        """False if there is no stream that can show this page, so that edits must take over."""
        if (sent := self._streams.get((chat, ts))) is None:
            return False
        markdown = blocks.settled_markdown(page)
        if not markdown.startswith(sent):
            return sent.startswith(markdown)
        if markdown != sent and self._may_spend("chat.appendStream"):
            try:
                await self._api.write(
                    "chat.appendStream", channel=chat, ts=ts, markdown_text=markdown[len(sent) :]
                )
            except (Denied, OutcomeUnknown):  # Slack ends a stream after about five minutes
                del self._streams[chat, ts]
                return False
            self._streams[chat, ts] = markdown
        return True

    async def _stop_stream(self, chat: str, ts: str) -> None:
        self._streams.pop((chat, ts), None)
        with suppress(Denied):
            await self._api.write("chat.stopStream", channel=chat, ts=ts)

    async def _show(self, address: Address, existing: str | None, content: Json) -> str:
        if existing:
            try:
                await self._change("chat.update", address.chat, existing, content)
                return existing
            except Denied as refusal:
                if refusal.code not in _GONE:
                    raise
        # No unfurling: Slack would fetch whatever address a reply holds, and so could carry text out.
        posted = await self._api.write(
            "chat.postMessage",
            channel=address.chat,
            thread_ts=address.thread or None,
            unfurl_links=False,
            unfurl_media=False,
            **content,
        )
        return str(posted["ts"])

    async def _change(self, method: str, chat: str, ts: str, content: Json) -> None:
        if (chat, ts) in self._streams:
            await self._stop_stream(chat, ts)
        try:
            await self._api.write(method, channel=chat, ts=ts, **content)
        except Denied as refusal:
            if refusal.code != "streaming_state_conflict":
                raise
            await self._stop_stream(chat, ts)  # one that was left open before a restart
            await self._api.write(method, channel=chat, ts=ts, **content)

    async def _upload(self, address: Address, path: Path) -> str:
        data = await read_upload(path, _LARGEST_UPLOAD)
        if not data:
            raise Refused(f"{path.name} is empty, and Slack takes no empty files")
        try:
            slot = await self._api.read("files.getUploadURLExternal", filename=path.name, length=len(data))
            await self._api.upload(slot["upload_url"], data)
        except OutcomeUnknown as error:  # nothing shows before the last step
            raise Unreachable(str(error)) from None
        files = [{"id": slot["file_id"], "title": path.name}]
        thread = address.thread or None
        await self._api.write(
            "files.completeUploadExternal", files=files, channel_id=address.chat, thread_ts=thread
        )
        return str(slot["file_id"])

    async def find(self, address: Address, message: Outgoing, since: float) -> bool | None:
        if message.file:  # an upload carries no metadata
            return None
        try:
            return any(_key_of(sent) == message.key for sent in await self._own_messages(address, since))
        except Denied:
            return None

    async def find_preview(self, address: Address, preview: Preview, since: float) -> str | None:
        ours = await self._own_messages(address, since)
        for sent in ours:
            if _key_of(sent) == preview.key:
                return str(sent["ts"])
        # A stream takes no metadata until it is finished, so it is known by having none.
        if address.thread and ours and not _key_of(ours[-1]) and not ours[-1].get("files"):
            return str(ours[-1]["ts"])
        return None

    async def _own_messages(self, address: Address, since: float) -> list[Json]:
        """A whole thread, oldest first, or a chat's latest page and more, since our clock may be wrong."""
        bot_id = (self._workspace or (await self._identify())[0]).bot_id
        address = await self._resolved(address)
        method = "conversations.replies" if address.thread else "conversations.history"
        query = {"channel": address.chat, "ts": address.thread or None, "include_all_metadata": "true"}
        ours = []
        async for page in self._api.pages(method, **query):
            ours += [each for each in page["messages"] if each.get("bot_id") == bot_id]
            is_far_enough = any(float(each["ts"]) < since - _CLOCK_SLACK for each in page["messages"])
            if is_far_enough and not address.thread:
                break
        return ours

    async def delete(self, address: Address, message_id: str) -> None:
        try:
            await self._change("chat.delete", (await self._resolved(address)).chat, message_id, {})
        except Denied as refusal:
            if refusal.code != "message_not_found":
                raise

    async def delete_received(self, address: Address, envelope_id: str) -> None:
        if envelope_id.startswith(f"{address.chat}:"):  # a slash command leaves no message
            await super().delete_received(address, envelope_id)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        file = (await self._api.read("files.info", file=attachment.handle))["file"]
        if file.get("is_external") or "url_private_download" not in file:
            raise Refused("the file is stored outside Slack")
        return await self._api.download(file["url_private_download"], max_bytes)

    async def past(self, address: Address, before: float, limit: int) -> Past:
        if not self._translator:
            raise Unreachable("Slack is not connected")
        return await past.read(self._api, self._translator, address, before, limit)

    async def is_member(self, chat: str, user_id: str) -> bool:
        with suppress(Denied):
            async for page in self._api.pages("conversations.members", channel=chat):
                if user_id in page["members"]:
                    return True
        return False

    async def sender(self, user_id: str) -> Sender | None:
        self._translator = self._translator or Translator(self.name, self._api, (await self._identify())[0])
        return await self._translator.sender(user_id)

    async def direct_chat(self, user_id: str) -> str:
        return str((await self._api.write("conversations.open", users=user_id))["channel"]["id"])


def _marked(key: str) -> Json:
    return {"metadata": {"event_type": "mynah_message", "event_payload": {"key": key}}}


def _key_of(message: Json) -> str | None:
    key: str | None = message.get("metadata", {}).get("event_payload", {}).get("key")
    return key
