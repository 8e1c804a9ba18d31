"""The tools for lists."""

import builtins
from collections.abc import Awaitable, Sequence
from typing import Any

from agent.context import TurnContext
from agent.tools.arguments import decoded
from agent.tools.base import Arguments, Result, Shorthand, Tool, tool
from bot.features.lists import names, service
from bot.features.lists.items import from_model
from bot.features.lists.service import Outcome
from bot.features.lists.view import ListError, View, own_view
from bot.gateway.chat import actor_of
from memory import provenance

Texts = builtins.list[str]  # the tools have an argument called `list`


class ItemsTool(Tool):
    """Its `items` may also come as one text that enumerates them."""

    def parse(self, arguments: str) -> Arguments:
        parsed = super().parse(arguments)
        given = decoded(arguments)
        raw = given.get("items") if isinstance(given, dict) else None
        as_text = isinstance(raw, str) and not raw.lstrip().startswith("[")
        return parsed | {"items": from_model(parsed["items"], as_text)}


def _like_todo(argument: str = "") -> dict[str, Any]:
    """The options of a tool that does a part of `todo`'s work, with its items as this argument."""

    def translate(arguments: Arguments) -> Arguments:
        return dict.fromkeys(("add", "done", "drop")) | ({argument: arguments["items"]} if argument else {})

    return {"delegable": False, "short_for": Shorthand("todo", translate)}


async def add_to_list(context: TurnContext, items: Texts, list: str = "") -> Result:
    """Add items to a shopping, to-do or other list."""
    view = own_view(await actor_of(context))
    name = await _list_meant(context, view, list, items)
    return await _result(context.step(service.add, view, context.turn.address, name, items))


async def remove_from_list(context: TurnContext, items: Texts, list: str = "") -> Result:
    """Tick off or remove items from a list."""
    view = own_view(await actor_of(context))
    name = await _list_meant(context, view, list, items)
    return await _result(context.step(service.tick, view, name if _was_said(context, name) else "", items))


async def show_list(context: TurnContext, list: str = "") -> Result:
    """Show what is on a list, or on all lists."""
    view = own_view(await actor_of(context))
    name = await _list_meant(context, view, list, ())
    name = name if _was_said(context, name) else ""
    return await _result(context.store.read(service.show, view, name), confirms=context.small_model)


@tool("write", rare=True, delegable=False)
async def todo(
    context: TurnContext,
    add: list[str] | None = None,
    done: list[int] | None = None,
    drop: list[int] | None = None,
) -> Result:
    """Keep this chat's lasting to-do list: add items, or close them by id. Returns the open items."""
    changes = add or [], done or [], drop or []
    items = await context.step(service.update_to_do, await actor_of(context), context.turn.address, *changes)
    listing = "\n".join(f"{item.id}. {item.text}" for item in items) or "Nothing is open."
    return Result(listing, provenance.rows("todos", items))


async def _list_meant(context: TurnContext, view: View, name: str, items: Sequence[str]) -> str:
    """A small model may leave out the name that the sender gave, or make one up."""
    if not context.request or not context.small_model or (names.key(name) and _was_said(context, name)):
        return name
    return await context.store.read(service.named_in, view, context.request.text, items) or name


def _was_said(context: TurnContext, name: str) -> bool:
    """A larger model is trusted to know the name from earlier in the chat."""
    request = context.request
    return not (request and context.small_model) or names.key(name) <= names.key(request.text)


async def _result(work: Awaitable[Outcome], confirms: bool = True) -> Result:
    try:
        outcome = await work
    except ListError as error:
        return Result(str(error), error.sources, failed=True)
    return Result(outcome.text, outcome.sources, confirms=confirms, buttons=outcome.buttons)


TOOLS = (
    ItemsTool(add_to_list, "write", everyday=True, **_like_todo("add")),
    ItemsTool(remove_from_list, "write", everyday=True, **_like_todo("done")),
    Tool(show_list, "read", everyday=True, **_like_todo()),
    todo,
)
