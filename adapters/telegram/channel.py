"""The Telegram channel: drafts in direct chats, edits in groups, and text with entities."""

import math
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from adapters import opus
from adapters.channel import Button, Channel, Host, Limits, Outgoing, Pace, Preview, Refused
from adapters.envelope import Address, Attachment
from adapters.files import read_upload, refuse_if_over
from adapters.markdown import paginate, utf16_length
from adapters.page import Page
from adapters.telegram.api import Api, Migrated, NotFound, Upload
from adapters.telegram.config import TelegramConfig
from adapters.telegram.polling import Poller
from adapters.telegram.updates import Translator

MAX_LENGTH = 4096
MAX_ENTITIES = 100  # later ones are ignored, and a link's address would be lost
MAX_LINK_BYTES = 4000  # a message's hidden addresses have a limit too, which is not published
MAX_PHOTO_BYTES, MAX_FILE_BYTES = 10_000_000, 50_000_000
UPLOAD_TIMEOUT = 180.0

# A little under one message a second in a chat, 20 a minute in a group and 30 a second in all.
_DIRECT = Limits(writes=Pace(0.95, 2), overall=Pace(30, 30), typing_interval=4.5)
_DRAFTED = replace(_DIRECT, drafts=Pace(0.95, 15), preview_lifetime=25)
_EDITED = replace(_DIRECT, preview_interval=1.5, previews_stay=True)
_GROUP = replace(_EDITED, writes=Pace(0.28, 3), preview_interval=4)
_ENTITY_TYPES = {"heading": "bold", "strike": "strikethrough", "block": "pre"}
_ENTITY_TYPES |= {"link": "text_link", "quote": "blockquote"}
# Telegram would fetch any address that the model writes, with whatever private text is in it.
_NO_LINK_PREVIEW = {"link_preview_options": {"is_disabled": True}}


