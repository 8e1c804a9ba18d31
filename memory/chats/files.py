"""Who brought each file into a scope's folders, so that files can be sources and copies too."""

import time
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, Index, delete, insert, select, update

from memory import provenance
from memory.inbox import Turn
from memory.provenance import Source
from memory.schema import fetch, flag, table

# "attached" came with a message, "saved" is a result that was too long for the prompt, and "sent" is the copy
# of a file that went to a chat. The other two are what tools and commands do in a workspace.
Kind = Literal["attached", "saved", "sent", "created", "changed"]
PASSING: tuple[Kind, ...] = ("attached", "saved", "sent")  # they belong to their turn, and go with it


class File(Struct, frozen=True):
    """One person's part in one file."""

    id: int
    scope: int
    author: int | None
    turn: int | None
    kind: Kind
    path: str  # below the home
    time: float
    outside: bool = False  # it holds text from outside, or was written by a turn that had read some


files = table("files", File, flag("outside"), Index(None, "scope", "path"), Index(None, "turn"))


def in_workspace(scope: int, path: str) -> str:
    return f"workspaces/{scope}/{path}"


def add(
    db: Connection,
    turn: Turn,
    kind: Kind,
    paths: Iterable[str],
    sources: Sequence[Source] = (),
    outside: bool = False,
) -> None:
    """Note what a turn did to these files. Raises `SourceGone`."""
    part: provenance.Part = "text" if kind in PASSING else "read"
    for path in paths:
        this = (files.c.scope == turn.scope, files.c.path == path)
        if kind == "changed":
            known = db.scalar(select(files.c.id).where(*this, files.c.author == turn.author))
        else:  # any earlier file of this name has been deleted
            known = None
            earlier = db.scalars(delete(files).where(*this).returning(files.c.id)).all()
            provenance.detach(db, files.name, earlier)
        owner = {"scope": turn.scope, "author": turn.author, "turn": turn.id}
        values = owner | {"kind": kind, "path": path, "time": time.time()}
        file = known or db.execute(insert(files).returning(files.c.id), values).scalar_one()
        if outside or kind == "attached":
            db.execute(update(files).where(files.c.id == file).values(outside=True))
        provenance.record(db, turn.scope, Source(files.name, file), sources, part)


def at(db: Connection, scope: int, path: str) -> list[File]:
    """Oldest first."""
    query = select(files).where(files.c.scope == scope, files.c.path == path).order_by(files.c.id)
    return fetch(db, File, query)


def named_in(db: Connection, scope: int, text: str) -> list[Source]:
    """The workspace's files whose names occur in the text, as they do in a call that reads them."""
    known = db.execute(select(files.c.id, files.c.path).where(files.c.scope == scope, files.c.kind != "sent"))
    return [Source(files.name, file) for file, path in known if _is_named(path.rpartition("/")[2], text)]


def _is_named(name: str, text: str) -> bool:
    start = text.find(name)
    while start >= 0:
        around = text[start - 1 : start] + text[start + len(name) : start + len(name) + 1]
        if not any(character.isascii() and character.isalnum() for character in around):
            return True
        start = text.find(name, start + 1)
    return False
