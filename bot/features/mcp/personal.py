"""A server as one person's account there: connecting it, and a connection of their own."""

import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from adapters.markdown import escape_markdown
from agent.tools.base import Result, ToolError
from bot.app import App
from bot.errors import UserError
from bot.features.connections.service import Connections, Connector, Draft, LoginRefused, Unreachable, oauth
from bot.features.mcp.config import McpConfig
from bot.features.mcp.server import Server, load_sdk
from i18n import tr
from memory.identity.connections import PersonalConnection
from memory.people import role_name

if TYPE_CHECKING:
    from mcp import Client

    from bot.features.mcp.connection import Connection

T = TypeVar("T")
NO_LOG = Path("/dev/null")  # a server's output could hold the person's token


def kind_of(server: str) -> str:
    return f"mcp:{server}"


def _with_token(config: McpConfig, token: str | None) -> McpConfig:
    """The operator's own login is left out."""
    if config.command:
        return replace(config, env=config.env | {config.token_variable: token or ""})
    taken = ("authorization", config.token_header.lower())
    headers = {name: value for name, value in config.headers.items() if name.lower() not in taken}
    if token:
        is_bare = config.token_header.lower() == "authorization" and " " not in token
        headers[config.token_header] = f"Bearer {token}" if is_bare else token
    return replace(config, headers=headers)


class McpConnector(Connector):
    def __init__(self, app: App, name: str, config: McpConfig) -> None:
        self.kind, self.aliases = kind_of(name), (name.casefold(),)
        self._app, self._name, self._config = app, name, config

    def usage(self) -> str:
        word = self.kind if self._name.casefold() in self._app.get(Connections).connectors else self._name
        return tr("`/connect {name}`: your own account at that MCP server", name=word)

    def parse(self, words: str) -> Draft:
        return Draft(name=self._name, secret=words)

    async def ask(self, draft: Draft) -> str:
        await self._prepare(draft)
        from bot.features.mcp import sign_in

        url = self._config.url and await sign_in.start(_with_token(self._config, None), draft)
        return oauth.invitation(url) if url else tr("Send your own token for it as your next message.")

    async def verify(self, draft: Draft) -> str:
        await self._prepare(draft)
        from bot.features.mcp import sign_in
        from bot.features.mcp.connection import Connection

        if not (draft.sign_in or (draft.secret.isascii() and draft.secret.isprintable())):
            raise LoginRefused(tr("{name} does not accept that token.", name=self._name))
        auth = await sign_in.finish(self._config, draft) if draft.sign_in else None
        connection = Connection(
            self._name, _with_token(self._config, None if auth else draft.secret), NO_LOG, auth
        )
        try:
            await connection.ready()
        except LoginRefused:
            raise LoginRefused(tr("{name} does not accept that token.", name=self._name)) from None
        except ToolError:
            raise Unreachable(tr("{host} cannot be reached.", host=self._name)) from None
        finally:
            await connection.close()
        draft.settings, draft.secret = {"signed_in": bool(auth)}, draft.sign_in or draft.secret
        return tr("I now use it with your own account.")

    async def _prepare(self, draft: Draft) -> None:
        owner, role = (
            await self._app.store.read(self._app.access.person, draft.owner),
            self._config.least_role,
        )
        if not owner.is_at_least(role):
            raise UserError(tr("That needs the {role} role.", role=escape_markdown(role_name(role))))
        await load_sdk()


class PersonalServer(Server):
    def __init__(self, name: str, config: McpConfig, app: App, account: PersonalConnection) -> None:
        super().__init__(name, config, app.home)
        self.account = account  # as it was last read
        self.last_used = time.monotonic()
        self._known = app.get(Connections)

    def _open(self) -> "Connection":
        from bot.features.mcp import sign_in
        from bot.features.mcp.connection import Connection

        secret = self._known.secret(self.account)
        if not self.account.settings["signed_in"]:
            return Connection(self.name, _with_token(self.config, secret), NO_LOG)
        auth = sign_in.auth_for(self.config, sign_in.ConnectionStore(self._known, self.account))
        return Connection(self.name, _with_token(self.config, None), NO_LOG, auth)

    async def _connected(self) -> "Connection":
        async with self._known.using(self.account):
            return await super()._connected()

    async def _request(self, send: Callable[["Client"], Awaitable[T]], read_only: bool) -> T:
        self.last_used = time.monotonic() + self.config.timeout
        async with self._known.using(self.account):
            return await super()._request(send, read_only)

    async def _result(self, text: str, failed: bool = False) -> Result:
        text = self._known.redact(text, [await self._known.latest(self.account)])
        return Result(text, [self.account.source], failed=failed)
