"""Failed tool calls, and what the nightly reflection made of them."""

from msgspec import Struct
from sqlalchemy import Connection, Index, delete, func, insert, select

from memory import watermarks
from memory.schema import fetch, table, without_id
from memory.scopes import Audience


class _StoredFailure(Struct, kw_only=True):
    scope: int
    author: int
    address: str = ""  # the chat that it happened in
    time: float
    tool: str
    arguments: str  # with secrets removed, as is the error
    error: str
    trusted: bool = True  # no text from outside was in play, so a lesson may be drawn from it
    id: int = 0


class Failure(_StoredFailure, kw_only=True):
    studied: bool = False  # a reflection has read it


tool_failures = table("tool_failures", _StoredFailure, Index(None, "scope", "time"))
_STUDIED = tool_failures.c.id <= watermarks.of("reflection", tool_failures.c.scope)
_FAILURES = select(tool_failures, _STUDIED.label("studied"))


class Reflection(Struct, kw_only=True):
    """On one group of failures. Those of one night have the same time."""

    scope: int
    author: int
    time: float
    report: str
    lesson: str  # what was stored in memory, if anything
    needs_person: bool
    id: int = 0


reflections = table("reflections", Reflection, Index(None, "scope", "time"))


def add_failure(db: Connection, failure: Failure) -> None:
    values = without_id(failure)
    del values["studied"]
    db.execute(insert(tool_failures), values)


def failures(db: Connection, audience: Audience | None, limit: int = 2000) -> list[Failure]:
    """Newest first. With no audience, everyone's."""
    query = _FAILURES.order_by(tool_failures.c.id.desc()).limit(limit)
    if audience:
        query = query.where(tool_failures.c.scope.in_(audience.own))
    return fetch(db, Failure, query)


def failures_by_tool(db: Connection, since: float) -> dict[str, int]:
    counted = select(tool_failures.c.tool, func.count()).where(tool_failures.c.time >= since)
    return dict(db.execute(counted.group_by(tool_failures.c.tool)).all())


def awaiting_study(db: Connection, before: float) -> list[Failure]:
    """The last failure of each scope that has some from before then, not yet studied."""
    waiting = select(func.max(tool_failures.c.id)).where(~_STUDIED, tool_failures.c.time < before)
    query = _FAILURES.where(tool_failures.c.id.in_(waiting.group_by(tool_failures.c.scope)))
    return fetch(db, Failure, query)


def add(db: Connection, reflection: Reflection) -> None:
    db.execute(insert(reflections), without_id(reflection))


def mark_studied(db: Connection, scope: int, last_failure: int) -> None:
    watermarks.advance(db, "reflection", scope, last_failure)


def listed(db: Connection, audience: Audience | None, limit: int = 100) -> list[Reflection]:
    """Newest first. With no audience, everyone's."""
    query = select(reflections).order_by(reflections.c.id.desc()).limit(limit)
    if audience:
        query = query.where(reflections.c.scope.in_(audience.own))
    return fetch(db, Reflection, query)


def remove_old(db: Connection, before: float) -> None:
    db.execute(delete(tool_failures).where(tool_failures.c.time < before))
    db.execute(delete(reflections).where(reflections.c.time < before))
