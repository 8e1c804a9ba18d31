"""One process of a cluster: it runs turns and, if it serves, stands by to hold channels and services."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from bot.app import STOP_GRACE, App
from bot.cluster import volume
from bot.cluster.broadcast import broadcast_events
from bot.cluster.relay import Relay
from bot.cluster.runners import SharedRunner
from bot.cluster.working import Worker
from bot.errors import ConfigError
from bot.recovery import matching
from bot.services import Runs, running, supervise
from bot.storage import DatabaseConfig
from bot.tasks import Tasks
from memory.errors import cause_of
from memory.inbox import Unavailable
from memory.migrations import FormatError
from memory.postgres import queue
from memory.postgres.membership import LOST, Expelled, Lease, Membership
from memory.postgres.store import PostgresStore

log = logging.getLogger(__name__)
# The lease to run the scheduler, the dashboard and the other services. No channel is named so.
SERVICES = "(services)"
BEATS = 10  # heartbeats within `takeover_seconds`
REJOIN_PAUSE = 0.5


class Node:
    def __init__(self, app: App, *, serving: bool) -> None:
        assert isinstance(app.store, PostgresStore)
        self.app = app
        self.store = app.store
        self.relay = Relay(app, self.store, self)
        self.runners = {name: SharedRunner(app, self, self.relay, name) for name in app.config.channels}
        self.services = running(app.services, Runs.ON_THE_SERVER, Runs.ALSO_IN_CHAT)
        self._serving = serving
        self._takeover_seconds = app.settings("database", DatabaseConfig).takeover_seconds
        self._member: Membership | None = None
        self._alive_until = 0.0
        self._held: set[str] = set()
        self._leaving = False

    @property
    def alive(self) -> bool:
        """Whether its heartbeat is recent. This turns false a little before the others may take over."""
        return time.monotonic() < self._alive_until

    @property
    def worker(self) -> int:
        return self._member.worker if self._member else 0

    def holds(self, name: str) -> bool:
        return name in self._held and self.alive

    def lease(self, name: str) -> Lease | None:
        return self._member.leases.get(name) if self._member and self.alive else None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[asyncio.Task[None]]:
        """The task ends only with an error that needs the operator."""
        app = self.app
        app.channels.update(self.runners)
        self.store.instant_kinds = {name for name in app.handlers if app.handlers.kind(name).instant}
        self.relay.start()
        broadcast_events(app)
        worker = Worker(app, serves_web=lambda: self.holds(SERVICES))
        # Each node embeds its own queries, so each needs the model.
        preparing = [app.searcher.stand_by] if app.searcher.embedder else []
        await app.start(
            lambda source, lane: False,
            self._delivers,
            [*running(app.services, Runs.ON_EVERY_NODE), *preparing],
        )
        task = asyncio.create_task(self._keep_joining(worker))
        try:
            yield task
        finally:
            # The heartbeat goes on meanwhile, or the others would start these turns a second time.
            await app.sessions.stop(STOP_GRACE)
            self._leaving = True
            await app.delivery.stop(STOP_GRACE)
            task.cancel()
            await asyncio.wait([task])

    def _delivers(self, address: str) -> bool:
        channel = address.partition(":")[0]
        return not self._leaving and self.holds(channel if channel in self.runners else SERVICES)

    async def _keep_joining(self, worker: Worker) -> None:
        last_reason = ""
        while True:
            try:
                await self.store.write(queue.adopt)  # this also waits for a database that is down
                last_reason = ""
                await self._check_home()
                async with Membership.join(self.store.conninfo) as member:
                    with volume.marked(self.app.home, member.worker):
                        await self._take_part(member, worker)
            except* (FormatError, ConfigError) as errors:
                raise errors.exceptions[0] from None
            except* (Expelled, Unavailable, *LOST) as errors:
                if last_reason != (last_reason := _reason(errors)):
                    log.warning("this node gave up its work and will rejoin: %s", last_reason)
            except* Exception:
                log.exception("this node failed and will rejoin")
            if self._leaving:  # an error has taken the place of the cancellation
                return
            await asyncio.sleep(REJOIN_PAUSE)

    async def _take_part(self, member: Membership, worker: Worker) -> None:
        self._member = member
        try:
            await self._beat(member)
            log.info("joined the cluster as worker %d", member.worker)
            async with asyncio.TaskGroup() as group:
                group.create_task(self._keep_beating(member))
                group.create_task(self._expire_when_silent())
                group.create_task(self._keep_taking_over(member, worker))
                group.create_task(worker.run(member))
                if self._serving:
                    group.create_task(self._hold(member, SERVICES, self._run_services))
                    for name, runner in self.runners.items():
                        group.create_task(self._hold(member, name, runner.hold))
        finally:
            self._member = None
            self._alive_until = 0

    async def _beat(self, member: Membership) -> None:
        sent = time.monotonic()
        await member.beat()
        await member.survey()
        self._alive_until = sent + self._takeover_seconds * (1 - 1 / BEATS)

    async def _keep_beating(self, member: Membership) -> None:
        while True:
            await asyncio.sleep(self._takeover_seconds / BEATS)
            await self._beat(member)
            await member.report(
                {name: runner.fault for name, runner in self.runners.items() if self.holds(name)}
            )

    async def _expire_when_silent(self) -> None:
        while self.alive:
            await asyncio.sleep(self._alive_until - time.monotonic())
        await self.app.delivery.halt()  # first, since a process that was frozen may be about to send
        raise Expelled("its heartbeat did not reach the database in time")

    async def _keep_taking_over(self, member: Membership, worker: Worker) -> None:
        shows_serving = not self._serving
        while True:
            await member.take_over(self._takeover_seconds)
            worker.look_again()
            shows_serving = shows_serving or self.app.locks.take("serve")  # for commands such as `status`
            await asyncio.sleep(self._takeover_seconds / BEATS)

    async def _check_home(self) -> None:
        """Before each joining, since the database may have failed over to a replica that lags."""
        home = self.app.home
        await asyncio.to_thread(matching.match, self.app.config, self.store)
        if await volume.elsewhere(self.store, home, 2.5 * self._takeover_seconds / BEATS):
            raise ConfigError(f"the running nodes have another home than {home}. {volume.ADVICE}")
        await self.store.write(matching.begin_generation)

    async def _hold(self, member: Membership, name: str, work: Callable[[], Awaitable[None]]) -> None:
        while name in member.leases or not await self.store.write(queue.take_lease, member.worker, name):
            await asyncio.sleep(self._takeover_seconds / BEATS / 2)
        log.info("this node now holds %s", name)
        self._held.add(name)
        try:
            await work()
        finally:
            self._held.discard(name)
            await self.app.delivery.halt()

    async def _run_services(self) -> None:
        tasks = Tasks()
        try:
            for service in self.services:
                tasks.spawn(supervise(service))
            await self.app.delivery.rescan()
            await asyncio.Future()
        finally:
            await tasks.cancel()


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return cause_of(error.__cause__ or error)
