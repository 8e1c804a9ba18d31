"""What a person does in a chat works when one node holds the channel and another runs the turn."""

import asyncio

import pytest

from adapters.channel import Unreachable
from agent.tools.base import Approval, Tool
from bot.web.config import LOCK
from tests.bot.web.conftest import Web, address_of
from tests.cluster.nodes import apart, node
from tests.servers.model import DEFAULT_ANSWER, Reply, last_text
from tests.support import until


def add_launch(app):
    async def launch(context):
        """Needs an approval."""
        return "launched"

    app.agent.toolbox.add(
        Tool(launch, "write", approval=lambda *_: Approval("launch", "It is loud.", grant="x"))
    )


async def test_a_reply_is_streamed_and_then_stopped_with_its_preview(house):
    room = await house.room("ben")
    house.model.script(Reply("one two three four five six seven eight", stall=asyncio.Event()))
    async with apart(house):
        await house.platform.say("ben", "count", room=room, mention=True)
        assert (await until(lambda: house.texts(room=room)))[0].startswith("one")
        await until(lambda: house.query("select 1 from inbox where preview_id not like 'unconfirmed%'"))
        await house.platform.say("ben", "/stop", room=room)
        await until(lambda: not house.model.streaming and house.is_quiet())
        assert await house.texts(room=room) == ["Stopped."]
        assert house.query("select * from parcels") == []


async def test_a_second_message_steers_the_running_turn(house):
    house.model.script(Reply(calls=[("todo", {})], stall=(release := asyncio.Event())))
    async with apart(house):
        await house.platform.say("ben", "look at my list")
        await until(lambda: house.model.streaming)
        await house.platform.say("ben", "in French")
        await until(lambda: len(house.query("select 1 from inbox")) == 2)
        release.set()
        await until(house.is_quiet)
    assert "in French" in last_text(house.model.requests[-1])
    assert await house.texts("ben") == [DEFAULT_ANSWER]


async def test_a_turn_that_waits_for_an_approval_holds_no_slot(house):
    house.config["chat"]["max_turns"] = 1
    house.model.script(Reply(calls=[("launch", {})]))
    async with apart(house, add_launch):
        assert "It is loud." in await house.ask("ann", "launch it")
        assert await house.ask("ben", "hello") == DEFAULT_ANSWER
        await house.ask("ann", "yes")
        await until(lambda: "launched" in last_text(house.model.requests[-1]))


async def test_a_full_worker_leaves_turns_to_others_but_still_takes_a_stop(house):
    house.config["chat"]["max_turns"] = 1
    house.model.respond = lambda body: Reply("This never ends.", stall=asyncio.Event())
    async with apart(house):
        for name in ("ann", "ben", "cat"):
            await house.platform.say(name, "hello")
        await until(lambda: house.model.streaming and len(house.query("select 1 from inbox")) == 3)
        assert await house.ask_meanwhile("cat", "/stop") == "Stopped."
        async with node(house):
            await until(lambda: house.model.streaming == 2)
            for name in ("ann", "ben"):
                await house.ask_meanwhile(name, "/stop")


async def test_files_rooms_and_the_channels_health_are_asked_of_the_holder(house):
    room = await house.room("ben")
    async with apart(house) as (_, worker):
        await house.ask("ben", "read this", file=("notes.txt", b"The gate code is 4711. " * 1000))
        assert "4711" in last_text(house.model.requests[0])
        channel = worker.app.channel("telegram")
        assert await channel.is_member(room, await house.platform.user("ben"))
        assert not await channel.is_member(room, await house.platform.user("cat"))
        await until(lambda: not worker.runners["telegram"].fault)
    async with node(house) as alone:
        assert alone.runners["telegram"].fault == "no node holds it"
        with pytest.raises(Unreachable):
            await alone.app.channel("telegram").is_member(room, "1")


async def test_a_reload_reaches_the_node_that_admits_people(house):
    async with apart(house) as (holder, _):
        house.config["channels"]["telegram"]["allow"].append(dan := await house.platform.user("dan"))
        house.write_config()
        await house.ask("ann", "/reload")
        await until(lambda: holder.app.access.configured_role("telegram", dan))
        assert await house.ask("dan", "hello") == DEFAULT_ANSWER


async def test_what_one_node_spent_and_answered_counts_on_the_next(house):
    house.config["budget"] = {"person_tokens": 20_000}
    house.model.respond = lambda body: Reply(DEFAULT_ANSWER, usage=(19_000, 900, 0))
    async with node(house, serving=True) as holder:
        assert await house.ask("ben", "hello") == DEFAULT_ANSWER
        await holder.app.models.budget.settle()
        await holder.app.sessions.stop(0)
        async with node(house):
            assert "daily spending cap" in await house.ask("ben", "hello again")
        house.config["chat"]["messages_per_minute"] = 2
        async with node(house) as strict:
            await house.platform.say("ben", "and again")
            await until(lambda: any(run.pauses for run in strict.app.sessions.running.values()))


async def test_the_api_answers_on_whichever_node_holds_the_services(house):
    house.config["dashboard"] = {"port": 0}
    async with node(house):
        for _ in range(2):
            async with node(house, serving=True) as serving:
                async with await Web(serving.app, await address_of(house), None).openai() as client:
                    messages = [{"role": "user", "content": "hello"}]
                    answer = await client.chat.completions.create(model="mynah", messages=messages)
                assert answer.choices[0].message.content == DEFAULT_ANSWER
            (house.home / "run" / LOCK).unlink()


async def test_a_busy_chat_gives_way_on_a_full_node(house):
    house.config["chat"] |= {"max_turns": 1, "busy": "queue"}
    async with node(house, serving=True) as holder:
        await holder.app.sessions.stop(0)
        for number, name in enumerate(["ben", "ben", "ben", "cat"], 1):
            await house.platform.say(name, f"{name}{number}")
            await until(lambda number=number: len(house.query("select 1 from inbox")) == number)
        async with node(house):
            await until(house.is_quiet)
    assert [last_text(body).split()[-1] for body in house.model.requests] == ["ben1", "cat4", "ben2", "ben3"]
