import os
import pty
from contextlib import suppress

from tests.support import until


async def test_an_open_chat_gets_its_own_reminder_and_leaves_other_chats_jobs_to_the_server(house):
    async with house.app():
        assert "✅" in await house.ask("ben", "/remind in 3 seconds water the roses")
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    house.env["TERM"] = "dumb"
    chat = await house.spawn("chat", stdin=theirs, stdout=theirs)
    screen = bytearray()

    def shows(text):
        with suppress(BlockingIOError):
            screen.extend(os.read(ours, 65536))
        return text.encode() in screen

    try:
        await until(lambda: shows("> "))
        os.write(ours, b"/remind in 3 seconds stir the soup\r")
        await until(lambda: shows("⏰ stir the soup"))
        assert house.query("select state from jobs order by id") == [("active",), ("done",)]
    finally:
        chat.kill()
        await chat.wait()
        os.close(ours)
        os.close(theirs)
