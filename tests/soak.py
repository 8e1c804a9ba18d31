"""Many turns over several platforms through a real `mynah serve`, under seeded faults.

Everyone writes once in each round. Only the first half of the rounds has `kill -9` among its faults, so that
the second half shows whether one process levels off. Slack's limits for a whole workspace are lifted, in its
server and in the catch-up, or a long run would spend hours waiting for them.
"""

import asyncio
import random
import re
import resource
from collections import Counter
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from memory.ledger import REPEAT_NOTE
from tests.harness import House
from tests.servers.channels import server_of
from tests.servers.model import ModelServer, Reply, last_text, messages_of, text_of
from tests.support import missing, until

TOKEN = re.compile(r"tk([a-z]+\d+)n(\d+)z")  # the person and the round
FAULTS = ("kill", "provider outage", "dropped connections", "rate limit", "full disk", "clock jump")
FAULTS += ("platform outage", "bursts of 5xx", "disk hog")
HOG = "mkdir -p many; seq 9000 | (cd many; xargs touch); fallocate -l 1G big; head -c 1G /dev/zero > zeros"
PLUGIN = '''
import asyncio
from adapters.slack import history
from agent.tools.base import tool

def install(app):
    @tool("write")
    async def record(context, token: str):
        """Has a side effect."""
        (app.home / "effects" / f"{token}-{context.turn.attempt}-{context.call}").touch()
        return "recorded"

    async def count_tasks():
        while True:
            folder = app.home / "tasks"
            next(folder.iterdir()).rename(folder / str(len(asyncio.all_tasks())))
            await asyncio.sleep(0.25)

    history.SECONDS_PER_CHAT = 0
    app.agent.toolbox.add(record)
    app.services.append(count_tasks)
'''


@dataclass
class Outcome:
    turns: int = 0
    faults: Counter = field(default_factory=Counter)
    lost: list = field(default_factory=list)
    undeliverable: int = 0
    lost_reminders: int = 0
    hogs_stopped: int = 0
    repeated: list = field(default_factory=list)
    marked_repeats: int = 0
    side_effects: int = 0
    repeated_side_effects: list = field(default_factory=list)
    crossed: list = field(default_factory=list)
    other_work: dict = field(default_factory=dict)  # finished turns of other kinds
    repeated_reminders: int = 0
    integrity: str = ""
    samples: list = field(default_factory=list)  # (turns, resident MB, descriptors, tasks) after each round


