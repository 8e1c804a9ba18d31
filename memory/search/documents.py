"""The index's own table: one row for each searchable message, fact and skill.

A row's key packs its kind, its scope and a serial number. So the rows of a *partition* (a kind in a scope)
are contiguous, oldest first, and a message's neighbours have the keys next to its own.
"""

from typing import Literal

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    LargeBinary,
    Table,
    Text,
    bindparam,
    column,
    func,
    select,
    table,
)

from memory.prepared import Prepared
from memory.schema import Id, metadata

Kind = Literal["fact", "skill", "message"]
KINDS: tuple[Kind, ...] = ("fact", "skill", "message")
PARTITION_SIZE = 1 << 32
KIND_SIZE = 1 << 60
EMBEDDED_CHARACTERS = 2000  # about what a small embedder reads

documents = Table(
    "search_documents",
    metadata,
    Column("key", Id, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("item", Id, nullable=False),
    Column("scope", Id, nullable=False),
    Column("author", Id),
    Column("terms", Text, nullable=False),  # joined by spaces
    Column("text", Text),  # of a fact or a skill, for the embedder
    Column("embedder", BigInteger),  # a checksum of the name of the one that made `vector`
    Column("vector", LargeBinary),
    Index(None, "kind", "item", unique=True),
    Index(None, "embedder", "key"),
    info={"derived": True},  # nothing here is worth exporting
)

# The columns of `transcripts.messages` that search reads; that module imports this package.
messages = table(
    "messages",
    *(column(name, Id) for name in ("id", "scope", "session", "author")),
    *(column(name, Text) for name in ("role", "sender", "text", "source_id")),
    *(column(name, Boolean) for name in ("hidden", "searchable")),
    column("time", Double),
)

IN_PARTITION = documents.c.key.between(
    bindparam("partition", type_=Id), bindparam("partition", type_=Id) + (PARTITION_SIZE - 1)
)
_ENDS = Prepared(
    select(
        *(select(end(documents.c.key)).where(IN_PARTITION).scalar_subquery() for end in (func.min, func.max))
    )
)


def partition_of(kind: Kind, scope: int) -> int:
    """The key just before the first of this kind in this scope."""
    return KINDS.index(kind) * KIND_SIZE + scope * PARTITION_SIZE


def extent(db: Connection, partition: int) -> range:
    """From the partition's first key to its last. Removed rows leave gaps."""
    first, last = _ENDS.all(db, partition=partition)[0]
    return range(first, last + 1) if first else range(partition + 1, partition + 1)
