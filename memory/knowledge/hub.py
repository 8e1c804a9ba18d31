"""What has been published on this install's hub."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from sqlalchemy import Column, Connection, Index, Table, Text, delete, func, insert, select

from i18n import tr
from memory.errors import Refusal
from memory.schema import Id, Json, fetch, fetch_one, id_column, metadata

MAX_ITEMS = 5000
TEXT_CHARS = 200_000
ITEM_BYTES = 8 * 2**20  # as JSON; the whole listing also fits in this
OWN = ""  # as a publisher: the hub's own install

items = Table(
    "hub_items",
    metadata,
    id_column(),
    Column("scope", Id, nullable=False),  # where it came from, or `shared` if from another install
    Column("author", Id),
    Column("publisher", Text, nullable=False),  # a token's name
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("files", Json, nullable=False),
    Index(None, "publisher", "kind", "name", unique=True),
    sqlite_autoincrement=True,
)


class ItemSummary(Struct, kw_only=True):
    kind: Literal["skill", "note"]
    name: Annotated[str, Meta(pattern=r"\A[\w-]{1,64}\Z")]
    summary: Annotated[str, Meta(max_length=300)]
    publisher: str = OWN
    id: int = 0


class Item(ItemSummary, kw_only=True):
    text: Annotated[str, Meta(min_length=1, max_length=TEXT_CHARS)]
    files: dict[str, bytes] = {}  # those of a skill


class HubError(Refusal):
    pass


def listing(db: Connection) -> list[ItemSummary]:
    query = select(*(items.c[name] for name in ItemSummary.__struct_fields__)).order_by(items.c.id)
    return fetch(db, ItemSummary, query)


def get(db: Connection, item_id: int) -> Item:
    if 0 < item_id < 2**62 and (item := fetch_one(db, Item, select(items).filter_by(id=item_id))):
        return item
    raise HubError(tr("The hub has no item {item_id}.", item_id=item_id))


def publish(db: Connection, item: Item, publisher: str, scope: int, author: int | None = None) -> int:
    """It replaces this publisher's item of the same kind and name."""
    db.execute(delete(items).filter_by(publisher=publisher, kind=item.kind, name=item.name))
    if (db.scalar(select(func.count()).select_from(items)) or 0) >= MAX_ITEMS:
        raise HubError(tr("The hub is full: it holds {max_items:,} items.", max_items=MAX_ITEMS))
    values = msgspec.to_builtins(item) | {"publisher": publisher, "scope": scope, "author": author}
    del values["id"]
    item_id: int = db.execute(insert(items).returning(items.c.id), values).scalar_one()
    return item_id


def withdraw(db: Connection, item_id: int, publisher: str) -> None:
    if get(db, item_id).publisher != publisher and publisher != OWN:
        raise HubError(tr("Another install published item {item_id}.", item_id=item_id))
    db.execute(delete(items).filter_by(id=item_id))
