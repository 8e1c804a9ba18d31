"""How far each scope's to-do list has been compared with what was said and remembered."""

from sqlalchemy import Connection, exists, func, select

from memory import watermarks
from memory.knowledge.facts import facts
from memory.transcripts import messages
from memory.work.todos import Todo, todos


def last(db: Connection, scope: int) -> float:
    return watermarks.get(db, "todo_check", [scope])


def mark(db: Connection, scope: int, now: float) -> None:
    watermarks.advance(db, "todo_check", scope, now)


def awaiting(db: Connection, before: float) -> list[Todo]:
    """The oldest open item of each scope where, before then, something new was said or remembered."""
    oldest = select(func.min(todos.c.id)).where(todos.c.state == "open").group_by(todos.c.scope)
    found = []
    for item in [Todo(**row._asdict()) for row in db.execute(select(todos).where(todos.c.id.in_(oldest)))]:
        since = max(item.created, last(db, item.scope))
        said = exists().where(
            messages.c.scope == item.scope, messages.c.role == "user", messages.c.searchable
        )
        said = said.where(messages.c.time > since, messages.c.time < before)
        kept = exists().where(facts.c.scope == item.scope, facts.c.created > since, facts.c.created < before)
        if db.scalar(select(said | kept)):
            found.append(item)
    return found
