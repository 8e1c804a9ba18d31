"""The `todo` tool."""

from agent.context import TurnContext
from agent.tools.base import Result, tool
from bot.features.todos import service
from bot.gateway.chat import actor_of
from memory import provenance


@tool("write", delegable=False)
async def todo(
    context: TurnContext,
    add: list[str] | None = None,
    done: list[int] | None = None,
    drop: list[int] | None = None,
) -> Result:
    """Keep this chat's lasting to-do list: add items, or close them by id. Returns the open items."""
    actor = await actor_of(context)
    items = await context.step(service.update, actor, context.turn.address, add or [], done or [], drop or [])
    listing = "\n".join(f"{item.id}. {item.text}" for item in items) or "Nothing is open."
    return Result(listing, provenance.rows("todos", items))
