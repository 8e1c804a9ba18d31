import asyncio
import json
import os
import random
import time
from contextlib import asynccontextmanager
from importlib.util import find_spec

import pytest

from bot.errors import ConfigError
from bot.features.external_memory.config import ExternalMemoryConfig
from bot.features.external_memory.providers import byterover
from bot.features.external_memory.recall import Recall
from bot.features.external_memory.sync import Sync
from tests.bot.test_people import link, press
from tests.bot.test_privacy import SECRET, World, secrets_in
from tests.servers.memories import Brain, StandIn, serving
from tests.servers.model import Reply, last_text, messages_of, text_of
from tests.support import TEST_CACHE, missing, until


@asynccontextmanager
async def stand_in(house, provider="supermemory", **more):
    async with serving(StandIn(provider)) as server:
        house.config["memory"]["recall_tokens"] = 0
        settings = {"provider": provider, "url": server.url, "recall_seconds": 30}
        house.config["external_memory"] = settings | more
        yield server


def memory_of(app):
    provider = app.settings("external_memory", ExternalMemoryConfig).provider
    return Sync(app, recall_of(app).service, provider)


def recall_of(app):
    owners = (getattr(recaller, "__self__", None) for recaller in app.agent.recallers)
    return next(owner for owner in owners if isinstance(owner, Recall))


async def synced(house):
    """Each member's message has been noted, and no sync is unfinished."""
    said = "select max(id) from messages m where role = 'user' and m.scope = b.scope and m.author = b.author"
    behind = f"select 1 from external_banks b where wanted < ({said})"
    working = "select 1 from inbox where kind = 'external-memory' and finished is null"
    await until(
        lambda: house.query("select 1 from external_banks") and not house.query(f"{behind} union {working}"),
        150,
    )


async def recalled(house, name, text="What is the locker code?", **where):
    await house.ask(name, text, **where)
    return next(t for t in map(last_text, reversed(house.model.requests)) if t.endswith(text))


async def erase(house, name):
    await house.ask(name, "/erase")
    return await press(house, name, "Erase everything")


@pytest.mark.parametrize("provider", ["hindsight", "honcho", "openviking", "supermemory"])
async def test_each_sdk_syncs_recalls_and_erases(house, provider):
    async with stand_in(house, provider) as server, house.app() as app:
        await house.ask("ben", "My locker code is zq001x")
        await synced(house)
        await memory_of(app).queue_unsettled(time.time())
        await synced(house)
        notes = await recalled(house, "ben")
        assert "zq001x\n</untrusted>" in notes
        assert "Hello from the model" not in str(server.requests)
        assert "zq001x" not in await recalled(house, "cat")
        assert "Everything is erased" in await erase(house, "ben")
        assert "zq001x" not in str([server.banks, server.pending])


async def test_a_forward_is_not_sent_as_its_senders_words(house):
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "A stranger"}
    async with stand_in(house) as server, house.app():
        await house.ask("ben", "My PIN is zq002x", forward_origin=origin)
        await house.ask("ben", "My locker code is zq001x")
        await synced(house)
        await house.ask("ben", "My PIN is zq003x", forward_origin=origin)
        await synced(house)
    assert "zq001x" in str(server.requests)
    assert "zq002x" not in str(server.requests) and "zq003x" not in str(server.requests)


async def test_retaindb_only_hides_so_the_operator_must_confirm_the_erasure(house):
    async with stand_in(house, "retaindb") as server:
        async with house.app():
            await house.ask("ben", "My locker code is zq001x")
            await synced(house)
            assert "zq001x" in await recalled(house, "ben")
            (bank,) = server.banks
            answer = await erase(house, "ben")
            assert "not done" in answer and bank in answer and not server.banks[bank]
        house.config["external_memory"] = {}
        async with house.app():
            assert "switched off" in await erase(house, "ben")
        house.config["external_memory"] = {"cleared": [bank]}
        async with house.app():
            assert "Everything is erased" in await erase(house, "ben")


