"""An SDK that is used with the real WeCom must find the local server as it expects."""

import asyncio
import os

from wecom_aibot_sdk import WSClient

from tests.servers.wecom import BOT_ID, SECRET, WeComServer


async def test_the_sdk_receives_streams_uploads_and_downloads():
    async with WeComServer() as server:
        client, frames = WSClient(BOT_ID, SECRET, ws_url=server.settings()["api_url"]), asyncio.Queue()
        for event in ("authenticated", "message.file", "event.template_card_event"):
            client.on(event, lambda frame=None: frames.put_nowait(frame))
        await client.connect()
        try:
            await frames.get()
            await server.say("ann", "", file=("报告.txt", content := os.urandom(600_000)))
            frame = await frames.get()
            file = await client.download_file(frame["body"]["file"]["url"], frame["body"]["file"]["aeskey"])
            assert file == {"buffer": content, "filename": "报告.txt"}
            await client.reply_stream(frame, "s", "Rea")
            await client.reply_stream(frame, "s", "Read.", finish=True)
            card = {"card_type": "button_interaction", "task_id": "t", "main_title": {"title": "Keep it?"}}
            card["button_list"] = [{"text": "Yes", "key": "yes"}]
            await client.send_message("Ann", {"msgtype": "template_card", "template_card": card})
            await server.press("ann", "Ann", (await server.shown("Ann"))[0].id, "Yes")
            await client.update_template_card(await frames.get(), card, ["Ann"])
            uploaded = await client.upload_media(content, type="file", filename="copy.txt")
            await client.send_media_message("Ann", "file", uploaded["media_id"])
        finally:
            await client.disconnect()
        assert [(one.text, one.buttons, one.files) for one in await server.shown("Ann")] == [
            ("Read.", ["Yes"], {}),
            ("", [], {"copy.txt": content}),
        ]
        assert server.violations == []