class TelegramChannel(Channel):
    sends_voice = True

    def __init__(self, name: str, config: TelegramConfig, folder: Path) -> None:
        super().__init__(name, config, folder)
        self._api = Api(name, config.token, config.api_url)
        self._poller = Poller(self._api, Translator(name, int(config.token.partition(":")[0])))
        self._host: Host | None = None
        self._has_drafts = True

    async def run(self, host: Host) -> None:
        self._host = host
        await self._poller.run(host)

    def limits(self, address: Address) -> Limits:
        if _is_group(address):
            return _GROUP
        return _DRAFTED if self._has_drafts else _EDITED

    def paginate(self, markdown: str) -> list[Page]:
        return paginate(markdown, _fits)

    async def send(self, address: Address, message: Outgoing) -> str:
        markup = _keyboard(message.buttons)
        if message.file:
            return await self._send_file(address, message.file, markup, message.voice)
        return await self._show(address, message.page, message.replaces, markup, message.answers)

    async def edit(self, address: Address, message_id: str, message: Outgoing) -> None:
        await self._edit(address, message_id, message.page, _keyboard(message.buttons))

    async def probe(self, address: Address) -> None:
        await self._call("sendMessage", address)

    async def preview(self, address: Address, preview: Preview) -> str | None:
        if self._has_drafts and not preview.replaces and not _is_group(address):
            draft = zlib.crc32(preview.key.encode()) % 0x7FFFFFFF + 1
            # Without `can_stop`, Android lets nothing be sent while a draft stands.
            options = {"draft_id": draft, "can_stop": True, **_topic(address)}
            try:
                await self._write("sendMessageDraft", address, preview.page, **options)
                return None
            except NotFound:  # an older self-hosted server
                self._has_drafts = False
        return await self._show(address, preview.page, preview.replaces)

    async def delete(self, address: Address, message_id: str) -> None:
        # Unlike `deleteMessage`, this skips a message that is gone.
        await self._call("deleteMessages", address, message_ids=[int(message_id)])

    async def delete_received(self, address: Address, envelope_id: str) -> None:
        await self.delete(address, envelope_id.split(":")[1])

    async def typing(self, address: Address) -> None:
        await self._call("sendChatAction", address, action="typing", **_topic(address))

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        refuse_if_over(attachment.size, max_bytes)
        file = await self._api.call("getFile", file_id=attachment.handle)
        return await self._api.fetch(file.get("file_path", ""), max_bytes)

    async def is_member(self, chat: str, user_id: str) -> bool:
        try:
            member = await self._api.call("getChatMember", chat_id=chat, user_id=user_id)
        except Refused:
            return False
        return member["status"] in ("creator", "administrator", "member") or bool(member.get("is_member"))

    async def check(self) -> list[str]:
        me = await self._api.call("getMe")
        link = f"https://t.me/{me['username']}"
        lines = [f"Signed in as @{me['username']}: {link}", f"Add it to a group: {link}?startgroup=true"]
        if not me.get("can_read_all_group_messages"):
            lines.append(
                "Privacy mode is on, so in groups it sees only commands and replies. "
                "Send /setprivacy to @BotFather, choose Disable, then add the bot to each group again."
            )
        return lines

    async def close(self) -> None:
        await self._api.close()

    async def _show(
        self, address: Address, page: Page, replaces: str | None, markup: Any = None, answers: str = ""
    ) -> str:
        if replaces:
            try:
                await self._edit(address, replaces, page, markup)
                return replaces
            except Refused as refusal:
                if not _says(refusal, "to edit not found", "can't be edited", "message_id_invalid"):
                    raise
        options: dict[str, Any] = {"reply_markup": markup, **_NO_LINK_PREVIEW}
        if _is_group(address) and answers.startswith(f"{address.chat}:"):
            question = int(answers.split(":")[1])
            options["reply_parameters"] = {"message_id": question, "allow_sending_without_reply": True}
        sent = await self._write("sendMessage", address, page, **_topic(address), **options)
        return str(sent["message_id"])

    async def _edit(self, address: Address, message_id: str, page: Page, markup: Any) -> None:
        options = {"message_id": int(message_id), "reply_markup": markup, **_NO_LINK_PREVIEW}
        try:
            await self._write("editMessageText", address, page, **options)
        except Refused as refusal:
            if not _says(refusal, "not modified"):
                raise

    async def _write(self, method: str, address: Address, page: Page, **options: Any) -> Any:
        try:
            return await self._call(method, address, text=page.text, entities=_entities(page), **options)
        except Refused as refusal:
            if not page.spans or not _says(refusal, "entit", "url"):
                raise
        # Telegram has its own idea of a valid link, and the words matter more than their looks.
        spelt = "\n".join([page.text, *(span.detail for span in page.spans if span.style == "link")])
        text = spelt if utf16_length(spelt) <= MAX_LENGTH else page.text
        return await self._call(method, address, text=text, **options)

    async def _send_file(self, address: Address, path: Path, markup: Any, voice: bool) -> str:
        content = await read_upload(path, MAX_FILE_BYTES)
        file = Upload(path.name, content)
        options = {"wait": UPLOAD_TIMEOUT, "reply_markup": markup, **_topic(address)}
        if voice:
            with suppress(Refused):  # a person can turn voice notes away, and still gets files
                length = math.ceil(opus.seconds(content))
                sent = await self._call("sendVoice", address, voice=file, duration=length, **options)
                return str(sent["message_id"])
        if path.suffix.lower() in (".jpg", ".jpeg", ".png", ".webp") and len(content) <= MAX_PHOTO_BYTES:
            with suppress(Refused):  # too long, too thin, or not a picture after all
                return str((await self._call("sendPhoto", address, photo=file, **options))["message_id"])
        return str((await self._call("sendDocument", address, document=file, **options))["message_id"])

    async def _call(self, method: str, address: Address, **parameters: Any) -> Any:
        try:
            return await self._api.call(method, chat_id=_number(address.chat), **parameters)
        except Migrated as move:
            if self._host:
                await self._host.moved(address.chat, move.new_chat)
            if "message_id" in parameters or "message_ids" in parameters:  # ids do not move with the group
                raise Refused("the message can't be edited, because the group has a new id") from None
            parameters.pop("reply_parameters", None)
            return await self._api.call(method, chat_id=_number(move.new_chat), **parameters)


def _is_group(address: Address) -> bool:
    return not address.chat.isdecimal()


def _number(text: str) -> int | str:
    return int(text) if text.removeprefix("-").isdecimal() else text


def _topic(address: Address) -> dict[str, Any]:
    return {"message_thread_id": _number(address.thread)} if address.thread else {}


def _keyboard(buttons: Sequence[Button]) -> dict[str, Any] | None:
    keys = [{"text": button.label, "callback_data": button.command} for button in buttons]
    rows = [keys[first : first + 3] for first in range(0, len(keys), 3)]
    return {"inline_keyboard": rows} if rows else None


def _says(refusal: Refused, *phrases: str) -> bool:
    return any(phrase in str(refusal).lower() for phrase in phrases)


def _fits(page: Page) -> bool:
    return (
        len(page.spans) <= MAX_ENTITIES
        and utf16_length(page.text) <= MAX_LENGTH
        and sum(min(len(span.detail), MAX_LINK_BYTES) for span in page.spans) <= MAX_LINK_BYTES
    )


def _entities(page: Page) -> list[dict[str, Any]] | None:
    entities = []
    for span in page.spans:
        entity = {
            "type": _ENTITY_TYPES.get(span.style, span.style),
            "offset": utf16_length(page.text[: span.start]),
            "length": utf16_length(page.text[span.start : span.end]),
        }
        if span.detail:
            entity["url" if span.style == "link" else "language"] = span.detail
        entities.append(entity)
    return entities or None
