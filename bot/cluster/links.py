"""A channel in a cluster. One node holds its connection and does its sending; the others ask that one."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from adapters.channel import Channel
from bot.cluster.relay import RemoteChannel
from bot.gateway.channels import Link
from memory.inbox import Superseded
from memory.postgres import queue

if TYPE_CHECKING:
    from bot.cluster.node import Node

P = ParamSpec("P")
T = TypeVar("T")


class SharedLink(Link):
    def __init__(self, node: "Node", name: str) -> None:
        super().__init__(node.app, node.app.config.connect(name))
        self._node = node
        self._remote = RemoteChannel(self._channel, node.relay)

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

        return super().write(fenced)

    async def hold(self) -> None:
        """With a new adapter each time, as what the last one remembered may be out of date."""
        self._channel = self._app.config.connect(self.name)
        self.last_received, self.trouble = 0, ""
        try:
            await self._app.delivery.rescan()
            await self.supervise()
        finally:
            await self._channel.close()
