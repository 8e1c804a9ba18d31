"""Whether stored text came from outside, so that the mark follows it wherever it is read again."""

import re
from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, Table, select

from memory.chats.files import files
from memory.provenance import Source
from memory.rooms import lines
from memory.schema import batches
from memory.transcripts import messages
from memory.work.todos import lists, todos

_DETAIL = messages.c.detail
# A person's message with an attachment is still their own words.
_MESSAGE = _DETAIL["outside"].as_boolean() | (_DETAIL["untrusted"].as_boolean() & (messages.c.role != "user"))
_MARKS: dict[Table, ColumnElement[bool]] = {
    messages: _MESSAGE,
    files: files.c.outside,
    lines: lines.c.outside,
    lists: lists.c.outside,
    todos: todos.c.outside,
}
_MANY_FILES = re.compile(
    r"[*?]|attachments|\.results|\b(?:find|grep|rg|walk|listdir|iterdir|scandir|xargs)\b"
)


def is_among(db: Connection, sources: Iterable[Source]) -> bool:
    sources = list(sources)
    for table, mark in _MARKS.items():
        for some in batches(source.id for source in sources if source.table == table.name):
            if db.scalar(select(table.c.id).where(table.c.id.in_(some), mark).limit(1)):
                return True
    return False


def may_be_read_by(db: Connection, scope: int, call: str) -> bool:
    """Whether a call could read one of the scope's outside files without naming it."""
    theirs = select(files.c.id).where(files.c.scope == scope, files.c.outside).limit(1)
    return bool(_MANY_FILES.search(call) and db.scalar(theirs))
