"""How far each background consumer has got in each scope, so that it reads only what is new since."""

from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Column, ColumnElement, Connection, Double, Table, Text, delete, func, insert, select

from memory.schema import Id, metadata

# A position is the id of a message (capture, digest), the id of a tool's failure (reflection), or a time.
Consumer = Literal["capture", "digest", "reflection", "todo_check"]

watermarks = Table(
    "watermarks",
    metadata,
    Column("scope", Id, primary_key=True, autoincrement=False),
    Column("consumer", Text, primary_key=True),
    Column("position", Double, nullable=False),
)


def get(db: Connection, consumer: Consumer, scopes: Sequence[int]) -> float:
    """The furthest position in these scopes, or 0."""
    furthest = select(func.max(watermarks.c.position)).filter_by(consumer=consumer)
    return db.scalar(furthest.where(watermarks.c.scope.in_(scopes))) or 0


def of(consumer: Consumer, scope: ColumnElement[Any]) -> ColumnElement[Any]:
    """`get`, for the scope of each row of a query."""
    position = select(watermarks.c.position).where(
        watermarks.c.consumer == consumer, watermarks.c.scope == scope
    )
    return func.coalesce(position.scalar_subquery(), 0)


def advance(db: Connection, consumer: Consumer, scope: int, position: float) -> None:
    db.execute(delete(watermarks).filter_by(consumer=consumer, scope=scope))
    db.execute(insert(watermarks), {"consumer": consumer, "scope": scope, "position": position})
