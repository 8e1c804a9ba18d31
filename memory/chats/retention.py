"""What is left to tidy once old messages have expired."""

from sqlalchemy import Connection, delete, exists, update

from memory.sessions import sessions
from memory.transcripts import messages


def remove_empty_sessions(db: Connection, before: float) -> None:
    """A chat's current session has its settings, so it only loses its title."""
    later = sessions.alias()
    emptied = (sessions.c.opened < before, ~exists().where(messages.c.session == sessions.c.id))
    followed = exists().where(
        later.c.lane == sessions.c.lane, later.c.scope == sessions.c.scope, later.c.opened > sessions.c.opened
    )
    db.execute(delete(sessions).where(*emptied, followed))
    db.execute(update(sessions).where(*emptied, sessions.c.title != "").values(title=""))
