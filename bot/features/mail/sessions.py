"""Runs the blocking mail libraries on guarded sockets, in threads of their own."""

import asyncio
import contextvars
import socket
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from agent.shares.slots import Slots
from bot.features.connections.service import Network, failures_of
from bot.features.mail.presets import Server

THREADS = 8
SECONDS = 90  # for a whole session
T = TypeVar("T")


class Sessions:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._slots = Slots(THREADS, per_scope=2)
        self._threads = ThreadPoolExecutor(THREADS, "mail")
        self._tls: ssl.SSLContext | None = None

    async def run(self, server: Server, scope: int, work: Callable[[socket.socket, ssl.SSLContext], T]) -> T:
        """`work` gets a socket that is encrypted already, unless the server wants STARTTLS."""

        def in_thread(plain: socket.socket) -> T:
            tls = self._tls = self._tls or ssl.create_default_context()
            with (
                plain,
                plain if server.starttls else tls.wrap_socket(plain, server_hostname=server.host) as ready,
            ):
                return work(ready, tls)

        async with self._slots.hold(scope):
            plain = await self._network.dial(server.host, server.port)
            with plain.dup() as handle, failures_of(server.host):
                try:
                    async with asyncio.timeout(SECONDS):
                        context = contextvars.copy_context()
                        return await asyncio.wrap_future(self._threads.submit(context.run, in_thread, plain))
                finally:
                    with suppress(OSError):
                        handle.shutdown(socket.SHUT_RDWR)  # which frees a thread that still waits
