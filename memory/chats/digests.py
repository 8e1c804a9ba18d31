"""What has been said in a scope since its last digest."""

from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Column, Connection, Table, delete, false, func, insert, or_, select

from memory.schema import Id, metadata
from memory.scopes import Audience
from memory.sessions import sessions
from memory.transcripts import messages

digest_marks = Table(
    "digest_marks",
    metadata,
    Column("scope", Id, primary_key=True, autoincrement=False),
    Column("message", Id, nullable=False),  # the last one that a digest covered
)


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
    """The chat messages after the mark or, for a first digest, after `first_since`."""
    mark = db.scalar(select(func.max(digest_marks.c.message)).where(digest_marks.c.scope.in_(audience.own)))
    in_a_chat = or_(false(), *(sessions.c.lane.startswith(f"{name}:", autoescape=True) for name in channels))
    query = (
        select(
            *(messages.c[name] for name in Said.__struct_fields__[:-1]),
            messages.c.detail["link"].as_string().label("link"),
        )
        .join(sessions, sessions.c.id == messages.c.session)
        .where(messages.c.scope.in_(audience.own), in_a_chat, ~messages.c.hidden, messages.c.text != "")
        .where(messages.c.role != "tool", messages.c.searchable)
        .where(messages.c.time >= first_since if mark is None else messages.c.id > mark)
        .order_by(messages.c.id)
        .limit(limit)
    )
    return [Said(**row._asdict()) for row in db.execute(query)]


def mark(db: Connection, scope: int, message: int) -> None:
    db.execute(delete(digest_marks).where(digest_marks.c.scope == scope))
    db.execute(insert(digest_marks), {"scope": scope, "message": message})
