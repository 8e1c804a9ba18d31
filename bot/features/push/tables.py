from msgspec import Struct
from sqlalchemy import Column, Index, Text

from memory.schema import table


class Subscription(Struct, frozen=True, kw_only=True):
    """Where one device's push service takes messages, and the keys that only the device can undo."""

    id: int = 0
    scope: int
    device: int  # the token that keeps it signed in
    endpoint: str
    p256dh: str
    auth: str


subscriptions = table(
    "push_subscriptions",
    Subscription,
    Column("endpoint", Text, nullable=False, info={"exported": False}),
    Column("auth", Text, nullable=False, info={"exported": False}),
    Index(None, "device", unique=True),
)
