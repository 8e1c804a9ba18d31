"""What runs each kind of turn."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from bot.gateway.turns import Reply, Run
from memory.turn_kinds import TurnKind

T = TypeVar("T")


class Handlers(dict[str, Callable[[Run], Awaitable[Reply]]]):
    """By the kind's name. `handlers[name] = function` declares a kind whose payload is a plain dict."""

    def __init__(self) -> None:
        super().__init__()
        self._kinds: dict[str, TurnKind[Any]] = {}

    def add(self, kind: TurnKind[T], handler: Callable[[Run, T], Awaitable[Reply]]) -> None:
        async def handle(run: Run) -> Reply:
            return await handler(run, kind.payload_of(run.turn))

        self._kinds[kind.name] = kind
        self[kind.name] = handle

    def kind(self, name: str) -> TurnKind[Any]:
        return self._kinds.get(name) or TurnKind(name, dict)
