"""What happens in a running Mynah that features and plugins can act on. A turn's own steps are hooks."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, ParamSpec, TypeVar

from adapters.envelope import Envelope
from agent.context import TurnContext
from memory.transcripts import Entry

P = ParamSpec("P")
T = TypeVar("T")


class Event(Generic[P, T]):
    """Listeners run one after another, in the order of installation. One that raises fails the operation."""

    def __init__(self) -> None:
        self.listeners: list[Callable[P, Awaitable[T]]] = []

    def listen(self, listener: Callable[P, Awaitable[T]]) -> None:
        self.listeners.append(listener)

    async def emit(self, *args: P.args, **kwargs: P.kwargs) -> list[T]:
        return [await listener(*args, **kwargs) for listener in self.listeners]


class Events:
    def __init__(self) -> None:
        # A message is about to reach the model. A listener may add to it, such as an attachment's text.
        self.message = Event[[TurnContext, Envelope, Entry], object]()
        # `/stop` was given at this address. A listener returns how many things of its own it has ended.
        self.stop = Event[[str], int]()
        # The person with these scopes is being erased. For what is kept outside the home.
        self.erase = Event[[Sequence[int]], object]()
        self.reload = Event[[], object]()
        self.foreign_write = Event[[], object]()  # another process wrote to the database
        self.close = Event[[], object]()  # its listeners run in reverse order, and a failure is only logged
