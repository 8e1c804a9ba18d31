import asyncio
import random
import signal

import pytest

from memory import inbox
from memory.ledger import REPEAT_NOTE
from tests.servers.model import DEFAULT_ANSWER, Reply, messages_of, text_of
from tests.support import until

RECORDER = '''
import asyncio
import os
from agent.tools.base import tool

def install(app):
    @tool("write")
    async def record(context, word: str):
        """Has a side effect."""
        with open(app.home / "recorded", "a") as file:
            file.write(word + "\\n")
        await asyncio.sleep(0.05)
        return "recorded"

    async def die_on_poison(context, text):
        if "poison" in text:
            await context.store.write(lambda db: None)  # or storing the message is a later attempt's progress
            os._exit(1)

    app.agent.toolbox.add(record)
    app.agent.hooks.add("before_agent_reply", die_on_poison)
'''


@pytest.fixture
def recorded(house):
    (house.home / "plugins").mkdir()
    (house.home / "plugins/recorder.py").write_text(RECORDER)
    (path := house.home / "recorded").touch()
    return lambda: path.read_text().split()


def answer_for(word):
    return " ".join(f"{word}x{number}" for number in range(12))


def record_then_answer(body):
    messages = messages_of(body)
    word = next(text_of(m) for m in reversed(messages) if m["role"] == "user").split()[-1]
    if messages[-1]["role"] == "user":
        return Reply(calls=[("record", {"word": word})], pace=0.005)
    return Reply(answer_for(word), pace=0.005)


@pytest.mark.slow
async def test_kills_at_random_points_lose_nothing_and_repeat_no_side_effect(house, recorded):
    chance, rounds = random.Random(7), 2 if house.database else 8  # a cluster has its own chaos test
    house.config["chat"]["busy"] = "queue"
    house.model.respond = record_then_answer
    room = await house.room("ann")
    places = {"ann": room, "ben": None, "cat": None}
    asked = {name: [] for name in places}
    async with house.serve():
        for round_number in range(rounds):
            for name, place in places.items():
                asked[name].append(f"{name}{round_number}")
                await house.platform.say(name, asked[name][-1], room=place, mention=bool(place))
            calls = len(house.model.requests) + chance.randrange(7)  # a round makes six
            await until(lambda calls=calls: len(house.model.requests) >= calls)
            await asyncio.sleep(chance.uniform(0, 0.1))
            await house.restart()
            done = 3 * len(asked["ann"])
            await until(
                lambda done=done: len(house.query("select 1 from inbox where state = 'done'")) == done
            )
        await until(house.is_quiet)

    assert house.model.rejected == []
    assert len(recorded()) == len(set(recorded()))
    for name, place in places.items():
        standing = await house.texts(name, room=place)
        whole = [text for text in standing if any(answer_for(word) in text for word in asked[name])]
        unmarked = [text for text in whole if not text.endswith(REPEAT_NOTE)]
        answers = list(dict.fromkeys(text.removesuffix(REPEAT_NOTE).strip() for text in whole))
        assert answers == [answer_for(word) for word in asked[name]]
        assert len(unmarked) == len(set(unmarked))
        if not place:  # in a group, a kill between a preview's send and the storing of its id leaves a stump
            assert standing == whole
    assert house.database or house.query("pragma integrity_check") == [("ok",)]
    assert len(house.query("select 1 from messages where role = 'user'")) == 3 * rounds


async def test_a_message_that_is_handed_over_again_after_a_restart_is_not_answered_again(house):
    async with house.app():
        message = await house.platform.post("ben", await house.platform.user("ben"), text="hello")
        await until(lambda: house.texts("ben"))
    house.platform.push(message=message)
    async with house.app():
        await house.ask("ben", "/status")
    assert len(house.model.requests) == 1


async def test_a_turn_that_keeps_crashing_is_parked_and_its_neighbour_is_not(house, recorded):
    release = asyncio.Event()
    house.model.respond = lambda body: Reply("An innocent answer.", stall=release)
    async with house.serve():
        await house.platform.say("cat", "hello")
        await until(lambda: house.model.streaming)
        await house.platform.say("ben", "poison")
        for death in range(3):
            assert await house.process.wait() == 1
            if death == 1:
                release.set()
            await house.start()
        assert "set it aside" in (await until(lambda: house.texts("ben")))[0]
        assert (await until(lambda: house.texts("cat")))[0].startswith("An innocent answer.")
        assert await house.ask("ben", "hello") == "An innocent answer."


async def test_sigterm_gives_a_running_turn_back_and_exits_cleanly(house):
    house.model.script(Reply("This one never ends.", stall=asyncio.Event()))
    async with house.serve():
        await house.platform.say("ben", "hello")
        await until(lambda: house.model.streaming)
        house.process.send_signal(signal.SIGTERM)
        assert await house.process.wait() == 0
        assert house.query("select state, deaths from inbox") == [("queued", 0)]
        await house.start()
        assert await until(lambda: house.texts("ben")) == [DEFAULT_ANSWER]


@pytest.mark.slow
async def test_a_second_serve_is_refused_but_other_commands_work_beside_the_first(house):
    house.model.script(Reply("For Ben alone.", stall=(release := asyncio.Event())))
    async with house.serve():
        await house.platform.say("ben", "hello")
        await until(lambda: house.model.streaming)
        if not house.database:  # there it would join the first
            second = await house.cli("serve")
            assert second.status == 1 and "already running" in second.stderr
        asked = await asyncio.gather(*(house.cli("ask", f"teapot {n}", keep_config=True) for n in range(3)))
        assert [finished.stdout for finished in asked] == [f"{DEFAULT_ANSWER}\n"] * 3
        assert "teapot 2" in (await house.cli("search", "teapot")).stdout
        release.set()
        assert await until(lambda: house.texts("ben")) == ["For Ben alone."]
    assert len(house.model.requests) == 4


async def test_only_the_current_attempt_may_store(store):
    await store.write(inbox.add, inbox.Turn(source="a", source_id="1", kind="k", lane="a", scope=2))
    stale = await store.read(inbox.first, "a")
    await store.write(inbox.claim, stale, "one")
    await store.write(inbox.claim, current := await store.read(inbox.first, "a"), "two")
    with pytest.raises(inbox.Superseded):
        await store.write(inbox.finish, stale, "done")
    await store.write(inbox.finish, current, "done")
    assert await store.read(inbox.first, "a") is None


async def test_a_failed_write_takes_no_other_of_its_group_with_it(store):
    def add(db, number):
        inbox.add(db, inbox.Turn(source="a", source_id=str(number), kind="k", lane="a", scope=2))
        if number % 2:
            raise ValueError

    outcomes = await asyncio.gather(*(store.write(add, n) for n in range(20)), return_exceptions=True)
    assert [isinstance(outcome, ValueError) for outcome in outcomes] == [False, True] * 10
    assert [turn.source_id for turn in await store.read(inbox.in_lane, "a")] == [
        str(n) for n in range(0, 20, 2)
    ]
