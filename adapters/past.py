"""A stretch of a room's or a thread's past, as its platform gives it."""

from msgspec import Struct

from adapters.envelope import Envelope


class Past(Struct, frozen=True):
    messages: list[Envelope]  # oldest first, without the bot's own and without quotes
    has_earlier: bool = False
    threads: dict[str, float] = {}  # those whose replies are not here, each with when it was opened
    unreadable: int = 0  # messages that the bot has no key for


def newest(messages: list[Envelope], limit: int, has_earlier: bool = False) -> Past:
    in_order = sorted(messages, key=lambda message: message.time)
    return Past(in_order[-limit:], has_earlier or len(in_order) > limit)
