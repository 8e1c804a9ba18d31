"""One tool call, from the check of the sender's rights to a result that is safe to store."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Sequence

from msgspec.structs import replace

from agent import approvals
from agent.agent import Agent
from agent.context import TurnContext
from agent.tools.base import Arguments, Result, Tool, ToolError
from memory.errors import Outage, Refusal
from memory.inbox import Superseded
from memory.people import role_to_ask_for

log = logging.getLogger(__name__)


async def call_tool(
    agent: Agent,
    context: TurnContext,
    tool: Tool,
    arguments: Arguments,
    on_start: Callable[[], Awaitable[None]] | None = None,
) -> Result:
    """Always gives a result. `on_start` runs once nothing stands in the call's way."""
    try:
        context.person = await context.chat.sender()
        if not context.person.is_at_least(tool.role):
            role = role_to_ask_for(tool.role)
            raise ToolError(f"{tool.name} needs the {role} role, which {context.person.name} lacks.")
        if not tool.is_for(context.person):
            raise ToolError(f"{tool.name} is off for {context.person.name}. Only an admin can allow it.")
        for call in dict([tool.for_hooks(arguments), (tool.name, arguments)]).items():
            if (reason := await agent.hooks.first("before_tool_call", context, *call)) is not None:
                raise ToolError(f"The call was blocked: {reason}")
        if approval := tool.approval and tool.approval(context, arguments):
            context.granted = await approvals.require(agent.config.approvals, context, tool.name, approval)
            context.person = await context.chat.sender()
            if not tool.is_for(context.person):
                raise ToolError(f"{context.person.name} may no longer use {tool.name}.")
        if tool.role == "admin":
            context.admin_tools.add(tool.name)
        if on_start:
            await on_start()
        outcome = await tool.function(context, **arguments)
        result = Result(outcome) if isinstance(outcome, str) else outcome
    except Refusal as error:
        result = Result(str(error), failed=True)
    except Superseded:
        raise
    except Outage as outage:
        if tool.resumable:  # the turn waits, and then makes the call again
            raise
        result = Result(str(outage), failed=True)
    except Exception as error:
        log.exception("the tool %s failed", tool.name)
        result = Result(f"{tool.name} failed: {type(error).__name__}: {error}", failed=True)
    result = replace(result, text=agent.redact(storable(result.text)) or "(no output)")
    await agent.hooks.notify("after_tool_call", context, *tool.for_hooks(arguments), result)
    return result


def storable(text: str) -> str:
    """Without lone surrogates and NULs, which databases and providers refuse."""
    return text.encode(errors="replace").decode().replace("\0", "")


async def together(calls: Sequence[Coroutine[None, None, Result]]) -> list[Result]:
    """Like `gather`, but none outlives a failure or a cancellation."""
    tasks = [asyncio.create_task(call) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            if not task.cancelling():  # a second cancellation would cut its clean-up short
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
