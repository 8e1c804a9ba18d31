import asyncio
import time
from datetime import UTC, datetime


def soon(seconds):
    return datetime.fromtimestamp(time.time() + seconds, UTC).isoformat(timespec="seconds")


async def test_an_open_chat_gets_its_own_reminder_and_leaves_other_chats_jobs_to_the_server(house):
    async with house.app():
        assert "✅" in await house.ask("ben", f"/remind {soon(3)} water the roses")
    pipe = asyncio.subprocess.PIPE
    chat = await house.spawn("chat", stdin=pipe, stdout=pipe)
    chat.stdin.write(b"/remind in 3 seconds stir the soup\n")
    while b"stir the soup" not in (line := await chat.stdout.readline()) or "✅".encode() in line:
        assert line
    await chat.communicate(b"")
    assert house.query("select state from jobs order by id") == [("active",), ("done",)]
