"""A kind of turn: its stored name, the type of its payload, and how it is scheduled."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from memory import inbox
from memory.inbox import Turn

T = TypeVar("T")


class NoPayload(msgspec.Struct):
    pass


@dataclass(frozen=True)
class TurnKind(Generic[T]):
    name: str
    payload: type[T]
    instant: bool = False  # it calls no model, so it does not wait for the slots of those that do
    unattended: bool = False  # nobody could answer its questions

    def turn(self, payload: T, **fields: Any) -> Turn:
        """A turn for `inbox.add`. `fields` are the other fields of `Turn`."""
        return Turn(kind=self.name, payload=msgspec.to_builtins(payload), **fields)

    def background(
        self, payload: T, *, queue: int, key: object, scope: int, author: int | None = None
    ) -> Turn:
        return inbox.background(self.name, queue, key, scope, author, **msgspec.to_builtins(payload))

    def payload_of(self, turn: Turn) -> T:
        return msgspec.convert(turn.payload, self.payload)