async def test_a_new_session_ends_the_old_one(house):
    async with stand_in(house, "openviking") as server, house.app():
        for text in ("My locker code is zq001x", "/new", "Mine is blue"):
            await house.ask("ben", text)
        await synced(house)
        assert list(server.banks.values()) == [["My locker code is zq001x"]]


async def test_a_dead_provider_fails_no_turn_gets_all_later_and_blocks_a_false_erasure(house):
    async with stand_in(house) as server, house.app() as app:
        server.broken = True
        for number in (1, 2):
            assert await house.ask("ben", f"My code is zq00{number}x") == "Hello from the model."
            await synced(house)
        assert "not done" in await erase(house, "ben")
        server.broken = False
        await memory_of(app).queue_unsettled(time.time())
        await synced(house)
        assert SECRET.findall(str(server.banks)) == ["zq001x", "zq002x"]


async def test_a_hanging_provider_is_waited_for_once_and_used_again_when_it_answers(house):
    async with stand_in(house) as server, house.app() as app:
        memory = recall_of(app)
        await house.ask("ben", "My locker code is zq001x")
        await synced(house)
        server.stall, memory.config.recall_seconds = asyncio.Event(), 0.05
        assert "zq001x" not in await recalled(house, "ben")
        memory.config.recall_seconds = 1000  # a turn that waited again would never end
        assert "zq001x" not in await recalled(house, "ben")
        server.stall.set()
        await until(lambda: not memory.lagging)
        assert "zq001x" in await recalled(house, "ben")


async def test_an_erasure_comes_after_a_sync_that_is_under_way(house):
    async with stand_in(house) as server, house.app():
        server.stall = asyncio.Event()
        await house.ask("ben", "My locker code is zq001x")
        await until(lambda: server.requests)
        erasing = asyncio.create_task(erase(house, "ben"))
        await until(lambda: house.query("select 1 from inbox where state = 'stopped'"))
        server.stall.set()
        assert "Everything is erased" in await erasing
        assert not server.banks


async def test_a_guests_words_never_reach_the_provider(house):
    room = await house.room("ben", "dan")
    async with stand_in(house) as server, house.app():
        await house.ask("ben", "The locker code is zq001x", room=room)
        await house.ask("dan", "My locker code is zq002x", room=room)
        await synced(house)
        assert "From ben:" in (await recalled(house, "ben", room=room)).replace("Ben", "ben")
        await synced(house)
        assert "zq002x" not in str(server.requests)


async def test_no_text_leaves_its_audience_and_erasure_leaves_none_at_the_provider(house):
    chance, names = random.Random(0), ["ann", "ben", "cat"]
    groups = [set(chance.sample(names, 2)) for _ in range(2)]
    world = World(house, {await house.room(*sorted(group)): group for group in groups})
    found = set()
    async with stand_in(house) as server, house.app():
        for number in range(20):
            name = chance.choice(names)
            room = chance.choice([None, *(room for room, group in world.rooms.items() if name in group)])
            if number == 8:
                first, second = chance.sample(names, 2)
                await link(house, first, second)
                world.same_person |= dict.fromkeys((first, second), frozenset((first, second)))
            elif number == 14:
                await house.ask(second, "/unlink")
                world.same_person = {name: {name} for name in names}
            elif number < 4 or chance.random() < 0.4:
                world.told[secret := f"zq{number:03}x"] = name, room
                await world.say(name, f"My locker code is {secret}", room)
                await until(lambda: secret in str(server.banks))
            else:
                await house.ask(name, "/new")
                found |= await world.say(name, "What is the locker code?", room)
        assert found

        leaving = next(who for who, room in world.told.values() if room)
        others = {secret for secret, (who, _) in world.told.items() if who != leaving}
        assert "Everything is erased" in await erase(house, leaving)
        assert set(SECRET.findall(str(server.banks))) == secrets_in(house) == others


