"""The visible messages of the web chat and the API, which have no platform to keep them."""

import time

from msgspec import Struct, field
from sqlalchemy import Column, Connection, Double, Index, Table, Text, delete, insert, select, update

from memory.schema import Id, fetch, fetch_one, metadata, table, without_id

# An OpenAI client sends its whole history and no id. The history's digest leads back to the chat.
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


def add(db: Connection, post: Post) -> bool:
    """False if one with its key is there already."""
    if db.scalar(select(posts.c.id).where(posts.c.key == post.key)):
        return False
    post.id = db.execute(insert(posts).returning(posts.c.id), without_id(post)).scalar_one()
    return True


def edit(db: Connection, key: str, post: Post) -> bool:
    """Give the post with this key the text and the buttons of `post`. False if there is none."""
    editing = update(posts).filter_by(key=key, address=post.address, from_person=False)
    post.id = db.scalar(editing.values(text=post.text, buttons=post.buttons).returning(posts.c.id)) or 0
    return bool(post.id)


def get(db: Connection, post: int) -> Post | None:
    return fetch_one(db, Post, select(posts).where(posts.c.id == post))


def latest(db: Connection, address: str, after: int, limit: int) -> list[Post]:
    """Oldest first."""
    query = select(posts).where(posts.c.address == address, posts.c.id > after)
    return fetch(db, Post, query.order_by(posts.c.id.desc()).limit(limit))[::-1]


def before(db: Connection, address: str, post: int, limit: int) -> list[Post]:
    """The last ones before that post, oldest first."""
    query = select(posts).where(posts.c.address == address, posts.c.id < post)
    return fetch(db, Post, query.order_by(posts.c.id.desc()).limit(limit))[::-1]


def of_turn(db: Connection, turn: int) -> list[Post]:
    return fetch(db, Post, select(posts).where(posts.c.turn == turn).order_by(posts.c.id))


def leave_thread(db: Connection, scope: int, digest: str, address: str) -> None:
    db.execute(insert(threads), {"address": address, "scope": scope, "digest": digest, "time": time.time()})


def take_thread(db: Connection, scope: int, digest: str) -> str | None:
    """The address of the chat with this digest. The row is deleted, as the next message changes it."""
    ending = select(threads.c.address).where(threads.c.digest == digest, threads.c.scope == scope)
    address: str | None = db.scalar(ending.limit(1))
    db.execute(delete(threads).where(threads.c.address == address))
    return address


def remove_old(db: Connection, channel: str, before: float) -> None:
    db.execute(delete(posts).where(posts.c.address.startswith(f"{channel}:"), posts.c.time < before))
    db.execute(delete(threads).where(threads.c.time < before))
