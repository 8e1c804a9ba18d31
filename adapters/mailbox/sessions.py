"""Runs a session of a blocking mail library in a thread, so that it can still be cancelled."""

import asyncio
import contextvars
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, suppress
from typing import Generic, TypeVar

from adapters.mailbox.accounts import Account

C = TypeVar("C")
T = TypeVar("T")
# It signs in on a socket that is encrypted already, unless the server wants STARTTLS.
Opener = Callable[[Account, socket.socket, ssl.SSLContext], AbstractContextManager[C]]


class Session(Generic[C]):
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "mail")
        self._stack = ExitStack()

    async def open(
        self, opener: Opener[C], account: Account, plain: socket.socket, tls: ssl.SSLContext
    ) -> None:
        def sign_in() -> C:
            server, enter = account.server, self._stack.enter_context
            ready = plain if server.starttls else enter(tls.wrap_socket(plain, server_hostname=server.host))
            return enter(opener(account, ready, tls))

        self._stack.enter_context(plain)
        self._client = await self._in_thread(sign_in)

    async def run(self, work: Callable[[C], T]) -> T:
        """An error ends the session."""
        return await self._in_thread(lambda: work(self._client))

    def close(self) -> None:
        self._thread.submit(self._stack.close)
        self._thread.shutdown(wait=False)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        def guarded() -> T:
            with self._stack:  # so that the opener can word the library's errors
                result = work()
                kept = self._stack.pop_all()
            self._stack = kept
            return result

        return await asyncio.wrap_future(self._thread.submit(contextvars.copy_context().run, guarded))


@asynccontextmanager
async def session(
    opener: Opener[C], account: Account, plain: socket.socket, tls: ssl.SSLContext
) -> AsyncIterator[Session[C]]:
    """It takes over the connected socket."""
    opened: Session[C] = Session()
    with plain.dup() as handle:
        try:
            await opened.open(opener, account, plain, tls)
            yield opened
        finally:
            with suppress(OSError):
                handle.shutdown(socket.SHUT_RDWR)  # which frees a thread that still waits
            opened.close()
