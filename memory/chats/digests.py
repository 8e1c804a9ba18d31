"""What has been said in a scope since its last digest."""

from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Connection, false, or_, select

from memory import watermarks
from memory.scopes import Audience
from memory.sessions import sessions
from memory.transcripts import messages


class Said(Struct, frozen=True):
    id: int
    role: str
    sender: str
    author: int | None
    time: float
    text: str
    link: str | None


def unread(
    db: Connection, audience: Audience, channels: Sequence[str], first_since: float, limit: int
) -> list[Said]:
    """The chat messages after the watermark or, for a first digest, after `first_since`."""
    mark = int(watermarks.get(db, "digest", audience.own))
    in_a_chat = or_(false(), *(sessions.c.lane.startswith(f"{name}:", autoescape=True) for name in channels))
    query = (
        select(
            *(messages.c[name] for name in Said.__struct_fields__[:-1]),
            messages.c.detail["link"].as_string().label("link"),
        )
        .join(sessions, sessions.c.id == messages.c.session)
        .where(messages.c.scope.in_(audience.own), in_a_chat, ~messages.c.hidden, messages.c.text != "")
        .where(messages.c.role != "tool", messages.c.searchable)
        .where(messages.c.id > mark if mark else messages.c.time >= first_since)
        .order_by(messages.c.id)
        .limit(limit)
    )
    return [Said(**row._asdict()) for row in db.execute(query)]


def mark(db: Connection, scope: int, message: int) -> None:
    watermarks.advance(db, "digest", scope, message)
