"""Changes a chat's to-do list."""

from collections.abc import Sequence

from sqlalchemy import Connection

from bot.access import Principal
from bot.errors import UserError
from memory.work import todos

MOST_OPEN = 200
ITEM_LENGTH = 500


def update(
    db: Connection,
    actor: Principal,
    address: str,
    add: Sequence[str],
    done: Sequence[int],
    drop: Sequence[int],
) -> list[todos.Todo]:
    """Returns the items that are then open."""
    closed = todos.close(db, actor.audience, done, "done") + todos.close(db, actor.audience, drop, "dropped")
    if unknown := {*done, *drop} - set(closed):
        raise UserError(f"No open item has the id {min(unknown)}. Call todo without arguments to see them.")
    for text in add[: MOST_OPEN + 1]:
        todos.add(db, actor.audience.scope, actor.id, address, text)
    items = todos.open_items(db, actor.audience)
    if len(items) > MOST_OPEN or any(len(text) > ITEM_LENGTH for text in add):
        raise UserError(f"The list holds {MOST_OPEN} open items of up to {ITEM_LENGTH} characters.")
    return items
