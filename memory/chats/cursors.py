"""How far each channel has read its platform, for catching up after an outage."""

from collections.abc import Mapping

from sqlalchemy import Column, Connection, Table, Text, bindparam, insert, select, update

from memory.prepared import Prepared
from memory.schema import metadata

cursors = Table(
    "cursors",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("position", Text, nullable=False),
)
_MOVE = Prepared(
    update(cursors).where(cursors.c.channel == bindparam("of"), cursors.c.name == bindparam("named"))
)


def load(db: Connection, channel: str) -> dict[str, str]:
    rows = db.execute(select(cursors.c.name, cursors.c.position).where(cursors.c.channel == channel))
    return {row.name: row.position for row in rows}


def save(db: Connection, channel: str, positions: Mapping[str, str]) -> None:
    for name, position in positions.items():
        if not _MOVE.run(db, of=channel, named=name, position=position):
            db.execute(insert(cursors), {"channel": channel, "name": name, "position": position})
