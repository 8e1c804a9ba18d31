"""`execute_code`: Python in the sandbox that can call the read tools, so many steps cost one model call.

The script asks by printing a marked line and is answered on its input, which works on every backend. The mark
is no secret from the script: each request is checked as if the model had made it.
"""

import asyncio
import dataclasses
import os
import shlex
from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec

from agent.agent import Agent
from agent.context import TurnContext
from agent.sandbox import Output, Sandbox
from agent.sandbox.backend import LimitExceeded
from agent.tool_calls import call_tool
from agent.tools.base import Approval, Arguments, Result, Tool, ToolError
from bot.features.shell.tools import as_result
from i18n import english
from memory.provenance import Source
from memory.transcripts import Detail, Entry

MAX_CALLS = 100
MAX_REQUEST = 1 << 20

# Runs in the sandbox, on whichever Python 3 is there.
RUNNER = r"""
import ast, json, linecache, os, sys, threading, traceback, types
answers, requests, lock = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), threading.Lock()
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
mark, code = json.loads(answers.readline())

def find(name):
    if name.startswith("__"):
        raise AttributeError(name)
    def call(**arguments):
        with lock:
            requests.write((mark + json.dumps([name, arguments]) + "\n").encode())
            requests.flush()
            failed, text = json.loads(answers.readline())
        if failed:
            raise RuntimeError(text)
        return text
    call.__qualname__ = name + ", which takes only keyword arguments: " + name
    return call

tools = sys.modules["tools"] = types.ModuleType("tools")
tools.__getattr__ = find
main = sys.modules["__main__"] = types.ModuleType("__main__")
main.tools = tools
linecache.cache["script"] = (len(code), None, code.splitlines(True), "script")
sys.path.insert(0, "")
try:
    tree = compile(code, "script", "exec", ast.PyCF_ONLY_AST)
    last = [tree.body.pop()] if tree.body and isinstance(tree.body[-1], ast.Expr) else []
    exec(compile(tree, "script", "exec"), vars(main))
    sys.displayhook = lambda value: value is None or print(value)
    exec(compile(ast.Interactive(last), "script", "single"), vars(main))
except Exception as error:
    traceback.print_exception(type(error), error, error.__traceback__.tb_next)
    sys.exit(1)
"""
# A file in the workspace named like a standard module must not replace it before the script starts.
COMMAND = "exec python3 -u -X utf8 -c " + shlex.quote(f"import sys; del sys.path[0]{RUNNER}")


def code_tool(agent: Agent, sandbox: Sandbox) -> Tool:
    async def execute_code(context: TurnContext, code: str) -> Result:
        """Run Python offline in the workspace. It can call read-only tools: tools.web_search(query="x")."""
        script = ScriptOutput(agent, context, sandbox.config.output_kb << 10)
        finished = await sandbox.run(
            COMMAND, context.workspace, stdin=script.answers(code), output=script, scheduled=context.scheduled
        )
        result = as_result(finished)
        return msgspec.structs.replace(
            result, free=not result.failed, sources=list(script.sources), untrusted=script.untrusted
        )

    def approval(context: TurnContext, arguments: Arguments) -> Approval | None:
        if sandbox.contained:
            return None
        code = arguments["code"]
        return Approval(code, english("May I run this code outside a sandbox?"), grant=code, approver="admin")

    return Tool(execute_code, "execute", approval=approval, rare=True)


class ScriptOutput(Output):
    """One run's output, from which its requests are taken out and answered."""

    def __init__(self, agent: Agent, context: TurnContext, limit: int) -> None:
        super().__init__(limit)
        self.sources: set[Source] = set()
        self.untrusted = False
        self._agent = agent
        # What the script has read counts when its later calls are judged.
        self._context = dataclasses.replace(context, history=list(context.history))
        self._mark = os.urandom(12).hex().encode()
        self._requests: asyncio.Queue[bytes] = asyncio.Queue()
        self._calls = 0
        self._unfinished = b""

    def write(self, data: bytes) -> None:
        self._unfinished += data
        while True:
            printed, mark, rest = self._unfinished.partition(self._mark)
            if not mark:  # its first bytes may have come
                super().write(printed[: -len(self._mark)])
                self._unfinished = printed[-len(self._mark) :]
                return
            super().write(printed)
            request, newline, later = rest.partition(b"\n")
            self._unfinished = later if newline else mark + request
            if len(request) > MAX_REQUEST:
                raise LimitExceeded(f"a tool's arguments were longer than {MAX_REQUEST:,} bytes")
            if not newline:
                return
            self._calls += 1
            if self._calls > MAX_CALLS:
                raise LimitExceeded(f"it called tools more than {MAX_CALLS} times")
            self._requests.put_nowait(request)

    def take(self) -> str:
        printed, self._unfinished = self._unfinished.partition(self._mark)[0], b""
        with suppress(LimitExceeded):  # the command has ended already
            super().write(printed)
        return super().take()

    async def answers(self, code: str) -> AsyncIterator[bytes]:
        yield msgspec.json.encode([self._mark.decode(), code]) + b"\n"
        while True:
            request = await self._requests.get()
            try:
                result = await self._call(*msgspec.json.decode(request, type=tuple[str, msgspec.Raw]))
            except (ToolError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
                result = Result(str(error), failed=True)
            yield msgspec.json.encode([result.failed, result.text]) + b"\n"

    async def _call(self, name: str, raw: msgspec.Raw) -> Result:
        tool, arguments = await self._agent.toolbox.resolve(self._context, name, bytes(raw).decode())
        if tool.effect != "read" or tool.resumable:
            raise ToolError(f"Code can call only read-only tools. Call {tool.name} directly.")

        def never_ask(context: TurnContext, arguments: Arguments) -> None:
            if tool.approval and tool.approval(context, arguments):
                raise ToolError(f"This call needs a person's approval. Call {tool.name} directly.")

        result = await call_tool(
            self._agent, self._context, dataclasses.replace(tool, approval=never_ask), arguments
        )
        text = await self._agent.hooks.rewrite(
            "tool_result_persist", self._context, tool.name, text=result.text
        )
        detail = Detail(untrusted=tool.untrusted or result.untrusted, failed=result.failed)
        self._context.history.append(Entry(role="tool", sender=tool.name, text=text, detail=detail))
        self.sources.update(result.sources)
        self.untrusted |= detail.untrusted
        return Result(text, failed=result.failed)
