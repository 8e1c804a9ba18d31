import asyncio
import random
import re
import signal
from collections import Counter

import pytest

from memory.ledger import REPEAT_NOTE
from tests.bot.test_durability import RECORDER
from tests.cluster.nodes import Processes
from tests.servers.model import Reply, messages_of, text_of
from tests.support import until

CHATS = [f"u{number}" for number in range(200)]


def respond(body):
    messages = messages_of(body)
    kind, word = next(text_of(m) for m in reversed(messages) if m["role"] == "user").split()[-2:]
    calls = {
        "record": ("record", {"word": word}),
        "delegate": ("delegate_task", {"tasks": [f"record {word}"]}),
        "schedule": ("cronjob", {"action": "add", "when": "in 2s", "prompt": f"record {word}j"}),
    }
    if messages[-1]["role"] == "user" and kind in calls:
        return Reply(calls=[calls[kind]], pace=0.01)
    return Reply(f"Answer {word}.", pace=0.01)


@pytest.mark.timeout(600)
@pytest.mark.slow
async def test_no_fault_loses_or_reorders_a_message_or_repeats_a_side_effect(house, postgres):
    chance, asked, effects = random.Random(10), {name: [] for name in CHATS}, set()
    (house.home / "plugins").mkdir()
    (house.home / "plugins/recorder.py").write_text(RECORDER)
    house.config["chat"]["busy"] = "queue"
    house.config["jobs"] = {"timezone": "UTC"}
    house.config["channels"]["telegram"]["allow"] = [await house.platform.user(name) for name in CHATS]
    house.model.respond = respond
    batches = iter([CHATS[first::5] for first in range(5)])

    async def write_and_wait_for_work():
        names = next(batches)
        for name in [*names, *chance.sample(names, 20), *chance.sample(CHATS, 20)]:
            kind = chance.choices(["say", "record", "delegate", "schedule"], [8, 6, 2, 1])[0]
            asked[name].append(word := f"{name}m{len(asked[name])}")
            effects.update([word] if kind in ("record", "delegate") else ())
            await house.platform.say(name, f"{kind} {word}")
        calls = len(house.model.requests) + chance.randrange(20, 70)
        await until(lambda: len(house.model.requests) >= calls, 120)

    async with Processes(house) as nodes:
        await asyncio.gather(*(nodes.start("serve") for _ in range(3)))

        await write_and_wait_for_work()
        holder = await nodes.holder()
        await nodes.end(next(p for p in nodes.running if p is not holder), signal.SIGKILL)
        await nodes.start("serve")

        await write_and_wait_for_work()
        await nodes.end(await nodes.holder(), signal.SIGKILL)
        await nodes.start("serve")

        await write_and_wait_for_work()
        frozen = await nodes.holder()
        frozen.send_signal(signal.SIGSTOP)

        async def replaced():
            return await nodes.holder() is not frozen

        await until(replaced)
        frozen.send_signal(signal.SIGCONT)

        await write_and_wait_for_work()
        for process in nodes.running[:]:
            assert await nodes.end(process, signal.SIGTERM) == 0
            await nodes.start("serve")

        await write_and_wait_for_work()
        await asyncio.to_thread(postgres.stop, signal.SIGQUIT)
        await asyncio.to_thread(postgres.start)
        house.close()

        def all_is_done():
            waiting = (
                "inbox where finished is null",
                "outbox where finished is null",
                "jobs where next_run > 0",
            )
            return not house.platform.pending and not house.query(
                " union all ".join(f"select 1 from {rows}" for rows in waiting)
            )

        await until(all_is_done, 240)
        assert [process.returncode for process in nodes.running] == [None] * 3

        assert house.model.rejected == []
        assert house.query("select distinct state from inbox") == [("done",)]
        assert house.query("select 1 from inbox where attempt > 1")
        scheduled = [f"{text.split()[-1]}" for (text,) in house.query("select text from jobs")]
        assert len(scheduled) == len(set(scheduled)) > 0
        recorded = Counter((house.home / "recorded").read_text().split())
        assert set(recorded.values()) == {1}
        assert len(effects & set(recorded)) > 0.8 * len(effects)  # a call that was cut short is not run again
        for name in CHATS:
            shown = [(re.search(r"Answer (\w+)\.", text), text) for text in await house.texts(name)]
            answers = [(found[1], text) for found, text in shown if found]
            words = list(dict.fromkeys(word for word, _ in answers))
            assert [word for word in words if not word.endswith("j")] == asked[name]
            assert {w for w in words if w.endswith("j")} == {w for w in scheduled if w.startswith(f"{name}m")}
            unmarked = [word for word, text in answers if not text.endswith(REPEAT_NOTE)]
            assert len(unmarked) == len(set(unmarked))
