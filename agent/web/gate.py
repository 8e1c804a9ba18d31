"""A proxy that is a program's only way out, and dials by the web tools' address rules.

Names are resolved here, so the address that is judged is the one that is dialled. The browser speaks SOCKS5
to its gate and commands speak HTTP to theirs; a subclass supplies that part.
"""

import asyncio
import socket
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Hashable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from python_socks import ProxyError
from yarl import URL

from agent.shares.slots import Slots
from agent.web.fetch import WebError, dial, proxy_for, require_allowed, resolve

IDLE_SECONDS = 300
IDLE_SECONDS_IN_A_CROWD = 5
BACKLOG = 1024  # connections beyond the limit wait there, and take none of Mynah's descriptors
MAX_REFUSALS = 20


@dataclass
class Stream:
    """One side of a connection. What arrives on either side renews the `deadline` of both."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    deadline: asyncio.Timeout

    async def read(self) -> bytes:
        data = await self.reader.read(1 << 16)
        if not self.deadline.expired():
            self.deadline.reschedule(asyncio.get_running_loop().time() + IDLE_SECONDS)
        return data

    async def write(self, data: bytes) -> None:
        if self.writer.is_closing():
            raise ConnectionResetError
        self.writer.write(data)
        await self.writer.drain()

    async def copy_to(self, other: "Stream") -> None:
        while data := await self.read():
            await other.write(data)
        if not other.writer.is_closing():
            other.writer.write_eof()

    async def __aenter__(self) -> "Stream":
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if not failure:
                self.writer.close()
                await self.writer.wait_closed()
        finally:
            self.writer.transport.abort()


class Gate(ABC):
    def __init__(self, allowed: Sequence[str], slots: Slots, scope: Hashable = None) -> None:
        """`allowed` are the operator's exceptions. Each connection holds one of `scope`'s `slots`."""
        self.refusals: set[str] = set()
        self._allowed = allowed
        self._slots = slots
        self._scope = scope
        self._deadlines: set[asyncio.Timeout] = set()  # of the open connections

    @abstractmethod
    async def serve(self, client: Stream) -> None:
        """Learn where the client wants to go, `dial`, and carry the data."""

    @asynccontextmanager
    async def on_loopback(self) -> AsyncIterator[int]:
        """Listen for the length of the block. Gives the port."""
        listener = socket.create_server(("127.0.0.1", 0), backlog=BACKLOG)
        async with self.listening(listener):
            yield listener.getsockname()[1]

    @asynccontextmanager
    async def listening(self, listener: socket.socket) -> AsyncIterator[None]:
        """The end of the block closes `listener` and every connection."""
        with listener:
            listener.setblocking(False)
            accepting = asyncio.create_task(self._accept(listener))
            try:
                yield
            finally:
                accepting.cancel()
                await asyncio.wait([accepting])

    async def dial(self, client: Stream, host: str, port: int, upstream: str | None) -> Stream:
        """Connect `client` to the host, by way of the operator's `upstream` proxy if there is one."""
        found = await self.checked_addresses(host, port)
        with suppress(OSError, EOFError, ProxyError):
            connected = await dial(host, port, found, upstream)
            return Stream(*await asyncio.open_connection(sock=connected), client.deadline)
        raise WebError(f"{host} cannot be reached on port {port}.")

    async def checked_addresses(self, host: str, port: int) -> list[str]:
        if not (found := await resolve(host, port)):
            raise WebError(f"The name {host} was not found.")
        try:
            require_allowed(host, port, found, self._allowed)
        except WebError as error:
            raise self.refuse(str(error)) from None
        return found

    def upstream_for(self, host: str, port: int, scheme: str = "https") -> str | None:
        return proxy_for(URL.build(scheme=scheme, host=host, port=port))

    def refuse(self, reason: str) -> WebError:
        """Keeps the reason, which a program seldom shows."""
        if len(self.refusals) < MAX_REFUSALS:
            self.refusals.add(reason)
        return WebError(reason)

    async def _accept(self, listener: socket.socket) -> None:
        connections: set[asyncio.Task[None]] = set()
        try:
            while True:
                try:
                    accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError:  # such as no descriptor to spare
                    await asyncio.sleep(1)
                    continue
                admitted = asyncio.Event()
                connections.add(task := asyncio.create_task(self._carry(accepted, admitted)))
                task.add_done_callback(connections.discard)
                while not admitted.is_set():
                    try:
                        async with asyncio.timeout(0.1):
                            await admitted.wait()
                    except TimeoutError:
                        self._close_idlest()
        finally:
            for task in connections:
                task.cancel()
            await asyncio.gather(*connections, return_exceptions=True)

    async def _carry(self, accepted: socket.socket, admitted: asyncio.Event) -> None:
        with accepted, suppress(OSError, EOFError, ValueError):
            async with self._slots.hold(self._scope), asyncio.timeout(IDLE_SECONDS) as deadline:
                admitted.set()
                own = socket.socket(fileno=accepted.detach())
                self._deadlines.add(deadline)
                try:
                    async with Stream(*await asyncio.open_connection(sock=own), deadline) as client:
                        await self.serve(client)
                finally:
                    self._deadlines.remove(deadline)

    def _close_idlest(self) -> None:
        """A program that keeps its finished connections open would otherwise wait for itself."""
        now = asyncio.get_running_loop().time()
        ends = {one: one.when() or now for one in self._deadlines if not one.expired()}
        idlest = min(ends, key=ends.__getitem__, default=None)
        if idlest and now - (ends[idlest] - IDLE_SECONDS) >= IDLE_SECONDS_IN_A_CROWD:
            idlest.reschedule(now)


async def relay(client: Stream, remote: Stream) -> None:
    """Copy both ways, until both have ended or either fails."""
    with suppress(ExceptionGroup):
        async with asyncio.TaskGroup() as both:
            both.create_task(client.copy_to(remote))
            both.create_task(remote.copy_to(client))
