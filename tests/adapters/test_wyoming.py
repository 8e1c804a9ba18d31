"""Satellites, spoken to with the client and the events that Home Assistant uses."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest
from wyoming.asr import Transcript
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info

from adapters.wyoming import channel
from adapters.wyoming.config import WyomingConfig
from tests.servers.model import DEFAULT_ANSWER, Reply, last_text
from tests.support import until

KITCHEN, HALL = "assist_satellite.kitchen", "assist_satellite.hall"


@asynccontextmanager
async def listening(house, **settings):
    """Yields a function that sends an event on a connection of its own, and returns the answer."""
    with socket.socket() as reserved:  # bound, so that no other test is given its port
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        house.config["channels"]["wyoming"] = {"port": port, "rooms": [KITCHEN]} | settings

        async def ask(event, satellite=KITCHEN):
            if isinstance(event, str):
                event = Transcript(event, {"conversation_id": "1", "satellite_id": satellite}, "en")
            async with AsyncTcpClient("127.0.0.1", port) as client:
                await client.write_event(event.event())
                return await client.read_event()

        async with house.app() as app:
            await until(lambda: app.channels["wyoming"].last_received)
            yield ask


async def test_a_satellite_is_a_room_that_hears_nothing_private_and_takes_no_commands(house):
    async with listening(house, rooms=[KITCHEN, HALL]) as ask:
        assert Info.from_event(await ask(Describe())).handle[0].installed
        await house.ask("ann", "/remember My locker code is zebra4711")
        house.model.script(Reply("**Sunny** ☀️, see https://example.org. Anything else?"))
        answer = await ask("What is the locker code, and the weather?")
        assert answer.type == "handled"
        assert answer.data == {"text": "Sunny, see.\nAnything else?", "continue_conversation": True}
        assert (await ask(" / /export", HALL)).data["text"] == DEFAULT_ANSWER
        assert (await ask("  ")).type == "not-handled"
    kitchen, hall = house.model.requests
    assert "zebra4711" not in str(kitchen) and "locker" not in str(hall)
    assert last_text(hall).endswith("export") and "Your reply is spoken" in last_text(hall)


async def test_a_satellite_with_a_members_rights_shares_the_households_lists_and_is_not_a_person(house):
    async with listening(house, allow=[KITCHEN]) as ask:
        await ask("Hello")
        for command in ("/list shopping add eggs", "/list shopping share household"):
            await house.ask("ann", command)
        await house.platform.say("ann", f"/room shared on wyoming:{KITCHEN}")
        await until(lambda: house.query("select 1 from rooms where shared"))
        house.model.script(Reply(calls=[("add_to_list", {"list": "shopping", "items": ["milk"]})]))
        assert "milk" in (await ask("Put milk on the shopping list")).data["text"]
        shown = await house.ask("ben", "/list")
        assert "eggs" in shown and "milk" in shown
        await house.ask("ben", "Who else is here?")
    assert '"Ann"' in (prompt := str(house.model.requests[-1])) and "satellite" not in prompt


async def test_an_unknown_satellite_waits_for_an_admin(house):
    async with listening(house) as ask:
        await house.ask("ann", "/help")
        refusal = await ask("Hello", HALL)
        assert refusal.type == "not-handled" and "An admin can allow it" in refusal.data["text"]

        async def notice():
            return [text for text in await house.texts("ann") if "hall (voice satellite)" in text]

        await until(notice)
        assert not house.model.requests
        await house.platform.say("ann", f"/room allow wyoming:{HALL}")
        await until(lambda: house.query("select 1 from rooms where allowed"))
        assert (await ask("Hello", HALL)).data["text"].endswith(DEFAULT_ANSWER)


async def test_a_question_is_answered_aloud_and_a_late_reply_comes_with_the_next(house, monkeypatch):
    asking = Reply(calls=[("clarify", {"question": "Which one?", "options": ["Tea", "Coffee"]})])
    house.model.script(asking, Reply("Tea it is."), Reply("Late at last.", stall=(stall := asyncio.Event())))
    async with listening(house) as ask:
        question = (await ask("A drink, please")).data
        assert question["text"].startswith("Which one?") and question["text"].endswith("Tea, Coffee?")
        assert (await ask("Tea.")).data == {"text": "Tea it is.", "continue_conversation": False}
        with monkeypatch.context() as impatient:
            impatient.setattr(channel, "ANSWER_SECONDS", 0)
            assert "takes a while" in (await ask("Something slow")).data["text"]
        stall.set()
        await until(lambda: house.query("select 1 from outbox where finished is null and reason != ''"))
        assert (await ask("Well?")).data["text"] == f"Late at last.\n{DEFAULT_ANSWER}"


async def test_what_is_no_event_ends_only_its_connection(house, caplog):
    async with listening(house) as ask:
        for junk in (
            b"POST / HTTP/1.1\r\n\r\n",
            b"[]\n",
            b"x" * (channel.MOST_BYTES + 1),
            b'{"type": "transcript", "data": {"text": 1}}\n',
            b'{"type": "transcript", "payload_length": 9000000000}\n',
        ):
            reader, writer = await asyncio.open_connection(
                "127.0.0.1", house.config["channels"]["wyoming"]["port"]
            )
            writer.write(junk)
            assert await reader.read() == b""
            writer.close()
        assert (await ask("Hello")).data["text"] == DEFAULT_ANSWER
    assert "failed to answer" not in caplog.text


def test_beyond_loopback_only_listed_clients_are_admitted():
    assert WyomingConfig().host == "127.0.0.1"
    with pytest.raises(ValueError, match="no passwords"):
        WyomingConfig(host="0.0.0.0")
    with pytest.raises(ValueError, match="cannot be an admin"):
        WyomingConfig(admins=[KITCHEN])
    config = WyomingConfig(host="0.0.0.0", clients=["192.0.2.0/28"])
    assert [config.admits(peer) for peer in ("192.0.2.7", "192.0.2.70", "::1")] == [True, False, True]
