"""Outages, other bots, edits and wrong clocks, from the platform through the whole app and back."""

import asyncio
import logging
import re
import socket
import time
from contextlib import closing

import pytest
from aiohttp import web

from adapters.telegram import polling
from bot.gateway import channels
from bot.tasks import back_off
from tests.bot.scheduled.helpers import fall_due
from tests.bot.scheduled.test_heartbeat import beating
from tests.bot.test_media import images_in, picture
from tests.bot.test_turns import WAIT, Gate
from tests.harness import House
from tests.servers.matrix import MatrixServer
from tests.servers.model import DEFAULT_ANSWER, last_text
from tests.servers.telegram import TOKEN, TelegramServer
from tests.support import until


@pytest.fixture(autouse=True)
def quick_reconnects(monkeypatch):
    monkeypatch.setattr(channels, "back_off", lambda *_: back_off(0.05, 0.2))


@pytest.fixture
async def matrix_house(tmp_path, model):
    async with MatrixServer(encrypted=False) as matrix:
        with closing(House(tmp_path / "home", model, matrix)) as house:
            yield await house.admit()


async def test_a_server_that_is_down_at_the_start_is_reported_elsewhere_and_joins_later(house, caplog):
    caplog.set_level(logging.DEBUG)
    sections = house.config["channels"]
    async with TelegramServer(paced=False) as late:
        with socket.socket() as port:  # bound but not listening, so connections are refused
            port.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{port.getsockname()[1]}"
            second = {"type": "telegram", "token": TOKEN, "api_url": url, "admins": [await late.user("ann")]}
            revoked = house.platform.settings() | {"type": "telegram", "token": "9:revoked"}
            sections |= {"late": second, "revoked": revoked}
            async with house.app() as app:
                await until(lambda: app.channels["late"].trouble and app.channels["revoked"].trouble)
                status = await house.ask("ann", "/status")
                assert all(app.channels[name].trouble in status for name in ("late", "revoked"))
                await house.ask("ben", "/remind in 1h stretch")
                await fall_due(app, 1)
                assert (await house.texts("ben"))[-1] == "⏰ stretch"

                await web.SockSite(late._runner, port.dup()).start()
                assert await house.ask("ann", "Hello", on=late) == DEFAULT_ANSWER
                assert "late: receiving" in await house.ask("ann", "/status")
    own_log = "".join(r.getMessage() for r in caplog.records if not r.name.startswith("aiohttp.server"))
    assert TOKEN.partition(":")[2] not in status + own_log


async def test_an_alert_about_a_channel_reaches_its_admin_through_another(house):
    async with TelegramServer(paced=False) as other:
        admins = [await other.user("ann")]
        house.config["channels"]["other"] = other.settings() | {"type": "telegram", "admins": admins}
        async with house.app() as app:
            await house.ask("ann", "Hello", on=other)
            await link(house, other)
            before = len(await house.texts("ann")), len(await house.texts("ann", on=other))
            beat = await beating(app)
            house.platform.faults["getupdates"] = [502] * 10_000
            await house.platform.drop_connection()
            await until(lambda: app.channels["telegram"].fault)
            await beat(10)
            house.platform.faults.clear()
            await house.ask("ben", "Are you back?")
            await beat()
        assert (await house.texts("ann"))[before[0] :] == []
        alert, recovery = (await house.texts("ann", on=other))[before[1] :]
    assert alert.startswith("⚠️ The channel telegram") and recovery == "✅ Well again: The channel telegram"


async def link(house, other):
    code = re.search(r"/link (\w{8})", await house.ask("ann", "/link"))[1]
    await house.ask("ann", f"/link {code}", on=other)
    for platform in (other, house.platform):
        await house.ask("ann", f"/link confirm {code}", on=platform)


async def test_polling_resumes_after_a_poll_that_never_answers(house, monkeypatch):
    monkeypatch.setattr(polling, "POLL_GRACE", 0.2)
    house.platform.faults["getupdates"] = ["hang"] * 10_000
    async with house.app() as app:
        await until(lambda: app.channels["telegram"].trouble)
        assert not app.channels["telegram"].last_received
        house.platform.faults.clear()
        assert await house.ask("ben", "Hello") == DEFAULT_ANSWER
        assert not app.channels["telegram"].fault


