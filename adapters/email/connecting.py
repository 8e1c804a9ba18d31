"""Sessions with the mailbox's servers, whose failures become the channel's errors."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TypeVar

from python_socks import ProxyError
from python_socks.sync import Proxy
from yarl import URL

from adapters.channel import Misconfigured, Refused, Unreachable
from adapters.mailbox.accounts import Account, MailError, Server, ServerAway, WrongLogin
from adapters.mailbox.sessions import Opener, Session, session
from i18n import english
from proxies.settings import proxy_for

DIAL_SECONDS, SILENT_SECONDS = 10, 60
C = TypeVar("C")


class Connector:
    def __init__(self, channel: str) -> None:
        self._section = f"[channels.{channel}]"

    @asynccontextmanager
    async def open(self, opener: Opener[C], account: Account) -> AsyncIterator[Session[C]]:
        host, port = account.server.host, account.server.port
        try:
            plain, tls = await asyncio.to_thread(lambda: (_dial(account.server), self._tls))
            async with session(opener, account, plain, tls) as opened:
                yield opened
        except MailError as error:
            if isinstance(error, ServerAway) or 400 <= error.status < 500 or error.status < 0:
                raise Unreachable(str(error).rstrip(".")) from None
            if isinstance(error, WrongLogin):
                raise Misconfigured(
                    f"{host} does not accept the user name and password in {self._section}; "
                    "many providers want IMAP switched on, and an app password"
                ) from None
            raise Refused(str(error).rstrip(".")) from None
        except ssl.SSLCertVerificationError:
            raise Misconfigured(
                f"{host} has no valid certificate; check its name in {self._section}"
            ) from None
        except (OSError, EOFError, UnicodeError, ProxyError) as error:
            name = type(error).__name__
            raise Unreachable(
                english("{platform} cannot be reached ({name})", platform=f"{host}:{port}", name=name)
            ) from None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()


def _dial(server: Server) -> socket.socket:
    place = server.host, server.port
    if proxy := proxy_for(str(URL.build(scheme="https", host=server.host, port=server.port))):
        connected: socket.socket = Proxy.from_url(proxy, rdns=True).connect(*place, DIAL_SECONDS)
    else:
        connected = socket.create_connection(place, DIAL_SECONDS)
    connected.settimeout(SILENT_SECONDS)
    return connected
