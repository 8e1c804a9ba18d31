"""What people said in a room, whether it is stored as a message or only as a line."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, Select, false, insert, select

from memory import lanes, provenance
from memory.provenance import Source
from memory.rooms import Line, lines
from memory.schema import without_id
from memory.sessions import sessions
from memory.transcripts import messages

READ = "read"  # in place of the address of a line that was read from its platform's past


class Said(Struct, frozen=True):
    source: Source
    source_id: str
    sender: str
    text: str
    time: float
    hidden: bool = False


def by_id(db: Connection, scope: int, source_ids: Sequence[str]) -> dict[str, list[Said]]:
    found: dict[str, list[Said]] = {}
    for table, query in _queries(scope):
        for one in _fetch(db, table.name, query.where(table.c.source_id.in_(source_ids))):
            found.setdefault(one.source_id, []).append(one)
    return found


def kept(
    db: Connection, scope: int, address: str | None, since: float, before: float, limit: int
) -> list[Said]:
    """The newest, oldest first. With no address, those of every thread."""
    found: dict[str, Said] = {}
    for table, query in _queries(scope):
        query = query.where(table.c.time >= since, table.c.time < before)
        if address and table is lines:
            query = query.where(lines.c.address == address)
        elif address:
            its = select(sessions.c.id).where(sessions.c.lane.in_((address, lanes.recording(address))))
            query = query.where(messages.c.session.in_(its))
        query = query.where(~messages.c.hidden) if table is messages else query
        newest = _fetch(db, table.name, query.order_by(table.c.time.desc(), table.c.id.desc()).limit(limit))
        found |= {one.source_id: one for one in reversed(newest)}
    return sorted(found.values(), key=lambda one: one.time)[-limit:]


def add_read(db: Connection, scope: int, source_id: str, line: Line) -> Said:
    values = without_id(line) | {"scope": scope, "address": READ, "source_id": source_id}
    number = db.execute(insert(lines).returning(lines.c.id), values).scalar_one()
    return Said(
        provenance.as_read(lines.name, number, line.text), source_id, line.sender, line.text, line.time
    )


def _queries(scope: int) -> list[tuple[Any, Select[Any]]]:
    """Messages come last, as they are whole where a line may be cut."""
    names = ("id", "source_id", "sender", "text", "time")
    heard = select(*(lines.c[name] for name in names), false()).where(lines.c.scope == scope)
    said = select(*(messages.c[name] for name in names), messages.c.hidden).where(
        messages.c.scope == scope, messages.c.role == "user", messages.c.source_id != ""
    )
    return [(lines, heard), (messages, said)]


def _fetch(db: Connection, table: str, query: Select[Any]) -> list[Said]:
    return [Said(provenance.as_read(table, row.id, row.text), *tuple(row)[1:]) for row in db.execute(query)]