async def test_an_album_waits_for_its_slowest_download(house):
    arrived, slow = asyncio.Event(), []
    async with house.app() as app:
        download = app.channel("telegram").download

        async def second_is_slow(attachment, limit):
            slow.append(attachment)
            if len(slow) == 2:
                await arrived.wait()
            return await download(attachment, limit)

        app.channel("telegram").download = second_is_slow
        for caption in ("Which is best?", "", ""):
            await house.platform.say("ben", caption, file=("a.jpg", picture((40, 30))), media_group_id="7")
        await until(lambda: len(slow) == 2)
        await house.ask_meanwhile("cat", "/help")
        assert house.model.requests == []
        arrived.set()
        await until(lambda: house.is_quiet() and house.model.requests)
    (request,) = house.model.requests
    assert len(images_in(request)) == 3 and await house.texts("ben") == [DEFAULT_ANSWER]


async def test_another_bot_gets_no_answer_even_if_it_is_allowed_and_mentions_ours(house):
    room = await house.room("ben", "robot")
    robot = await house.platform.user("robot")
    house.config["channels"]["telegram"]["allow"].append(robot)
    sender = {"from": {"id": int(robot), "is_bot": True, "first_name": "Robot"}}
    async with house.app():
        await house.ask("ben", "Hello", room=room)
        answer = (await house.platform.shown(room))[-1].id
        await house.platform.say("robot", "Hello", room=room, mention=True, **sender)
        await house.platform.say("robot", "Something went wrong", room=room, reply_to=answer, **sender)
        await house.platform.say("robot", "/status", room=room, **sender)
        await house.platform.say("robot", "Hello", **sender)
        await house.ask("ben", "Still there?", room=room)
    assert await house.texts(room=room) == [DEFAULT_ANSWER] * 2 and await house.texts("robot") == []
    assert len(house.model.requests) == 2


async def test_an_edit_is_answered_only_if_asked_for_and_then_as_a_correction(matrix_house):
    house, matrix = matrix_house, matrix_house.platform
    chat = await matrix.direct_chat("ben")

    async def edit(text):
        relation = {"rel_type": "m.replace", "event_id": original}
        content = {"msgtype": "m.text", "body": text}
        await matrix.post("ben", chat, content | {"m.new_content": content, "m.relates_to": relation})

    async with house.app() as app:
        await until(lambda: not app.channels["matrix"].fault)
        original = await matrix.say("ben", "Meet on Monday")
        await until(lambda: house.model.requests and house.is_quiet())
        await edit("Meet on Tuesday")
        await house.ask("ben", "!status")
        assert len(house.model.requests) == 1
    house.config["channels"]["matrix"]["answer_edits"] = True
    async with house.app():
        await edit("Meet on Friday")
        await until(lambda: len(house.model.requests) > 1 and house.is_quiet())
    _, corrected = house.model.requests
    assert last_text(corrected).endswith("[This corrects an earlier message.]\nMeet on Friday")
    assert (await house.texts("ben")).count(DEFAULT_ANSWER) == 2


@pytest.mark.parametrize("hours", [5, -5])
async def test_a_wrong_clock_repeats_no_old_message_and_drops_no_new_one(matrix_house, monkeypatch, hours):
    house, true_time = matrix_house, time.time
    monkeypatch.setattr(time, "time", lambda: true_time() + hours * 3600)
    async with house.app() as app:
        await until(lambda: not app.channels["matrix"].fault)
        confirmation = await house.ask("ben", "!remind in 1h stretch")
    await house.platform.say("ben", "Said meanwhile")
    async with house.app():
        await until(lambda: house.model.requests and house.is_quiet())
        assert await house.ask("ben", "Said afterwards") == DEFAULT_ANSWER
    assert await house.texts("ben") == [confirmation, DEFAULT_ANSWER, DEFAULT_ANSWER]
    assert len(house.query("select 1 from jobs")) == 1


@pytest.mark.parametrize("ending", ["time limit", "crash"])
async def test_typing_ends_when_a_turn_runs_out_of_time_or_crashes(house, ending):
    house.config["agent"] = {"turn_seconds": 1 if ending == "time limit" else 60}
    house.model.script(WAIT)
    typed = []

    async def typing(address):
        typed.append(asyncio.current_task())

    async def crash(*_):
        await until(lambda: typed)
        raise KeyError("a fault in a reader")

    async with house.app(Gate()) as app:
        app.channel("telegram").typing = typing
        app.events.message.listen(crash if ending == "crash" else lambda *_: until(lambda: typed))
        await house.platform.say("ben", "work")
        await until(lambda: house.query("select 1 from inbox where finished is not null"))
        assert typed[0].done()