class Soak:
    def __init__(self, house, people, seed, outage_seconds):
        self.outage_seconds = outage_seconds
        self.house, self.people, self.chance = house, people, random.Random(seed)
        self.outcome, self.provider_down, self.clock_offset = Outcome(), False, 0
        self.other_messages = 0

    def respond(self, body):
        self.house.model.requests.clear()
        self.house.model.headers.clear()
        messages = messages_of(body)
        if len({name for name, _ in TOKEN.findall(str(messages))}) > 1:
            self.outcome.crossed.append(body)
        if self.provider_down:
            return Reply(status=503)
        if not body.get("tools"):
            return "Goal: None. {}"  # a summary or a review
        if command := re.search("Run: (.*)", last_text(body)):
            return Reply(calls=[("terminal", {"command": command[1]})])
        if not TOKEN.search(str(messages)):
            self.outcome.hogs_stopped += "share of the disk" in last_text(body)
            return "Done."
        token = list(TOKEN.finditer(text_of(next(m for m in reversed(messages) if m["role"] == "user"))))[-1]
        calls = {
            0: [("record", {"token": token[0]})],
            1: [("session_search", {"query": "garden"})],
            2: [
                (
                    "memory",
                    {"action": "add", "target": "user", "content": f"Planted {token[0]} in the garden"},
                )
            ],
            3: [("write_file", {"path": f"{n}.txt", "content": token[0]}) for n in range(5)],
        }.get(random.Random(token[0]).randrange(20))
        if calls and messages[-1]["role"] == "user":
            return Reply(calls=calls)
        return f"The answer to {token[0]} is that the garden needs water, sun and a little patience."

    async def round(self, number, fault):
        async def write(platform, names):
            for name in names:
                await platform.say(name, f"How does my garden grow? tk{name}n{number}z")
                await asyncio.sleep(0)

        writing = []
        for platform, names in self.people.items():
            if platform.keeps_messages and platform.redelivers:
                writing.append(write(platform, names))
            else:  # it promises nothing for a message that is not yet stored, so the fault comes afterwards
                await platform.until_reachable()
                await write(platform, names)
                await self.accepted(platform, len(names) * (number + 1))
        await asyncio.gather(*writing, self.inflict(fault))
        self.outcome.turns += sum(map(len, self.people.values()))
        ended = "select count(*) from inbox where kind = 'message' and finished is not null"

        async def over():
            await asyncio.sleep(0.2)
            assert self.house.process.returncode is None, "the process died"
            if self.house.query("select 1 from inbox where finished is null limit 1"):
                return False
            return (
                self.house.is_quiet()
                and self.house.query(ended)[0][0] >= self.outcome.turns + self.other_messages
            )

        await until(over, 300)
        process, tasks = psutil.Process(self.house.process.pid), next((self.house.home / "tasks").iterdir())
        sample = (self.outcome.turns, process.memory_info().rss // 2**20, process.num_fds(), int(tasks.name))
        self.outcome.samples.append(sample)

    async def accepted(self, platform, count):
        stored = "select 1 from inbox where kind = 'message' and source = :source"
        await until(lambda: len(self.house.query(stored, source=platform.name)) >= count)

    async def inflict(self, fault):
        if not fault:
            return
        self.outcome.faults[fault] += 1
        house = self.house
        await asyncio.sleep(self.chance.uniform(0, 0.001 * sum(map(len, self.people.values())) + 0.2))
        if fault == "kill":
            await house.restart()
        elif fault == "provider outage":
            self.provider_down = True
            await asyncio.sleep(self.outage_seconds)
            self.provider_down = False
        elif fault == "platform outage":
            await self.fail_platforms(self.chance.choice([404, 502]), self.outage_seconds, receiving=True)
        elif fault == "bursts of 5xx":
            for status in (500, 502, 504):
                await self.fail_platforms(status, self.chance.uniform(0.1, self.outage_seconds / 6))
                await asyncio.sleep(0.2)
        elif fault == "disk hog":
            for command in (HOG, "rm -rf big many zeros"):
                await next(iter(self.people)).say("hog", f"Run: {command}")
                self.other_messages += 1
        elif fault == "dropped connections":
            await asyncio.gather(*(platform.drop_connection() for platform in self.people))
        elif fault == "rate limit":
            await asyncio.gather(*(one.rate_limit(1) for one in self.people if one.has_rate_limit))
        elif fault == "full disk":  # no file can be written past its first byte
            before = resource.prlimit(house.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
            await asyncio.sleep(1.5)
            resource.prlimit(house.process.pid, resource.RLIMIT_FSIZE, before)
        elif fault == "clock jump":  # forwards, then back
            self.clock_offset = 0 if self.clock_offset else self.chance.randrange(120, 7200)
            (house.home / "clock").write_text(f"+{self.clock_offset}")

    async def fail_platforms(self, status, seconds, **options):
        for platform in self.people:
            platform.fail(status, **options)
        await asyncio.sleep(seconds)
        for platform in self.people:
            platform.fail(0)

    async def judge(self, rounds):
        house, outcome = self.house, self.outcome
        outcome.undeliverable = len(house.query("select 1 from outbox where state = 'undeliverable'"))
        outcome.lost_reminders = len(house.query("select 1 from job_runs where outcome != 'ok'"))
        for platform, names in self.people.items():
            for name in names:
                texts = [text for text in await house.texts(name, on=platform) if "patience." in text]
                outcome.marked_repeats += sum(REPEAT_NOTE in text for text in texts)
                outcome.crossed += [text for text in texts if TOKEN.search(text)[1] != name]
                answered = [int(TOKEN.search(text)[2]) for text in texts]
                unmarked = Counter(TOKEN.search(text)[0] for text in texts if REPEAT_NOTE not in text)
                outcome.repeated += [token for token, count in unmarked.items() if count > 1]
                outcome.lost += [(name, number) for number in range(rounds) if number not in answered]
        effects = Counter(path.name.partition("-")[0] for path in (house.home / "effects").iterdir())
        outcome.side_effects = len(effects)
        outcome.repeated_side_effects = [token for token, count in effects.items() if count > 1]
        outcome.other_work = dict(
            house.query("select kind, count(*) from inbox where kind != 'message' group by 1")
        )
        twice = "select 1 from job_runs group by job, due having count(*) > 1"
        outcome.repeated_reminders = len(house.query(twice))
        outcome.integrity = house.query("pragma integrity_check")[0][0]


async def soak(
    folder: Path,
    chats: dict,
    rounds: int,
    seed=1,
    fault_every=3,
    outage_seconds=2,
    report=lambda sample: None,
):
    """`chats` gives the number of people on each platform."""
    faketime = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    async with AsyncExitStack() as stack:
        model = await stack.enter_async_context(ModelServer(context=6000))
        people = {
            await stack.enter_async_context(server_of(name)()): [f"{name}{n}" for n in range(count)]
            for name, count in chats.items()
        }
        for platform in people:
            if platform.name == "slack":
                platform.api.enforces_rates = False
        house = stack.enter_context(closing(House(folder / "home", model, *people)))
        for platform, names in people.items():
            allowed = [await platform.user(name) for name in (*names, "hog")]
            house.config["channels"][platform.name] = platform.settings() | {"allow": allowed}
        house.config["budget"] = dict.fromkeys(("install_tokens", "person_tokens"), float("inf"))
        house.config["chat"]["busy"] = "queue"
        house.config["disk"] = {"quota_mb": 100, "quota_files": 10_000}
        for name in ("plugins", "effects", "tasks/0"):
            (house.home / name).mkdir(parents=True)
        (house.home / "plugins/soak.py").write_text(PLUGIN)
        (house.home / "clock").write_text("+0")
        house.env |= {
            "LD_PRELOAD": str(faketime or missing("needs libfaketime: apt install libfaketime")),
            "FAKETIME_TIMESTAMP_FILE": str(house.home / "clock"),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # with it, threads spin while they wait for the GIL
        }
        run = Soak(house, people, seed, outage_seconds)
        model.respond = run.respond
        await house.start()
        stack.push_async_callback(house.kill)
        await until(lambda: house.log.count("is receiving") >= len(people))
        for platform, names in people.items():
            await house.ask(names[0], "/remind every 5m water the beans", on=platform)
        faults = []
        for number in range(rounds):
            faults = faults or run.chance.sample(FAULTS, len(FAULTS))
            fault = faults.pop() if number and not number % fault_every else None
            await run.round(number, None if fault == "kill" and number > max(rounds // 2, 6) else fault)
            report(run.outcome.samples[-1])
        await run.judge(rounds)
        return run.outcome
