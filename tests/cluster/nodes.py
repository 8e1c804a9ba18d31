"""Nodes on one home: as real processes, or within the test's own."""

import asyncio
import re
import signal
from contextlib import asynccontextmanager, suppress
from itertools import count

from bot.app import App
from bot.cluster.node import Node
from bot.config import Config
from tests.support import until


class Processes:
    def __init__(self, house):
        self.house, self.running, self._logs, self._numbers = house, [], {}, count(1)

    async def __aenter__(self):
        self.house.write_config()
        return self

    async def __aexit__(self, *error):
        for process in self.running[:]:
            await self.end(process, signal.SIGKILL)
        for path in self._logs.values() if error[0] else ():
            print(
                path.name, *(line for line in path.read_text().splitlines() if " done" not in line), sep="\n"
            )

    async def start(self, *arguments):
        """Returns once it has joined."""
        path = self.house.home.parent / f"node-{next(self._numbers)}.log"
        with path.open("ab") as log:
            process = await self.house.spawn(
                *arguments, stdin=asyncio.subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.running.append(process)
        self._logs[process] = path
        await until(lambda: self.workers(process))
        return process

    async def end(self, process, how):
        with suppress(ProcessLookupError):
            process.send_signal(how)
        self.running.remove(process)
        return await process.wait()

    def log(self, process):
        return self._logs[process].read_text()

    def workers(self, process):
        """The ids that it has had."""
        return [int(number) for number in re.findall(r"as worker (\d+)", self.log(process))]

    async def holder(self, channel="telegram"):
        def find():
            held = self.house.query("select worker from leases where name = :name", name=channel)
            return held and next((p for p in self.running if held[0].worker in self.workers(p)), None)

        return await until(find)


@asynccontextmanager
async def node(house, *, serving=False, prepare=None):
    house.write_config()
    async with App.open(Config(house.home)) as app:
        if prepare:
            prepare(app)
        async with (joined := Node(app, serving=serving)).running():
            await until(lambda: all(map(joined.lease, joined.runners)) if serving else joined.alive)
            yield joined


@asynccontextmanager
async def apart(house, prepare=None):
    """One node holds the channel, and another runs all the turns."""
    async with node(house, serving=True, prepare=prepare) as holder:
        await holder.app.sessions.stop(0)
        async with node(house, prepare=prepare) as worker:
            yield holder, worker
