"""What a platform would keep, for the web chat and the API: the messages that stand in each chat."""

import time

import msgspec
from msgspec import Struct, field
from sqlalchemy import Column, Connection, Double, Index, Table, Text, delete, insert, select

from memory.schema import Id, metadata, table, without_id

threads = Table(
    "api_threads",
    metadata,
    Column("address", Text, primary_key=True),
    Column("scope", Id, nullable=False),
    Column("digest", Text, nullable=False),
    Column("time", Double, nullable=False),
    Index(None, "digest"),
    info={"derived": True},
)


class Post(Struct, kw_only=True):
    scope: int
    author: int | None = None
    address: str
    key: str
    turn: int | None = None
    from_person: bool = False
    text: str
    buttons: list[tuple[str, str]] = []
    file: str | None = None  # a path below the home
    failed: bool = False
    time: float = field(default_factory=time.time)
    id: int = 0


posts = table(
    "posts", Post, Index(None, "key", unique=True), Index(None, "address", "id"), Index(None, "turn")
)
# An OpenAI client sends a whole history and no id. Its digest leads back to the chat that it is the end of.


def _load(rows: object) -> list[Post]:
    return msgspec.convert(rows, list[Post], from_attributes=True)


def add(db: Connection, post: Post) -> bool:
    """False if one with its key is there already."""
    if db.scalar(select(posts.c.id).where(posts.c.key == post.key)):
        return False
    post.id = db.execute(insert(posts).returning(posts.c.id), without_id(post)).scalar_one()
    return True


def get(db: Connection, post: int) -> Post | None:
    return next(iter(_load(db.execute(select(posts).where(posts.c.id == post)).all())), None)


def latest(db: Connection, address: str, after: int, limit: int) -> list[Post]:
    """Oldest first."""
    query = select(posts).where(posts.c.address == address, posts.c.id > after)
    return _load(db.execute(query.order_by(posts.c.id.desc()).limit(limit)).all())[::-1]


def of_turn(db: Connection, turn: int) -> list[Post]:
    return _load(db.execute(select(posts).where(posts.c.turn == turn).order_by(posts.c.id)).all())


def leave_thread(db: Connection, scope: int, digest: str, address: str) -> None:
    db.execute(insert(threads), {"address": address, "scope": scope, "digest": digest, "time": time.time()})


def take_thread(db: Connection, scope: int, digest: str) -> str | None:
    """The chat that ends so. It is given out once, since it then goes on."""
    ending = select(threads.c.address).where(threads.c.digest == digest, threads.c.scope == scope)
    address: str | None = db.scalar(ending.limit(1))
    db.execute(delete(threads).where(threads.c.address == address))
    return address


def remove_old(db: Connection, channel: str, before: float) -> None:
    db.execute(delete(posts).where(posts.c.address.startswith(f"{channel}:"), posts.c.time < before))
    db.execute(delete(threads).where(threads.c.time < before))
