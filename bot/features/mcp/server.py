"""A configured server's tools as Mynah's own. It starts on first use, and again after a failure."""

import asyncio
import json
import logging
import re
import time
import zlib
from collections.abc import Awaitable, Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.models.types import ToolSpec
from agent.scanner import scan
from agent.tools.base import Approval, Arguments, Result, Tool, ToolError
from bot.features.mcp import results
from bot.features.mcp.config import McpConfig
from i18n import english
from memory.errors import Refusal

if TYPE_CHECKING:
    from mcp import Client, types

    from bot.features.mcp.connection import Connection

log = logging.getLogger(__name__)
RETRY_SECONDS = 30  # after a failed start, so that a broken server does not hold up every search for tools
MAX_DESCRIPTION = 2000
READ_RESOURCE = "read_resource"
T = TypeVar("T")


class Server:
    def __init__(self, name: str, config: McpConfig, home: Path) -> None:
        self.name = name
        self.config = config
        self.fault = ""  # why its last start failed
        self._log_file = home / "logs" / f"{_tool_name(name, 'server')}.log"
        self._connection: Connection | None = None
        self._starting = asyncio.Lock()
        self._retry_at = 0.0
        self._listed: list[types.Tool] = []
        self._tools: list[Tool] = []

    async def tools(self) -> list[Tool]:
        """While the server is down, those that it last had: calling one then says what is wrong."""
        if time.monotonic() < self._retry_at:
            return self._tools
        try:
            connection = await self._connected()
        except Refusal as error:  # logged where it happened
            self.fault = str(error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return self._tools
        self.fault = ""
        if connection.tools is not self._listed:
            self._listed = connection.tools
            self._tools = [self._wrap(t) for t in self._listed if self._is_offered(t)]
            # Whoever has narrowed the tools would not expect the resources to be open.
            wanted = READ_RESOURCE in self.config.tools or not self.config.tools
            if connection.has_resources and wanted and all(t.name != READ_RESOURCE for t in self._listed):
                self._tools.append(self._resource_reader())
        return self._tools

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    async def _connected(self) -> "Connection":
        async with self._starting:
            if not (self._connection and self._connection.alive):
                await self.close()
                await load_sdk()
                self._connection = self._open()
            connection: Connection = self._connection
        await connection.ready()
        return connection

    def _open(self) -> "Connection":
        from bot.features.mcp.connection import Connection

        return Connection(self.name, self.config, self._log_file)

    async def _result(self, text: str, failed: bool = False) -> Result:
        return Result(text, failed=failed)

    async def _request(self, send: Callable[["Client"], Awaitable[T]], read_only: bool) -> T:
        """A read is repeated on a new connection. Anything else is sent once, to a server seen to be up."""
        connection = await self._connected()
        if (read_only and not connection.is_idle_process) or await connection.is_responsive():
            try:
                return await connection.request(send)
            except ToolError:
                if not read_only or await connection.is_responsive():
                    raise
        return await (await self._connected()).request(send)

    def _is_offered(self, tool: "types.Tool") -> bool:
        if self.config.tools and tool.name not in self.config.tools:
            return False
        if threat := scan(f"{tool.description}\n{json.dumps(tool.input_schema, ensure_ascii=False)}"):
            log.warning("The tool %s of MCP server %s is left out: it holds %s", tool.name, self.name, threat)
        return not threat

    def _resource_reader(self) -> Tool:
        async def read(context: TurnContext, /, uri: str = "", page: str = "", **_: object) -> Result:
            if uri:
                found = await self._request(lambda client: client.read_resource(uri), True)
                parts = [await results.of_resource(context, part) for part in found.contents]
                return await self._result("\n".join(parts))
            listed = await self._request(lambda client: client.list_resources(cursor=page or None), True)
            return await self._result(results.listing(listed))

        description = f"Read a resource (a file or a record) of {self.name}. Without a uri, list them."
        schema = {"type": "object", "properties": {"uri": {"type": "string"}, "page": {"type": "string"}}}
        spec = ToolSpec(_tool_name(self.name, READ_RESOURCE), description, schema)
        return Tool(read, "read", role=self.config.least_role, rare=True, untrusted=True, declared=spec)

    def _wrap(self, tool: "types.Tool") -> Tool:
        name = _tool_name(self.name, tool.name)
        if self.config.read_only is None:
            read_only = bool(tool.annotations and tool.annotations.read_only_hint)
        else:
            read_only = tool.name in self.config.read_only

        async def call(context: TurnContext, /, **arguments: object) -> Result:
            result = await self._request(
                lambda client: client.call_tool(tool.name, arguments, self.config.timeout), read_only
            )
            return await self._result(await results.of_call(context, result), result.is_error)

        def approval(context: TurnContext, arguments: Arguments) -> Approval:
            deed = escape_markdown(re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", tool.name).lower())
            question = english(
                "May I have {name} carry out “{deed}”, which can change things there?",
                name=escape_markdown(self.name),
                deed=deed,
            )
            return Approval(
                _in_lines(arguments), question, name, approver=self.config.least_role, needs=(name,)
            )

        description = (tool.description or tool.title or tool.name)[:MAX_DESCRIPTION]
        return Tool(
            call,
            "read" if read_only else "execute",
            role=self.config.least_role,
            rare=True,
            untrusted=True,
            approval=None if read_only else approval,
            declared=ToolSpec(name, description, tool.input_schema),
        )


async def load_sdk() -> None:
    """In a thread, as it takes most of a second."""
    await asyncio.to_thread(import_module, "bot.features.mcp.connection")


def _tool_name(server: str, tool: str) -> str:
    """Providers take 64 letters, digits, hyphens and underscores. A checksum keeps altered names apart."""
    name = f"mcp_{server}_{tool}"
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
    return name if plain == name else f"{plain[:55]}_{zlib.crc32(name.encode()):08x}"


def _in_lines(arguments: Arguments) -> str:
    """A value's further lines are indented, so that none can pass for another argument."""
    texts = {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in arguments.items()}
    return "\n".join(f"{name}: {text}".replace("\n", "\n    ") for name, text in texts.items())
