"""A configured server's tools as Mynah's own. It starts on first use, and again after a failure."""

import asyncio
import json
import logging
import re
import time
import zlib
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.models.types import ToolSpec
from agent.scanner import scan
from agent.tools.base import Approval, Arguments, Result, Tool, ToolError
from bot.features.mcp.config import McpConfig
from i18n import english

if TYPE_CHECKING:
    from mcp import types

    from bot.features.mcp.connection import Connection

log = logging.getLogger(__name__)
RETRY_SECONDS = 30  # after a failed start, so that a broken server does not hold up every search for tools
MAX_DESCRIPTION = 2000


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
            listed = (await self._connected()).tools
        except ToolError as error:  # logged where it happened
            self.fault = str(error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return self._tools
        self.fault = ""
        if listed is not self._listed:
            self._listed = listed
            self._tools = [self._wrap(t) for t in listed if self._is_offered(t)]
        return self._tools

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    async def _connected(self) -> "Connection":
        async with self._starting:
            if not (self._connection and self._connection.alive):
                await self.close()
                module = await asyncio.to_thread(import_module, "bot.features.mcp.connection")  # slow
                self._connection = module.Connection(self.name, self.config, self._log_file)
            connection: Connection = self._connection
        await connection.ready()
        return connection

    async def _call(self, tool: str, arguments: Arguments, read_only: bool) -> "types.CallToolResult":
        """A read is repeated on a new connection. Anything else is sent once, to a server seen to be up."""
        connection = await self._connected()
        if (read_only and not connection.is_idle_process) or await connection.is_responsive():
            try:
                return await connection.call(tool, arguments)
            except ToolError:
                if not read_only or await connection.is_responsive():
                    raise
        return await (await self._connected()).call(tool, arguments)

    def _is_offered(self, tool: "types.Tool") -> bool:
        if self.config.tools and tool.name not in self.config.tools:
            return False
        if threat := scan(f"{tool.description}\n{json.dumps(tool.input_schema, ensure_ascii=False)}"):
            log.warning("The tool %s of MCP server %s is left out: it holds %s", tool.name, self.name, threat)
        return not threat

    def _wrap(self, tool: "types.Tool") -> Tool:
        name = _tool_name(self.name, tool.name)
        if self.config.read_only is None:
            read_only = bool(tool.annotations and tool.annotations.read_only_hint)
        else:
            read_only = tool.name in self.config.read_only

        async def call(context: TurnContext, /, **arguments: object) -> Result:
            result = await self._call(tool.name, arguments, read_only)
            return Result(_text(result), failed=result.is_error)

        def approval(context: TurnContext, arguments: Arguments) -> Approval:
            deed = escape_markdown(re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", tool.name).lower())
            question = english(
                "May I have {name} carry out “{deed}”, which can change things there?",
                name=escape_markdown(self.name),
                deed=deed,
            )
            return Approval(_in_lines(arguments), question, name, approver=self.config.role, needs=(name,))

        description = (tool.description or tool.title or tool.name)[:MAX_DESCRIPTION]
        return Tool(
            call,
            "read" if read_only else "execute",
            role=self.config.role,
            rare=True,
            untrusted=True,
            approval=None if read_only else approval,
            declared=ToolSpec(name, description, tool.input_schema),
        )


def _tool_name(server: str, tool: str) -> str:
    """Providers take 64 letters, digits, hyphens and underscores. A checksum keeps altered names apart."""
    name = f"mcp_{server}_{tool}"
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
    return name if plain == name else f"{plain[:55]}_{zlib.crc32(name.encode()):08x}"


def _text(result: "types.CallToolResult") -> str:
    parts = []
    for block in result.content:
        if block.type == "text":
            parts.append(block.text)
        elif block.type == "resource":
            parts.append(getattr(block.resource, "text", f"[binary resource {block.resource.uri}]"))
        elif block.type == "resource_link":
            parts.append(f"[{block.name}]({block.uri})")
        else:
            parts.append(f"[{block.mime_type}, which cannot be shown]")
    if not parts and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(parts) or "Done."


def _in_lines(arguments: Arguments) -> str:
    """A value's further lines are indented, so that none can pass for another argument."""
    texts = {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in arguments.items()}
    return "\n".join(f"{name}: {text}".replace("\n", "\n    ") for name, text in texts.items())
