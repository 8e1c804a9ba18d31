"""What a cluster adds to a turn, how soon it takes over, and how it grows. All nodes are real processes.

    python -m benchmarks.cluster [--limit]

A turn's time runs from the message to its final text on a local Telegram server, with a model that answers
at once. For growth, each node runs `SLOTS` turns at once and the model takes `THINKING` seconds.
The last lines, which `--limit` prints alone, project one database's limit from a node under full load.
A lock that all turns need is held by one node at a time, and not while a write runs alone. So the limit is
one second over the longest of those times plus the time alone. The rows that all turns change are the day's
total and the ledger's position; a lock of the list covers each, until its commit. A decision about the
budget takes longer the more calls are under way, so `UNDER_WAY` are held open meanwhile.
The locks of a channel and of the vectors are left out: only the one node that holds each ever takes it.
"""

import asyncio
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import asynccontextmanager, closing
from itertools import cycle, islice
from pathlib import Path

import psutil
import psycopg

from memory.models import usage
from memory.models.reservations import LEASE_SECONDS
from memory.postgres.locking import KINDS
from tests.cluster.nodes import Processes
from tests.harness import House
from tests.servers.model import DEFAULT_ANSWER, ModelServer, Reply, last_text
from tests.servers.postgres import Postgres
from tests.servers.telegram import TelegramServer
from tests.support import until

PEOPLE = [f"person{number}" for number in range(120)]  # in rotation, so that no chat meets its rate limit
SLOTS, THINKING = 8, 2.0
UNDER_WAY = 3000  # as at 1,000 turns a second, with calls of 3 seconds
FOR_ALL_TURNS = ("reserving", "spending", "receipts", "notifying")
OPEN_CALLS = """
    INSERT INTO reservations (key, account, day, cost, tokens, expires)
    SELECT n::text, 'install', :day, 0, 0, :expires FROM generate_series(1, :count) AS n RETURNING key
"""
# PostgreSQL has one lock for all commits that notify.
HELD = f"""
    SELECT DISTINCT CASE
        WHEN locktype = 'object' THEN 'notifying'
        WHEN objsubid = 2 THEN (ARRAY{list(KINDS)})[classid::int + 1]
        WHEN mode = 'ExclusiveLock' THEN 'alone' END
    FROM pg_locks WHERE granted AND (locktype = 'advisory' OR locktype = 'object' AND objid = 0)
"""


@asynccontextmanager
async def home(postgres: Postgres | None, slots: int = 256):
    async with ModelServer() as model, TelegramServer(paced=False) as telegram:
        database = postgres.url(postgres.create()) if postgres else ""
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(await House(Path(folder, "home"), model, telegram, database=database).admit()) as house,
        ):
            house.config["channels"]["telegram"]["allow"] += [await telegram.user(name) for name in PEOPLE]
            house.config["chat"] |= {"max_turns": slots, "busy": "queue"}
            house.config["dashboard"] = {"port": 0}
            async with Processes(house) as nodes:
                yield house, nodes


async def reply_time(house: House, name: str) -> float:
    before, began = len(await house.texts(name)), time.perf_counter()
    await house.platform.say(name, "hello")
    while len(await house.texts(name)) == before:
        await asyncio.sleep(0.001)
    return time.perf_counter() - began


async def median_turn(house: House) -> float:
    times = []
    for name in PEOPLE[:40] * 2:
        times.append(await reply_time(house, name))
        await asyncio.sleep(0.02)
    return 1000 * statistics.median(times[40:])


