"""The points at which features and plugins can watch or change a turn."""

import inspect
import logging
from collections.abc import Callable
from typing import Any, Literal, get_args

log = logging.getLogger(__name__)

HookName = Literal[
    "before_agent_start",  # (context)
    "before_model_resolve",  # (context, model) -> another model
    "before_prompt_build",  # (context, system) -> another system prompt, for the new epoch
    "before_agent_reply",  # (context, text) -> a reply, which takes the turn
    "before_tool_call",  # (context, name, arguments) -> a reason, which blocks the call
    "after_tool_call",  # (context, name, arguments, result)
    "tool_result_persist",  # (context, name, text) -> another text
    "message_sending",  # (address, is_preview, text) -> another text; "" cancels
    "agent_end",  # (context, entries of the turn), once the reply is stored
    "worker_end",  # (context, entries of its run), once a worker's result has passed review
    "before_compaction",  # (session, entries)
    "after_compaction",  # (session, summary)
    "before_install",  # (name, folder, trust) -> a reason, which blocks the install
    "after_install",  # (name, folder, trust)
]
# What a guard that raises is taken to have returned: it blocks.
GUARDS: dict[HookName, str] = {
    "before_tool_call": "a guard failed",
    "before_install": "a guard failed",
    "message_sending": "",
}


class Hooks:
    """A handler is a plain or async function. Returning `None` leaves things as they are."""

    def __init__(self) -> None:
        self._handlers: dict[str, list[tuple[int, Callable[..., Any]]]] = {n: [] for n in get_args(HookName)}

    def add(self, name: HookName, handler: Callable[..., Any], order: int = 0) -> None:
        """Handlers run from the lowest `order` up, and otherwise as they were added."""
        if name not in self._handlers:
            raise ValueError(f"there is no hook {name!r}; the hooks are {', '.join(self._handlers)}")
        self._handlers[name].append((order, handler))
        self._handlers[name].sort(key=lambda pair: pair[0])

    async def notify(self, name: HookName, *arguments: object) -> None:
        for _, handler in self._handlers[name]:
            await _call(name, handler, arguments)

    async def first(self, name: HookName, *arguments: object) -> str | None:
        """The first answer that a handler gives; later handlers cannot undo it."""
        for _, handler in self._handlers[name]:
            if (answer := await _call(name, handler, arguments)) is not None:
                return answer
        return None

    async def rewrite(self, name: HookName, *arguments: object, text: str) -> str:
        """Pass `text` through each handler in turn, as its last argument."""
        for _, handler in self._handlers[name]:
            answer = await _call(name, handler, (*arguments, text))
            if answer == "" and name in GUARDS:
                return ""
            text = text if answer is None else answer
        return text


async def _call(name: HookName, handler: Callable[..., Any], arguments: tuple[object, ...]) -> str | None:
    try:
        answer = handler(*arguments)
        answer = await answer if inspect.isawaitable(answer) else answer
    except Exception:
        log.exception("a %s hook failed", name)
        return GUARDS.get(name)
    return answer if isinstance(answer, str) else None
