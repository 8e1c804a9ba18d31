"""What has been found out about each model, such as its window and price."""

from typing import Any

from sqlalchemy import Column, Connection, Table, Text, insert, select, update

from memory.schema import Json, metadata

model_facts = Table(
    "model_facts", metadata, Column("model", Text, primary_key=True), Column("facts", Json, nullable=False)
)


def load(db: Connection, model: str) -> dict[str, Any] | None:
    facts: dict[str, Any] | None = db.scalar(select(model_facts.c.facts).where(model_facts.c.model == model))
    return facts


def save(db: Connection, model: str, facts: dict[str, Any]) -> None:
    if not db.execute(update(model_facts).where(model_facts.c.model == model), {"facts": facts}).rowcount:
        db.execute(insert(model_facts), {"model": model, "facts": facts})
