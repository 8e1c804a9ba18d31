"""A channel in a cluster. One node holds its connection and does its sending; the others ask that one."""

import asyncio
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from adapters.channel import Channel
from bot.app import App
from bot.cluster.relay import Leases, Relay, RemoteChannel
from bot.gateway.channels import ChannelRunner
from memory import locks
from memory.inbox import Superseded
from memory.postgres import queue

P = ParamSpec("P")
T = TypeVar("T")


class SharedRunner(ChannelRunner):
    def __init__(self, app: App, node: Leases, relay: Relay, name: str) -> None:
        super().__init__(
            app.config.connect(name),
            app.store,
            app.intake,
            app.commands.menu,
            app.redact,
            app.delivery.note_bounce,
        )
        self._app = app
        self._node = node
        self._remote = RemoteChannel(self._channel, relay)

    @property
    def channel(self) -> Channel:
        return self._channel if self._node.holds(self.name) else self._remote

    @property
    def fault(self) -> str:
        if self._node.holds(self.name):
            return super().fault
        return lease.fault if (lease := self._node.lease(self.name)) else "no node holds it"

    def write(
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        worker = self._node.worker

        def fenced(db: Connection) -> T:
            if not queue.has_lease(db, worker, self.name):
                raise Superseded(f"another node has taken {self.name} over")
            return function(db, *args, **kwargs)

        return super().write(locks.under(fenced, *locks.of(function)))

    async def hold(self) -> None:
        """With a new adapter each time, as what the last one remembered may be out of date."""
        self._channel = self._app.config.connect(self.name)
        self.last_received = 0
        self.trouble = ""
        try:
            await self._app.delivery.rescan()
            await self.supervise()
        finally:
            await self._channel.close()