async def latency_and_takeover(postgres: Postgres) -> None:
    async with home(None) as (house, _):
        await house.start()
        try:
            alone = await median_turn(house)
        finally:
            await house.kill()
    print(f"turn, one machine on SQLite            {alone:6.1f} ms")

    async with home(postgres) as (house, nodes):
        await asyncio.gather(*(nodes.start("serve") for _ in range(3)))
        took = await median_turn(house)
        print(f"turn, three nodes                      {took:6.1f} ms ({took - alone:+.1f})")

    async with home(postgres, slots=1) as (house, nodes):
        holder = await nodes.start("serve")
        house.model.script(Reply("This keeps the holder's only slot.", stall=asyncio.Event()))
        await house.platform.say("ben", "hello")
        await until(lambda: house.model.streaming)
        await nodes.start("serve")
        took = await median_turn(house)
        print(f"turn, run away from the channel's node {took:6.1f} ms ({took - alone:+.1f})")
        began = time.perf_counter()
        await nodes.end(holder, signal.SIGKILL)
        await until(lambda: house.texts("ben"))
        print(f"kill -9 of the holder, to its reply    {time.perf_counter() - began:6.1f} s")


def cpu_seconds(pids: list[int]) -> float:
    trees = [process for pid in pids for process in (psutil.Process(pid), *psutil.Process(pid).children())]
    return sum(sum(process.cpu_times()[:4]) for process in trees)


def seconds_held(url: str, done: threading.Event) -> Counter[str]:
    """By sampling. Each sample stands for the time since the one before."""
    held: Counter[str] = Counter()
    with psycopg.connect(url, autocommit=True) as db:
        last = time.perf_counter()
        while not done.wait(0.004):
            names = [name for (name,) in db.execute(HELD)]
            now = time.perf_counter()
            held.update(dict.fromkeys(names, now - last))
            last = now
    return held


async def throughput(postgres: Postgres, count: int, slots: int, thinking: float, turns: int) -> float:
    async def think(body):
        await asyncio.sleep(thinking if "think" in last_text(body) else 0)
        return DEFAULT_ANSWER

    async with home(postgres, slots) as (house, nodes):
        house.model.respond = think
        await asyncio.gather(*(nodes.start("worker" if number else "serve") for number in range(count)))
        await asyncio.gather(*(reply_time(house, name) for name in PEOPLE))
        if not thinking:
            house.query(
                OPEN_CALLS, day=usage.today(), count=UNDER_WAY, expires=time.time() + 9 * LEASE_SECONDS
            )
        done = threading.Event()
        sampling = asyncio.create_task(asyncio.to_thread(seconds_held, house.database, done))
        groups = [[process.pid for process in nodes.running], [postgres.process.pid]]
        before, began = [cpu_seconds(pids) for pids in groups], time.perf_counter()
        try:
            for name in islice(cycle(PEOPLE), turns):
                await house.platform.say(name, "think")
            await until(lambda: len(house.model.requests) >= len(PEOPLE) + turns and house.is_quiet(), 600)
            took = time.perf_counter() - began
            node, server = (
                1000 * (cpu_seconds(pids) - b) / turns for pids, b in zip(groups, before, strict=True)
            )
        finally:
            done.set()
        held = {name: 1000 * seconds / turns for name, seconds in (await sampling).items()}
    print(
        f"{count} node(s) of {slots:3} slots, model {thinking:.0f} s      {turns / took:6.1f} turns/s; "
        f"ms of CPU for each: {node:.1f} in nodes, {server:.1f} in PostgreSQL with the sampling"
    )
    if not thinking:
        project(held)
    return turns / took


def project(held: dict[str, float]) -> None:
    times = {name: held.get(name, 0) for name in ("alone", *FOR_ALL_TURNS)}
    print("ms under each lock, for a turn         " + ", ".join(f"{n} {t:.2f}" for n, t in times.items()))
    limit = 1000 / (times["alone"] + max(times[name] for name in FOR_ALL_TURNS))
    print(f"one database's limit, projected        {limit:6.0f} turns/s")


async def main() -> None:
    with Postgres(durable=True) as postgres:
        if "--limit" not in sys.argv:
            await latency_and_takeover(postgres)
            one, three = [await throughput(postgres, n, SLOTS, THINKING, 5 * SLOTS * n) for n in (1, 3)]
            print(f"three nodes against one                {three / one:6.2f} times")
        await throughput(postgres, 1, 256, 0, 720)


if __name__ == "__main__":
    asyncio.run(main())
