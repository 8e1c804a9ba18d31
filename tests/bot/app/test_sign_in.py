import io
import re
import time

import pytest
import segno
import time_machine
from PIL import Image

from bot.features.app import devices
from tests.bot.app.members import client, link_for, link_in, signed_in, using
from tests.bot.web.conftest import serving
from tests.servers.model import Reply
from tests.support import until

IPHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Version/18.0 Mobile/15E148 Safari/604.1"


async def is_refused(web, link):
    async with client(web.url) as http:
        return "has expired" in (await http.post("/sign-in", data={"code": link})).json().get("error", "")


async def test_a_link_is_private_and_works_once_and_briefly(house):
    room = await house.room("ben", "cat")
    async with serving(house) as web:
        assert "sign-in#" not in await house.ask("ben", "/app", room=room)
        text, picture = await house.platform.shown(await house.platform.direct_chat("ben"))
        assert "only on the computer that I run on" in text.text
        link = link_in(text.text)
        drawn = Image.open(io.BytesIO(*picture.files.values())).convert("L")
        dark = [
            [not drawn.getpixel((x, y)) for x in range(45, drawn.width - 40, 10)]
            for y in range(45, drawn.height - 40, 10)
        ]
        assert dark == [list(map(bool, row)) for row in segno.make_qr(link).matrix]

        async with using(house, f" <{link}>. ", **{"User-Agent": IPHONE}) as ben:
            assert "iPhone · Safari" in await ben.page("/devices")
            assert await is_refused(web, link)
            older, newer = await link_for(house, "ben"), await link_for(house, "ben")
            assert await is_refused(web, older)
            with time_machine.travel(time.time() + devices.CODE_SECONDS + 1):
                assert await is_refused(web, newer)
            for days in (100, 200):  # using it keeps it signed in
                with time_machine.travel(time.time() + days * 86_400):
                    await ben.page("/")
            with time_machine.travel(time.time() + 390 * 86_400):
                assert (await ben.http.get("/")).status_code == 401


async def test_without_a_server_there_is_no_link(house):
    async with house.app():
        assert "not being served" in await house.ask("ben", "/app")


async def test_one_device_adds_and_removes_another_whose_chat_then_stops(house):
    async with serving(house), signed_in(house, "ben") as first:
        link = link_in((await first.http.post("/devices/link")).json()["html"].replace('"', " "))
        async with using(house, link) as second:
            events = second.events()
            assert (await anext(events))[0] == "history"
            [(device,)] = house.query("select max(id) from tokens where kind = 'device'")
            await first.submit(f"/devices/{device}/sign-out")
            await first.ask("/whoami")
            later = [name async for name, _ in events]
            assert later[-1] == "signed-out" and "post" not in later
            assert (await second.http.get("/")).status_code == 401


async def test_an_invited_person_is_a_member_like_any_other(house):
    async with serving(house) as web:
        assert "needs the admin role" in await house.ask("ben", "/invite Gran")
        assert "here already" in await house.ask("ann", "/invite ben")
        assert "Give their name" in await house.ask("ann", "/invite")
        link = link_in(await house.ask("ann", "/invite Oma Gran"))
        async with using(house, link, **{"Accept-Language": "xx, de-AT;q=0.9, en;q=0.5"}) as gran:
            assert await is_refused(web, link)
            assert 'lang="de"' in await gran.page("/")
            await until(gran.replies)  # the welcome
            assert "here already" in await house.ask("ann", "/invite oma gran")

            house.model.script(
                Reply(calls=[("send_message", {"to": "Oma", "text": "lunch is ready"})]), "Sent."
            )
            await house.ask("ben", "Tell Oma: lunch is ready")
            assert gran.replies()[-1] == "Von Ben:\n\nlunch is ready"

            await house.ask("ann", "/role Oma Gran admin")
            assert [f"web:{gran.scope}"] in await web.app.store.read(web.app.access.admins)


async def test_an_invited_person_links_a_platform_later(house):
    async with serving(house), using(house, link_in(await house.ask("ann", "/invite Gran"))) as gran:
        await gran.submit("/memory", text="I keep bees")
        await until(gran.replies)
        code = re.search(r"/link (\w+)", await gran.ask("/link"))[1]
        await house.ask("gus", f"/link {code}")
        await gran.ask(f"/link confirm {code}")
        await house.ask("gus", f"/link confirm {code}")
        assert "I keep bees" in await house.ask("gus", "/memory")


async def test_an_invitation_gives_its_role_and_ends_with_its_senders(house):
    async with serving(house) as web:
        async with using(house, link_in(await house.ask("ann", "/invite Tim child"))) as tim:
            assert "/app/connections" not in await tim.page("/more")
            assert (await tim.http.get("/connections")).status_code == 403
            await house.ask("ann", "/tools Tim deny /remember")
            assert "off for you" in await tim.refusal("/memory", text="I like sweets")
        await house.ask("ben", "/whoami")
        await house.ask("ann", "/role ben admin")
        link = link_in(await house.ask("ben", "/invite Eve admin"))
        await house.ask("ann", "/role ben member")
        assert await is_refused(web, link)


@pytest.mark.slow
async def test_the_operator_lets_somebody_in_again_and_signs_them_out(house):
    async with serving(house):
        await house.ask("ben", "/whoami")
        async with using(house, (await house.cli("app", "ben")).stdout.strip()) as ben:
            assert (await house.cli("app", "ben", "--sign-out")).stdout == "Devices signed out: 1.\n"
            assert (await ben.http.get("/")).status_code == 401
        assert "app link" in await house.ask("ann", "/audit")
