import io
import json

import pytest
from PIL import Image

from tests.bot.app.members import link_for, signed_in, using
from tests.bot.web.conftest import address_of, serving
from tests.servers.model import Reply
from tests.support import until


def photo():
    image = io.BytesIO()
    Image.new("RGB", (320, 200), "teal").save(image, "PNG")
    return image.getvalue()


async def test_files_go_both_ways_and_only_harmless_ones_are_shown_in_place(house):
    page = "<script>alert(1)</script>"
    write = ("write_file", {"path": "a.html", "content": page})
    house.model.script(Reply(calls=[write]), Reply(calls=[("send_file", {"path": "a.html"})]), "Here.")
    sent = [("file", ("../ü.png", photo(), "image/png"))]
    sent += [("file", ("notes.txt", text, "text/plain")) for text in (b"rhubarb", b"quince")]
    async with serving(house), signed_in(house, "ben") as ben:
        await ben.ask("Look", sent)
        seen = json.dumps(house.model.requests[0])
        assert all(part in seen for part in ("rhubarb", "quince", "data:image/"))
        files = [
            await ben.http.get(f"/chat/files/{n}")
            for (n,) in house.query("select id from posts where file != '' order by id")
        ]
        assert [file.content for file in files] == [photo(), b"rhubarb", b"quince", page.encode()]
        assert [file.headers["Content-Type"] for file in files] == [
            "image/png",
            *["application/octet-stream"] * 3,
        ]

        assert "can have 10 files" in (await ben.say("Many", sent * 4)).text
        assert "too long" in (await ben.say("x" * 200_000, sent)).text
        assert len(list(house.home.glob(f"files/{ben.scope}/*/*/notes.txt"))) == 1


@pytest.mark.slow
async def test_a_message_that_is_sent_again_after_a_crash_is_answered_once(house):
    house.config["dashboard"] = {"port": 0}
    files = {"file": ("notes.txt", b"rhubarb", "text/plain")}
    house.model.respond = lambda body: Reply("Rhubarb it is.")
    async with house.serve():
        await address_of(house)
        async with using(house, await link_for(house, "ben")) as ben:
            (await ben.say("Hello", files, key="a" * 32)).raise_for_status()
            await house.kill()
            house.config["dashboard"]["port"] = ben.http.base_url.port
            (house.home / "run/dashboard").unlink()
            await house.start()
            await address_of(house)
            (await ben.say("Hello", files, key="a" * 32)).raise_for_status()
            await until(lambda: ben.replies() and house.is_quiet())
            assert ben.replies() == ["Rhubarb it is."]
            assert len(house.query("select 1 from posts where from_person")) == 2
            assert "rhubarb" in json.dumps(house.model.requests[-1])


async def test_a_secret_typed_into_the_chat_is_not_kept_there(house):
    async with serving(house), signed_in(house, "ben") as ben:
        assert "is connected" in await ben.ask("/connect key TRELLO api.example.org hunter2hunter2")
        assert "hunter2" not in str(house.query("select * from posts"))


async def test_without_notifications_a_reminder_also_comes_to_the_platform(house):
    async with serving(house), signed_in(house, "ben") as ben:
        await ben.submit("/reminders", text="Water the plants", when="in 3 days")
        await ben.say(f"/jobs run {ben.last('jobs')}")

        async def has_come():
            return "Water the plants" in (await house.texts("ben"))[-1]

        await until(has_come)
        assert any("⏰ Water the plants" in text for text in ben.replies())
