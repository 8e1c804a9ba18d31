"""The local Feishu, and with it the adapter's frames, against the official SDK."""

import asyncio
import json
import re
import sys
from pathlib import Path

import pytest

from adapters.channel import Button
from adapters.envelope import Address
from adapters.feishu import cards
from adapters.page import Page
from tests.servers.feishu import FeishuServer
from tests.servers.feishu_api import APP_ID, APP_SECRET, BOT
from tests.support import TEST_CACHE, missing, until

SDK = TEST_CACHE / "lark"


@pytest.mark.slow
async def test_the_official_sdk_works_with_the_local_server(tmp_path):
    if not (SDK / "lark_oapi").is_dir():
        missing(f"needs the Feishu SDK: pip install --target {SDK} lark-oapi")
    output, long_text = tmp_path / "output", "你好🦜" * 2000
    async with FeishuServer() as server:
        room = await server.room("ann")
        card = cards.card(Address("feishu", room), Page("Before"), [Button("Tea", "/echo tea")])
        script = Path(__file__).with_name("feishu_sdk.py")
        with output.open("wb") as log:
            child = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", script, server.url, APP_ID, APP_SECRET, room, json.dumps(card)),
                env={"PYTHONPATH": str(SDK), "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"},
                stdout=log,
                stderr=log,
            )
        try:
            await until(lambda: b"receive pong" in output.read_bytes() or child.returncode is not None, 120)
            assert child.returncode is None, output.read_text()
            shown, file = await server.shown(room)
            said = await server.say("ann", long_text, room=room, thread=shown.id, mention=True)
            await server.press("ann", room, shown.id, "Tea")
            await server.recall(said)
            added = await server.add_bot("ann")
            await server.settled()
        finally:
            if child.returncode is None:
                child.kill()
            await child.wait()
    seen = {
        name: json.loads(value) for name, value in re.findall(r"^REPORT (\S+) (.*)", output.read_text(), re.M)
    }

    assert server.violations == []
    assert (shown.text, shown.buttons, file.files) == ("After", ["Tea"], {"菜单.txt": b"rice"})
    assert (
        seen["repeat"] is True and seen["file"] == "rice" and seen["image"]["image_key"] in server.api.files
    )
    # The SDK keeps only the fields that it knows, so equality shows that none is misnamed.
    assert seen["card"] == server.api.messages[shown.id]
    assert seen["thread"]["has_more"] and seen["thread"]["page_token"] and len(seen["thread"]["items"]) == 1
    assert (seen["room"]["name"], seen["user"]["name"]) == ("Family", "Ann")
    assert [(each["member_id"], each["name"]) for each in seen["members"]["items"]] == [("ou_ann", "Ann")]
    assert {"scope_name": "im:message", "grant_status": 1, "scope_type": "tenant"} in seen["scopes"]

    message, sender = (seen["im.message.receive_v1"][part] for part in ("message", "sender"))
    assert json.loads(message["content"]) == {"text": f"@_user_1 {long_text}"}
    assert (message["root_id"], message["thread_id"]) == (shown.id, seen["card"]["thread_id"])
    assert (message["chat_type"], message["message_type"], message["message_id"]) == ("group", "text", said)
    assert (message["mentions"][0]["id"]["open_id"], sender["sender_id"]["open_id"]) == (BOT, "ou_ann")
    press = seen["card.action.trigger"]
    assert (press["operator"]["open_id"], press["action"]["value"]["command"]) == ("ou_ann", "/echo tea")
    assert press["context"] == {"open_message_id": shown.id, "open_chat_id": room}
    assert seen["im.message.recalled_v1"]["message_id"] == said
    assert seen["im.chat.member.bot.added_v1"] == {"chat_id": added, "name": "Family"}