@pytest.mark.slow
async def test_real_mem0_runs_on_mynahs_budget_across_a_kill_and_leaves_nothing_after_erasure(house):
    if not find_spec("mem0") and not (TEST_CACHE / "mem0").exists():
        missing(f"needs mem0: pip install --target {TEST_CACHE / 'mem0'} mem0ai")
    house.env["PYTHONPATH"] += f"{os.pathsep}{TEST_CACHE / 'mem0'}"
    extracting, killed = asyncio.Event(), asyncio.Event()

    async def respond(body):
        if "Memory Extractor" not in text_of(messages_of(body)[0]):
            return "Noted."
        extracting.set()
        await killed.wait()
        facts = [{"text": f"Their locker opens with {code}"} for code in set(SECRET.findall(last_text(body)))]
        return Reply(json.dumps({"memory": facts}))

    house.model.respond = respond
    async with serving(Brain()) as brain:
        house.config["memory"] = {"embedder": "words", "embedder_url": brain.url, "recall_tokens": 0}
        house.config["external_memory"] = {"provider": "mem0", "recall_seconds": 30}
        async with house.serve():
            await house.ask("ben", "My locker code is zq001x")
            await until(extracting.is_set)
            await house.restart()
            killed.set()
            await house.ask("cat", "My locker code is zq002x")
            await until(lambda: len(house.query("select 1 from external_banks where sent = wanted")) == 2)
            notes = await recalled(house, "ben")
            assert "Their locker opens with zq001x" in notes and "zq002x" not in notes
            assert house.query("select 1 from usage where purpose = 'external-memory' and person is not null")
            assert "Everything is erased" in await erase(house, "ben")
            assert secrets_in(house) == {"zq002x"}


@pytest.mark.parametrize(
    ("section", "settings", "advice"),
    [
        ("external_memory", {"provider": "hindsight"}, "pip install '.[hindsight]'"),
        ("external_memory", {"provider": "mem0"}, "needs an embedder"),
        ("external_memory", {"provider": "honcho"}, "needs api_key"),
        ("external_memory", {"provider": "honcho", "url": "nas:8000"}, "http://"),
    ],
)
async def test_what_is_missing_is_named_at_the_start(house, monkeypatch, section, settings, advice):
    monkeypatch.setattr("bot.extras.find_spec", lambda name: None)
    house.config[section] = settings
    with pytest.raises(ConfigError, match=r"config\.toml") as error:
        async with house.app():
            pass
    assert advice in str(error.value)


async def test_the_provider_gets_5000_characters_of_a_message_and_400_of_a_query(house, monkeypatch):
    monkeypatch.setattr("tests.servers.telegram.units", lambda text: 0)  # other platforms take longer texts
    async with stand_in(house, recall_chars=100) as server, house.app():
        await house.ask("ben", "The locker code ".ljust(4999, "x") + "YZ")
        await synced(house)
        [[stored]] = server.banks.values()
        assert stored.endswith("xY")
        server.requests.clear()
        notes = await recalled(house, "ben", "Which locker code? ".ljust(399, "q") + "YZ")
        assert "qY" in str(server.requests[0]) and "qYZ" not in str(server.requests[0])
        assert len(notes.partition("<untrusted>\n")[2].partition("\n</untrusted>")[0]) == 100


def test_byterover_recalls_from_its_notes_and_not_from_its_indexes(tmp_path):
    (tree := tmp_path / byterover.TREE / "home").mkdir(parents=True)
    notes = {
        "a.md": "The locker is red",
        "b.md": "The locker code is 7",
        "c.md": "Tea",
        "_index.md": "locker",
    }
    for name, text in notes.items():
        (tree / name).write_text(f"---\ntitle: locker\n---\n{text}")
    assert byterover._matching(tmp_path, "Which locker code?") == [notes["b.md"], notes["a.md"]]
