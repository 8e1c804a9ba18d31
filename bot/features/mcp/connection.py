"""A connection to one server. Importing this loads the SDK, which takes most of a second."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, nullcontext
from pathlib import Path
from typing import TypeVar

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError

from agent.processes import Hung, watchdog
from agent.telemetry import OPT_OUTS
from agent.tools.base import ToolError
from bot.features.connections.service import LoginRefused
from bot.features.mcp.config import McpConfig
from proxies.settings import proxy_for

log = logging.getLogger(__name__)
MAX_PAGES = 100
MAX_BYTES = 32 << 20  # of one message over SSE
ONLY_SSE = (400, 404, 405)  # how a server of the older transport answers the first POST
FORBIDDEN = "it does not allow that to this account (HTTP 403)"
T = TypeVar("T")


class Connection:
    def __init__(self, name: str, config: McpConfig, log_file: Path, auth: httpx2.Auth | None = None) -> None:
        self.name = name
        self.config = config
        self.tools: list[types.Tool] = []
        self.has_resources = False
        self._status = 0  # of the last HTTP answer
        self._auth = auth
        self._wants_sign_in = False
        self._log_file = log_file
        self._client: Client | None = None
        self._problem = "it was stopped"
        self._start_ended = asyncio.Event()
        self._ending = asyncio.Event()
        self._tools_changed = False
        self._calls = 0  # under way
        # The SDK's contexts must be left by the task that entered them, and must outlive any one turn.
        self._task = asyncio.create_task(self._run(), name=f"mcp {name}")

    @property
    def alive(self) -> bool:
        return not (self._task.done() or self._ending.is_set())

    @property
    def is_idle_process(self) -> bool:
        """A local server with no call under way. It must answer at once; in a call, it need not."""
        return bool(self.config.command) and not self._calls

    async def ready(self) -> None:
        await self._start_ended.wait()
        if self._wants_sign_in:
            raise self._sign_in_needed()
        if not self._client:
            raise ToolError(f"The MCP server {self.name} did not start: {self._problem}.")
        if self._tools_changed:
            self._tools_changed = False
            try:
                async with asyncio.timeout(self.config.timeout):
                    self.tools = await self._list_tools(self._client)
            except (MCPError, OAuthError, TimeoutError) as error:
                log.warning("MCP server %s did not list its changed tools: %s", self.name, error)

    async def request(self, send: Callable[[Client], Awaitable[T]]) -> T:
        lost = ToolError(f"The connection to {self.name} was lost, so the outcome is unknown.")
        if not self._client:
            raise lost
        self._calls += 1
        try:
            return await send(self._client)
        except ConnectionClosedError:
            raise lost from None
        except RequestTimeoutError:
            seconds = self.config.timeout
            raise ToolError(f"{self.name} gave no answer in {seconds:g} s; the outcome is unknown.") from None
        except (MCPError, OAuthError) as error:
            if self._is_unauthorized(error):
                self._ending.set()
                raise self._sign_in_needed() from None
            raise ToolError(
                f"{self.name} refused the call: {FORBIDDEN if self._status == 403 else error}"
            ) from None
        finally:
            self._calls -= 1

    async def is_responsive(self) -> bool:
        """Whether the server is still there and knows this session. If not, the connection ends."""
        guard = watchdog(f"MCP server {self.name}", None) if self.is_idle_process else nullcontext()
        try:
            if self._client:
                async with asyncio.timeout(self.config.timeout), guard:
                    await self._client.list_tools(cache_mode="bypass")
                return True
        except (MCPError, OAuthError, TimeoutError, Hung) as error:
            log.warning("MCP server %s stopped answering: %s", self.name, _cause(error))
        self._ending.set()
        return False

    async def close(self) -> None:
        self._ending.set()
        if not self._start_ended.is_set():
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self) -> None:
        try:
            try:
                await self._serve(sse=False)
            except Exception:
                if self._start_ended.is_set() or self._status not in ONLY_SSE:
                    raise
                await self._serve(sse=True)
        except Exception as error:
            status = f"it answered with HTTP status {self._status}" if self._status >= 400 else ""
            self._problem = FORBIDDEN if self._status == 403 else status or _cause(error)
            self._wants_sign_in = self._is_unauthorized(error)
            output = f"; its output is in {self._log_file}" if self.config.command else ""
            log.warning("MCP server %s failed: %s%s", self.name, self._problem, output)
        finally:
            self._client = None
            self._start_ended.set()

    def _is_unauthorized(self, error: BaseException) -> bool:
        first = _first(error)
        return (
            isinstance(first, AuthorizationRequiredError)
            if isinstance(first, OAuthError)
            else self._status == 401
        )

    def _sign_in_needed(self) -> LoginRefused:
        return LoginRefused(
            f"The MCP server {self.name} wants a sign-in (HTTP 401). Tell the user to send "
            f"`/connect {self.name}` in their direct chat."
        )

    async def _serve(self, sse: bool) -> None:
        async with asyncio.timeout(self.config.start_timeout) as starting, AsyncExitStack() as stack:
            client = await self._connect(stack, sse)
            self.has_resources = client.server_capabilities.resources is not None
            if client.server_capabilities.tools is not None or not self.has_resources:
                self.tools = await self._list_tools(client)
            starting.reschedule(None)
            self._client = client
            self._start_ended.set()
            await self._ending.wait()

    def _http_client(self) -> httpx2.AsyncClient:
        async def note_status(response: httpx2.Response) -> None:  # the SDK's errors leave it out
            if response.request.method != "DELETE":
                self._status = response.status_code

        return httpx2.AsyncClient(
            headers=self.config.headers,
            auth=self._auth,
            timeout=httpx2.Timeout(30, read=None),
            transport=httpx2.AsyncHTTPTransport(proxy=proxy_for(self.config.url)),
            event_hooks={"response": [note_status]},
        )

    async def _connect(self, stack: AsyncExitStack, sse: bool) -> Client:
        config = self.config
        if sse:
            transport = sse_client(
                config.url,
                httpx_client_factory=lambda *_, **__: self._http_client(),
                max_sse_event_size=MAX_BYTES,
            )
        elif config.url:
            http = await stack.enter_async_context(self._http_client())
            transport = streamable_http_client(config.url, http_client=http)
        else:
            self._log_file.parent.mkdir(parents=True, exist_ok=True)
            program = StdioServerParameters(
                command=os.path.expanduser(config.command),
                args=config.args,
                env=OPT_OUTS | config.env,
                cwd=os.path.expanduser(config.cwd) or None,
            )
            transport = stdio_client(program, stack.enter_context(self._log_file.open("w")))
        client = Client(
            transport,
            message_handler=self._on_message,
            validate_tool_results=False,
            read_timeout_seconds=max(config.timeout, config.start_timeout),
        )
        return await stack.enter_async_context(client)

    async def _list_tools(self, client: Client) -> list[types.Tool]:
        tools = []
        cursor = None
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                return tools
        log.warning("MCP server %s has over %d pages of tools; the rest are left out", self.name, MAX_PAGES)
        return tools

    async def _on_message(self, message: object) -> None:
        self._tools_changed |= isinstance(message, types.ToolListChangedNotification)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _cause(error: BaseException) -> str:
    error = _first(error)
    return "it took too long" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
