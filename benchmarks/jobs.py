"""What scheduled work costs a real `mynah serve`: many jobs, a thousand due at once, and digests.

    python -m benchmarks.jobs

Start-up runs from launch to the reply to a waiting message, and is the median of three. During the burst
others chat with a model that answers at once; a reply's time runs from the inbox to the platform.
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.search import sentences
from bot.config import Config
from bot.features.jobs.service import MESSAGE
from bot.storage import open_store
from memory import transcripts
from memory.scopes import OPERATOR
from memory.transcripts import Entry
from scheduler import jobs as manage
from tests.harness import House
from tests.servers.model import ModelServer
from tests.servers.telegram import TelegramServer
from tests.support import until

STORED, BURST = 10_000, 1000
IDLE_SECONDS = 12
PEOPLE = [f"person{number}" for number in range(100)]  # in rotation, so that no chat meets its rate limit


def add_jobs(house: House, schedules: list[str], addresses: list[str]) -> None:
    with open_store(Config(house.home)) as store, store.writing() as db:
        for number, schedule in enumerate(schedules):
            job = MESSAGE.job(scope=OPERATOR, author=OPERATOR, text=f"Number {number}", schedule=schedule)
            job.zone, job.address = "Europe/Berlin", addresses[number % len(addresses)]
            manage.add(db, job, time.time())


async def say(house: House, name: str = "ben") -> None:
    """Lighter than `House.ask`, which would compete with Mynah for the cores."""
    before = len(await house.texts(name))
    await house.platform.say(name, "Hello")

    async def answered() -> bool:
        return len(await house.texts(name)) > before

    await until(answered)


async def start_and_idle(house: House) -> tuple[float, float, float]:
    """Seconds to the first reply, per cent of a core when idle, and megabytes. It leaves Mynah running."""
    seconds = []
    for _ in range(3):
        if house.process:
            house.process.terminate()
            await house.process.wait()
        began = time.monotonic()
        await house.start()
        await say(house)
        seconds.append(time.monotonic() - began)
    await asyncio.sleep(4)  # the services start
    process = psutil.Process(house.process.pid)
    cpu = sum(process.cpu_times()[:2])
    await asyncio.sleep(IDLE_SECONDS)
    idle = (sum(process.cpu_times()[:2]) - cpu) / IDLE_SECONDS
    return statistics.median(seconds), 100 * idle, process.memory_info().rss / 1e6


async def chat(house: House, people: list[str]) -> list[float]:
    began = time.time()
    for name in people:
        await say(house, name)
        await asyncio.sleep(0.1)
    replies = "select o.finished - i.received from inbox i join outbox o on o.turn = i.id"
    rows = house.query(f"{replies} where i.kind = 'message' and i.received > :t and o.finished", t=began)
    return [1000 * taken for (taken,) in rows]


def add_chatter(house: House, name: str, count: int) -> None:
    [(scope, session)] = house.query(
        "select scope, id from sessions where scope = (select scope from accounts where lower(name) = :name)",
        name=name,
    )
    entries = [Entry(role="user", text=text, sender=name, author=scope) for text in sentences(count, 14)]
    with open_store(Config(house.home)) as store, store.writing() as db:
        transcripts.append(db, scope, session, entries)


async def digests(house: House) -> None:
    print(f"\n{'/digest of':<12}{'ms':>8}{'model calls':>13}")
    for count in (10, 500, 5000):
        add_chatter(house, "ben", count)
        calls = len(house.model.requests)
        await house.ask("ben", "/digest")
        last = "from inbox where kind = 'command' order by id desc limit 1"
        [(seconds,)] = house.query(f"select finished - received {last}")
        print(f"{count:<12,}{1000 * seconds:>8.0f}{len(house.model.requests) - calls:>13}")


async def main(folder: Path) -> None:
    async with ModelServer() as model, TelegramServer(paced=False) as telegram:
        house = await House(folder / "home", model, telegram).admit()
        house.config["channels"]["telegram"]["allow"] += [await telegram.user(name) for name in PEOPLE]
        addresses = [f"telegram:{await telegram.direct_chat(name)}" for name in PEOPLE[50:]]
        try:
            print(f"{'Stored jobs':<12}{'start-up, s':>12}{'idle CPU, %':>13}{'memory, MB':>12}")
            for count in (0, STORED):
                month = (time.gmtime().tm_mon + 5) % 12 + 1  # none of them falls due meanwhile
                add_jobs(
                    house, [f"{n % 60} {n % 24} {n % 28 + 1} {month} *" for n in range(count)], addresses
                )
                seconds, idle, megabytes = await start_and_idle(house)
                print(f"{count:<12,}{seconds:>12.2f}{idle:>13.2f}{megabytes:>12.1f}")

            calm = await chat(house, PEOPLE[:25])
            due = int(time.time()) + 5
            add_jobs(house, [time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(due))] * BURST, addresses)
            await asyncio.sleep(due - time.time())
            busy = await chat(house, PEOPLE[25:50])
            counts = "select count(finished), max(received), max(finished) from inbox where kind = 'reminder'"
            await until(lambda: house.query(counts)[0][0] == BURST)
            ((_, queued, run),) = house.query(counts)
            print(f"\n{BURST:,} due at once: queued in {queued - due:.2f} s, run in {run - due:.2f} s")
            for name, replies in (("before", calm), ("meanwhile", busy)):
                print(
                    f"Replies {name}: median {statistics.median(replies):.0f} ms, worst {max(replies):.0f} ms"
                )
            await digests(house)
        finally:
            await house.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
