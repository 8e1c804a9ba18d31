"""Times the chat commands, and watches the event loop meanwhile.

    python -m benchmarks.commands [MESSAGES ...] [--keep FOLDER]

The homes are those of `benchmarks._homes`. The person with a fifth of the messages gives the commands.
A chat command's time runs from the inbox to the stored reply; a stall is how long the loop was held up.
Last, the person is erased while another sends commands; that "stall" is the longest wait for a reply.
"""

import asyncio
import time
from contextlib import closing

from benchmarks._homes import HEAVY, homes
from benchmarks.search import sentences
from memory import people
from memory.store import Store
from tests.harness import House
from tests.servers.model import ModelServer
from tests.servers.telegram import TelegramServer
from tests.support import until

STALL_WATCH = """
import asyncio, time

def install(app):
    async def watch():
        (app.home / "stalls").write_text("")
        while True:
            began = time.monotonic()
            await asyncio.sleep(0.005)
            if (late := time.monotonic() - began - 0.005) > 0.005:
                with open(app.home / "stalls", "a") as file:
                    print(late, file=file)

    app.services.append(watch)
"""
IN_CHAT = (
    "/new|{words}|{words}|/search {words}|/help|/status|/whoami|/sessions|/resume|/undo|/retry"
    "|/queue|/timezone UTC|/memory|/memory {words}|/remember {words}|/share {words}|/forget 1|/skills"
    "|/model|/think|/usage|/context|/compact|/budget|/remind in 2h stretch|/jobs|/digest|/heartbeat"
    "|/reflection|/grants|/link|/people|/pair|/role 5 guest|/block 5|/unblock 5|/room|/runs|/audit|/why"
    "|/reload|/stop|/export"
)


async def in_chat(house):
    stalls = house.home / "stalls"
    stalls.unlink(missing_ok=True)
    await house.start()
    try:
        await until(stalls.exists)
        await asyncio.sleep(3)
        for command in IN_CHAT.split("|"):
            stalls.write_text("")
            await house.ask("ann", command.format(words=sentences(1, 6)[0]))
            last = "from inbox where source = 'telegram' order by id desc limit 1"
            [(seconds,)] = house.query(f"select finished - received {last}")
            longest = max(map(float, stalls.read_text().split()), default=0)
            print(f"{command:40}{1000 * seconds:10.0f}{1000 * longest:10.0f}", flush=True)
    finally:
        await house.kill()


async def erasure(house):
    others = ("dan", "eve")
    house.config["channels"]["telegram"]["allow"] += [await house.platform.user(name) for name in others]
    await house.start()
    try:
        await house.ask("ben", "/whoami")
        began, waits = time.perf_counter(), []
        erasing = asyncio.create_task(house.cli("people", "erase", HEAVY, "--yes"))
        while not erasing.done():
            for name in ("ben", "cat", *others):
                asked = time.perf_counter()
                await house.ask(name, "/whoami")
                waits.append(time.perf_counter() - asked)
                await asyncio.wait([erasing], timeout=0.25)  # each keeps to the pace of a chat
        took, complaint = time.perf_counter() - began, erasing.result().stderr.strip()
        print(f"{'erasure, beside a chat':40}{1000 * took:10.0f}{1000 * max(waits):10.0f}", complaint)
    finally:
        await house.kill()


async def measure(home):
    async with ModelServer() as model, TelegramServer(paced=False) as telegram:
        with closing(await House(home, model, telegram).admit()) as house:
            with Store.open(home / "mynah.db") as store, store.writing() as db:
                people.change(db, HEAVY, user_id=await telegram.user("ann"))
            (home / "plugins").mkdir()
            (home / "plugins/stalls.py").write_text(STALL_WATCH)
            await in_chat(house)
            await erasure(house)


if __name__ == "__main__":
    for home in homes():
        print(f"{'ms':>50}{'stall ms':>10}")
        asyncio.run(measure(home))
