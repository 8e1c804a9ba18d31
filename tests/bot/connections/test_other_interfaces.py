"""The web chat and the terminal keep what is typed by themselves."""

import os
import pty
from contextlib import suppress

from tests.bot.connections.support import places_with
from tests.bot.web.conftest import serving
from tests.support import until

TYPED = ["/connect key A_KEY api.a.test first-secret", "/connect key B_KEY api.b.test", "second-secret"]


def connected(house):
    return house.query("select name from connections where state = 'working'") == [("A_KEY",), ("B_KEY",)]


async def test_the_web_chat_keeps_no_secret(house):
    async with serving(house) as web:
        await web.sign_in()
        for key, text in zip("abc", TYPED, strict=True):
            await web.http.post("/chat", data={"text": text, "key": key * 32})
            await until(house.is_quiet)
    assert connected(house) and not places_with(house, "first-secret", "second-secret")


async def test_the_terminals_history_keeps_no_secret(house):
    house.write_config()
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    house.env["TERM"] = "dumb"
    chat = await house.spawn("chat", stdin=theirs, stdout=theirs)
    screen = bytearray()

    def is_prompting_after(text):
        with suppress(BlockingIOError):
            screen.extend(os.read(ours, 65536))
        return b"> " in screen.partition(text.encode())[2]

    try:
        await until(lambda: is_prompting_after("Ask me"))
        for text, answer in zip(TYPED, ("A_KEY is", "Send the key", "B_KEY is"), strict=True):
            os.write(ours, f"{text}\r".encode())
            await until(lambda answer=answer: is_prompting_after(answer))
    finally:
        chat.kill()
        await chat.wait()
        os.close(ours)
        os.close(theirs)
    assert "B_KEY" in (house.home / "history").read_text()
    assert connected(house) and not places_with(house, "first-secret", "second-secret")
