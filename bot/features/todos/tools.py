"""The `todo` tool."""

from sqlalchemy import Connection

from agent.context import TurnContext
from agent.tools.base import Result, ToolError, tool
from memory import inbox, provenance
from memory.work import todos

MOST_OPEN = 200
ITEM_LENGTH = 500


@tool("write", delegable=False)
async def todo(
    context: TurnContext,
    add: list[str] | None = None,
    done: list[int] | None = None,
    drop: list[int] | None = None,
) -> Result:
    """Keep this chat's lasting to-do list: add items, or close them by id. Returns the open items."""

    def change(db: Connection) -> list[todos.Todo]:
        closed = todos.close(db, context.audience, done or (), "done")
        closed += todos.close(db, context.audience, drop or (), "dropped")
        if unknown := {*(done or ()), *(drop or ())} - set(closed):
            raise ToolError(
                f"No open item has the id {min(unknown)}. Call todo without arguments to see them."
            )
        for text in (add or [])[: MOST_OPEN + 1]:
            todos.add(db, context.audience.scope, context.turn.author, context.turn.address, text)
        items = todos.open_items(db, context.audience)
        if len(items) > MOST_OPEN or any(len(text) > ITEM_LENGTH for text in add or ()):
            raise ToolError(f"The list holds {MOST_OPEN} open items of up to {ITEM_LENGTH} characters.")
        return items

    items = await context.store.write(inbox.step, context.turn, change)
    listing = "\n".join(f"{item.id}. {item.text}" for item in items) or "Nothing is open."
    return Result(listing, provenance.rows("todos", items))
