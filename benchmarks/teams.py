"""CPU time of teams and the hub. It includes the scripted model and platform, which run in this process."""

import asyncio
import random
import tempfile
import time
from pathlib import Path

from bot.features.hub import server
from bot.features.hub.config import HubConfig
from bot.features.hub.service import Hub
from bot.features.teams.knowledge import look_up
from bot.gateway.pacing import Bucket
from memory.knowledge import hub
from memory.scopes import SHARED
from tests.bot.external_memory.test_external_memory import stand_in, synced
from tests.bot.hub.test_hub import SECRET, listening
from tests.bot.teams.helpers import board, hand_off, who, write
from tests.harness import House
from tests.servers.model import ModelServer, messages_of
from tests.servers.site import free_port
from tests.servers.telegram import TelegramServer
from tests.support import until

CHANCE = random.Random(1)
WORDS = ["".join(CHANCE.choices("abcdefghiklmnoprstuvw", k=7)) for _ in range(20_000)]


def prose(words):
    return " ".join(CHANCE.choices(WORDS, k=words))


async def measure(title, work, times):
    start = time.process_time()
    for _ in range(times):
        await work()
    print(f"{title:52}{1000 * (time.process_time() - start) / times:8.1f} ms")


def respond(body):
    last = messages_of(body)[-1]
    if who(body) == "mynah" and last["role"] == "user" and last["content"].endswith("split"):
        return hand_off(("checked, checked", "Find out"))
    if who(body) == "mynah" and last["role"] == "user" and last["content"].endswith("later"):
        return board("add", text="Find out", to="a1")
    return "PASS"


async def do_a_task(house):
    await house.ask("ann", "later")
    await until(
        lambda: not house.query("select 1 from board_tasks where state != 'done'") and house.is_quiet()
    )


async def main(folder):
    async with ModelServer() as model, TelegramServer(paced=False) as telegram:
        house = await House(folder / "home", model, telegram).admit()
        house.config["hub"], model.respond = {"secret": SECRET, "port": free_port()}, respond
        for number in range(20):
            write(house, f"agents/a{number}")
        write(house, "recipes/checked", worker="a1", review="a2")
        for number in range(200):
            write(house, f"knowledge/{number}", "\n\n".join(prose(80) for _ in range(40)))
        async with house.app() as app:
            await house.ask("ben", "hello")
            await measure("Reading 21 team files, by /reload", app.reload, 5)
            await measure("A turn of a named agent", lambda: house.ask("ben", "@a1 hello"), 10)
            await measure(
                "A turn with two reviewed workers (6 model calls)", lambda: house.ask("cat", "split"), 10
            )
            await measure("A reviewed recipe, by /recipe", lambda: house.ask("ben", "/recipe checked Go"), 10)
            await measure("A task on the board, from request to result", lambda: do_a_task(house), 10)
            for title, times in [("first", 1), ("later", 10)]:
                search = lambda: asyncio.to_thread(look_up, house.home / "knowledge", prose(3))  # noqa: E731
                await measure(f"Searching 5 MB of knowledge, {title}", search, times)
            for number in range(hub.MAX_ITEMS):
                item = hub.Item(kind="note", name=f"n{number}", summary=prose(20), text="text")
                written = app.store.write(hub.publish, item, hub.OWN, SHARED)
            await written
            await measure("Searching a hub of 5,000 items", lambda: Hub(app).search(prose(3)), 5)
            client = Hub(app)
            operator = await app.store.read(app.access.operator)
            token = await app.store.write(client.add_token, operator, "cottage", False, None)
            app.tasks.spawn(server.serve(app.store, client.config))
            await until(lambda: listening(client.config.port))
            client.config = HubConfig(url=f"http://127.0.0.1:{client.config.port}", token=token)
            await measure("The same from another install, both sides", lambda: client.search(prose(3)), 5)
        async with stand_in(house), house.app():
            await house.ask("ben", prose(20))
            await synced(house)
            await measure(
                "A turn with an external memory, and its sync", lambda: house.ask("ben", prose(20)), 10
            )
        house.close()


if __name__ == "__main__":
    Bucket.delay = lambda *_: 0  # one chat gets many more messages than Telegram would allow
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
