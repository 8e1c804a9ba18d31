"""Sessions with the servers that members name: on guarded sockets, and a few at a time."""

import asyncio
import ssl
from collections.abc import Callable
from typing import TypeVar

from adapters.mailbox.accounts import Account, MailError, ServerAway, WrongLogin
from adapters.mailbox.sessions import Opener, session
from agent.shares.slots import Slots
from bot.features.connections.service import LoginRefused, Network, Unreachable, failures_of
from memory.errors import Refusal

AT_ONCE = 8
SECONDS = 90  # for a whole session
C = TypeVar("C")
T = TypeVar("T")


class Sessions:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._slots = Slots(AT_ONCE, per_scope=2)
        self._tls: ssl.SSLContext | None = None

    async def run(self, opener: Opener[C], account: Account, scope: int, work: Callable[[C], T]) -> T:
        server = account.server
        tls = self._tls = self._tls or await asyncio.to_thread(ssl.create_default_context)
        async with self._slots.hold(scope):
            plain = await self._network.dial(server.host, server.port)
            try:
                with failures_of(server.host):
                    async with asyncio.timeout(SECONDS), session(opener, account, plain, tls) as opened:
                        return await opened.run(work)
            except ServerAway as error:
                raise Unreachable(str(error)) from None
            except MailError as error:
                # If only sending refuses the password, reading may work, so the connection has not expired.
                has_expired = isinstance(error, WrongLogin) and not error.status
                raise (LoginRefused if has_expired else Refusal)(str(error)) from None
