"""The tools for lists."""

from collections.abc import Awaitable, Sequence
from functools import partial
from typing import Any, Literal

from agent import trust
from agent.context import TurnContext
from agent.tools.arguments import decoded
from agent.tools.base import Arguments, Result, Shorthand, Tool
from bot.app import App
from bot.features.lists.request import Request, Step
from bot.gateway.chat import actor_of
from memory import provenance
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.lists import managing, names, service, view
    from bot.features.lists.items import from_model

Texts = list[str]  # for the tools that have an argument called `list`


class ItemsTool(Tool):
    """Its `items` may also come as one text that enumerates them."""

    def parse(self, arguments: str) -> Arguments:
        parsed = super().parse(arguments)
        given = decoded(arguments)
        raw = given.get("items") if isinstance(given, dict) else None
        as_text = isinstance(raw, str) and not raw.lstrip().startswith("[")
        return parsed | {"items": from_model(parsed["items"], as_text)}


class ListTools:
    def __init__(self, app: App) -> None:
        self._app = app

    def all(self) -> Sequence[Tool]:
        everyday: dict[str, Any] = {"everyday": True, "role": "guest"}
        return (
            # Adding twice does no harm, so it can go on with its question after a restart.
            ItemsTool(self.add_to_list, "write", resumable=True, **everyday, **_like_todo("add")),
            ItemsTool(self.remove_from_list, "write", **everyday, **_like_todo("done")),
            Tool(self.show_list, "read", **everyday, **_like_todo()),
            Tool(self.change_list_item, "write", "child", rare=True, **_like_todo()),
            Tool(self.manage_list, "write", "child", rare=True, **_like_todo()),
            Tool(self.todo, "write", rare=True, delegable=False),
        )

    async def add_to_list(self, context: TurnContext, items: Texts, list: str = "") -> Result:
        """Add items to a shopping, to-do or other list."""
        request = await self._request(context, "add_to_list")
        list = "" if context.small_model and names.key(list) in map(names.key, items) else list
        name = await _name_meant(context, request, list, items) or list
        return await _result(context, service.add(request, name, items))

    async def remove_from_list(self, context: TurnContext, items: Texts, list: str = "") -> Result:
        """Tick off or remove items from a list."""
        request = await self._request(context, "remove_from_list")
        name = await _name_meant(context, request, list, items)
        return await _result(context, service.tick(request, name, items))

    async def show_list(self, context: TurnContext, list: str = "") -> Result:
        """Show what is on a list, or on all lists."""
        request = await self._request(context, "show_list")
        name = await _name_meant(context, request, list, ())
        return await _result(context, service.show(request, name), reads=True)

    async def change_list_item(
        self,
        context: TurnContext,
        item: str,
        list: str = "",
        assignee: str = "",
        due: str = "",
        put_back: bool = False,
    ) -> Result:
        """Assign a list's item to a person or set its due date ("none" clears either), or untick it."""
        request = await self._request(context, "change_list_item")
        if put_back:
            result = await _result(context, service.put_back(request, list, [item]))
            if result.failed or not (assignee or due):
                return result
        return await _result(context, service.change(request, list, item, assignee, due))

    async def manage_list(
        self,
        context: TurnContext,
        list: str,
        action: Literal["rename", "clear", "delete", "share", "undo"],
        to: str = "",
    ) -> Result:
        """Rename, clear or delete a list, or share (move) it `to` a room, "household" or "me"."""
        request = await self._request(context, "manage_list")
        operations = {
            "rename": partial(managing.rename, to=to),
            "clear": partial(managing.clear),
            "delete": partial(managing.clear, and_delete=True),
            "share": partial(managing.move, to=to),
            "undo": partial(service.put_back, wanted=()),
        }
        return await _result(context, operations[action](request, list))

    async def todo(
        self,
        context: TurnContext,
        add: list[str] | None = None,
        done: list[int] | None = None,
        drop: list[int] | None = None,
    ) -> Result:
        """Keep this chat's lasting to-do list: add items, or close them by id. Returns the open items."""
        request = await self._request(context, "todo")
        items = await context.step(service.update_to_do, request, add or [], done or [], drop or [])
        listing = "\n".join(f"{item.id}. {item.text}" for item in items) or "Nothing is open."
        return Result(listing, provenance.rows("todos", items))

    async def _request(self, context: TurnContext, tool: str) -> Request:
        message = context.request
        return Request(
            self._app,
            await actor_of(context),
            context.turn.address,
            said=trust.own_words(message.text) if message else "",
            share=partial(context.chat.share, tool=tool, call=context.call),
            sources=[message.source] if message else [],
            by_model=True,
            tainted=context.tainted,
        )


def _like_todo(argument: str = "") -> dict[str, Any]:
    """The options of a tool that does a part of `todo`'s work, with its items as this argument."""

    def translate(arguments: Arguments) -> Arguments:
        return dict.fromkeys(("add", "done", "drop")) | ({argument: arguments["items"]} if argument else {})

    return {"delegable": False, "short_for": Shorthand("todo", translate)}


async def _name_meant(context: TurnContext, request: Request, name: str, items: Sequence[str]) -> str:
    """A small model may leave out the name that the sender gave, or make one up."""
    if not (context.small_model and request.said) or (names.key(name) and request.named(name)):
        return name
    return await service.mentioned(request, items)


async def _result(context: TurnContext, operation: Awaitable[Step], reads: bool = False) -> Result:
    try:
        step = await operation
        outcome = await (context.store.read(step) if reads else context.step(step))
    except view.ListError as error:
        return Result(str(error), error.sources, failed=True)
    confirms = context.small_model or not reads
    return Result(outcome.text, outcome.sources, confirms=confirms, buttons=outcome.buttons)
