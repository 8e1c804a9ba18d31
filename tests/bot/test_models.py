import asyncio
import json
import time
from itertools import pairwise

import pytest
from sqlalchemy import update

from bot.config import Config
from bot.storage import open_store
from memory.models.reservations import reservations
from tests.servers.model import DEFAULT_ANSWER, ROUTES, ModelServer, Reply
from tests.support import until


async def test_model_switches_a_running_turn_to_another_protocol(house):
    house.model.script(Reply("Let me see.", [("todo", {"add": ["milk"]})], stall=(go := asyncio.Event())))
    async with ModelServer("anthropic", name="other") as other:
        house.config["model"]["choices"] = [other.settings()]
        other.script(Reply("Done by the other."))
        async with house.app():
            await house.platform.say("ben", "We need milk")
            await until(lambda: house.model.streaming)
            await house.platform.say("ben", "/model Other")
            await until(
                lambda: house.query("select 1 from sessions where cast(settings as text) like '%other%'")
            )
            go.set()
            await until(lambda: other.requests and house.is_quiet())
            assert "Done by the other." in "".join(await house.texts("ben"))
            assert "1. milk" in json.dumps(other.requests[0])
            assert "other (this chat)" in await house.ask("ben", "/model")
            await house.ask("cat", "Hello")
            await house.ask("ben", "/model default")
            await house.ask("ben", "Hello")
    assert (len(house.model.requests), len(other.requests)) == (3, 1)


async def test_only_an_admin_picks_a_model_outside_the_config(house):
    async with house.app():
        assert "Only an admin" in await house.ask("ben", "/model dear")
        assert "GROQ_API_KEY" in await house.ask("ann", "/model groq/x")
        assert "now uses dear" in await house.ask("ann", "/model dear")
        assert "levels" in await house.ask("ann", "/think hard")
        await house.ask("ann", "/think High")
        await house.ask("ann", "Hello")
    assert [(body["model"], body["reasoning_effort"]) for body in house.model.requests] == [("dear", "high")]


@pytest.mark.parametrize("protocol", ROUTES)
async def test_each_request_is_a_prefix_of_the_next_and_no_failure_enters_it(house, protocol):
    async with ModelServer(protocol) as server:
        house.config["model"] = server.settings()
        call = Reply(calls=[("todo", {"add": ["milk"]})], reasoning="secret musing")
        server.script(call, Reply("<think>secret musing</think>Noted."), Reply(status=402))
        async with house.app():
            assert await house.ask("ben", "We need milk") == "Noted."
            assert "out of credit" in await house.ask("ben", "And eggs")
            assert await house.ask("ben", "Try again") == DEFAULT_ANSWER
    assert "credit" not in json.dumps(server.requests)
    for earlier, later in pairwise(server.requests):
        assert json.dumps(later).startswith(json.dumps(earlier).removesuffix("]}"))


async def test_a_cap_stops_a_person_across_processes_until_an_admin_raises_it(house):
    house.config["model"]["prices"] = {"test-model": {"input": 0, "output": 1000}}
    house.config["budget"] = {"person": 2, "install": 3}
    house.model.respond = lambda body: Reply("Yes.", usage=(10, 1000, 0))
    async with house.app():
        assert [await house.ask("ben", "Well?") for _ in range(2)] == ["Yes.", "Yes."]
        assert "Your daily spending cap is reached" in await house.ask("ben", "Well?")
        assert "$2.00 of $2.00" in await house.ask("ben", "/usage")
        assert "nothing" in await house.ask("cat", "/usage")
        (notice,) = await until(lambda: house.texts("ann"))
        assert "ben has reached its daily cap" in notice.lower()

        assert (await house.cli("ask", "Well?")).stdout == "Yes.\n"
        assert "Mynah's daily spending cap" in await house.ask("cat", "Well?")
        assert "admin" in await house.ask("ben", "/budget raise")
        assert "the whole install: $3.00 of $3.00 (100%)" in await house.ask("ann", "/budget")
        await house.ask("ann", "/budget raise")
        assert await house.ask("ben", "Well?") == "Yes."
    assert len(house.model.requests) == 4
    lines = json.loads((await house.cli("usage", "--by", "person", "--json")).stdout)
    assert [(line["name"].lower(), line["cost"]) for line in lines] == [("ben", 3), ("operator", 1)]
    assert (await house.cli("usage")).stdout.split()[-7:] == ["total", "4", "40", "0", "4,000", "0", "4.0000"]


async def test_a_later_turn_rewrites_nothing_although_the_clock_and_the_sender_differ(house, monkeypatch):
    room, true_time = await house.room("ben", "cat"), time.time
    async with house.app():
        await house.ask("cat", "/whoami")  # the prompt names the members, so a new one changes it
        await house.ask("ben", "Hello", room=room)
        monkeypatch.setattr(time, "time", lambda: true_time() + 90)
        await house.ask("cat", "Hello too", room=room)
    earlier, later = house.model.requests
    assert json.dumps(later).startswith(json.dumps(earlier).removesuffix("]}"))


@pytest.mark.parametrize("command", [["serve"], ["ask", "Hello"]], ids=" ".join)
async def test_a_mistake_in_a_fallback_stops_the_start_like_any_config_fault(house, command):
    house.config["model"]["fallbacks"] = ["groq/x"]
    finished = await house.cli(*command)
    assert finished.status == 78
    assert finished.stderr == "mynah: There is no key for groq: set GROQ_API_KEY in the .env file.\n"


async def test_a_model_outside_the_config_lasts_only_while_its_chooser_is_an_admin(house):
    async with house.app():
        await house.ask("ben", "Hello")
        await house.ask("ann", "/role ben admin")
        await house.ask("ben", "/model dearest")
        await house.ask("ben", "Hello")
        await house.ask("ann", "/role ben member")
        await house.ask("ben", "Hello")
        assert "Only an admin" in await house.ask("ben", "/model dearest")
    assert [body["model"] for body in house.model.requests] == ["test-model", "dearest", "test-model"]


async def test_what_a_killed_process_reserved_counts_as_spent(house):
    house.config["model"]["prices"] = {"test-model": {"input": 0, "output": 100}}
    house.config["budget"] = {"person": 3}
    house.model.script(Reply("A long answer.", stall=asyncio.Event()))
    async with house.serve():
        await house.platform.say("ben", "Write")
        await until(lambda: house.model.streaming)
        await house.kill()
        with open_store(Config(house.home)) as store, store.writing() as db:
            db.execute(update(reservations).values(expires=1))  # instead of waiting for the lease to end
        await house.start()
        await until(house.is_quiet)
        assert "spending cap" in (await house.texts("ben"))[-1]
    assert len(house.model.requests) == 1
    assert house.query("select cost from usage") == [(pytest.approx(3),)]
