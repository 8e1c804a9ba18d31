"""What was said. Rows are added, marked or hidden; nothing but `memory.removal` changes or deletes them."""

import time
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, Self

from msgspec import Struct, field
from msgspec.structs import replace
from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Index,
    Row,
    Table,
    Text,
    bindparam,
    delete,
    func,
    insert,
    select,
    update,
)

from memory import locks, provenance, sessions
from memory.compactions import compactions
from memory.prepared import Prepared
from memory.provenance import Part, Source
from memory.schema import Id, Json, batches, fetch, id_column, metadata, without_id
from memory.search import indexing, words

messages = Table(
    "messages",
    metadata,
    id_column(),
    Column("scope", Id, nullable=False),
    Column("session", Id, nullable=False),
    Column("turn", Id),
    Column("author", Id),
    Column("role", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("text", Text, nullable=False),
    Column("source_id", Text),
    Column("searchable", Boolean, nullable=False),
    Column("hidden", Boolean, nullable=False, default=False),
    Column("detail", Json),
    Index(None, "session", "id"),
    Index(None, "scope", "id"),
    sqlite_autoincrement=True,
)


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str  # JSON, exactly as the model wrote it


class Detail(Struct, omit_defaults=True):
    """What a message holds besides its words. None of it is indexed."""

    link: str = ""  # opens the message on its platform
    context: str = ""  # shown to the model before the text: the time, the sender, a quote, attached documents
    notes: str = ""  # recalled for this message, and replayed only within its epoch
    images: list[str] = []  # paths below the home
    tool_calls: list[ToolCall] = []
    tool_call_id: str = ""
    failed: bool = False  # a tool result that reports an error
    confirms: bool = False  # a tool's own words for the chat, or the reply that was made of them
    untrusted: bool = False  # it holds text from outside, such as a web page
    outside: bool = False  # its own words are from outside: a forward, or a guest's
    by_guest: bool = False  # so they are from outside even where they are not fenced
    admins_only: bool = False  # in a room, the result of an admin's tool
    refused_by: str = ""  # a model whose provider will not take it, and which is shown a note instead
    notes_refused_by: str = ""
    opaque: dict[str, Any] | None = None  # what the provider wants back unchanged, such as signed reasoning


class Entry(Struct, kw_only=True, dict=True):
    """One message of a transcript."""

    role: Literal["user", "assistant", "tool"]
    text: str
    sender: str = ""  # a person's or a tool's name
    author: int | None = None  # for a reply or a tool result, the person whose turn it was
    time: float = field(default_factory=time.time)
    source_id: str | None = None  # the id on its platform or in an imported file
    turn: int | None = None
    searchable: bool = True
    detail: Detail = field(default_factory=Detail)
    id: int = 0  # set when it is stored

    @cached_property
    def sources(self) -> dict[Part, list[Source]]:
        """What each part of a new entry was made from. Those of a stored one are in `memory.provenance`."""
        return {}

    def made_from(self, sources: Iterable[Source], part: Part = "text") -> Self:
        self.sources.setdefault(part, []).extend(sources)
        return self

    @property
    def source(self) -> Source:
        return Source(messages.name, self.id)


SPOKEN = messages.c.searchable & (messages.c.role != "tool") & (messages.c.text != "")
_COLUMNS = [messages.c[name] for name in Entry.__struct_fields__]
_APPEND = Prepared(insert(messages).returning(messages.c.id, sort_by_parameter_order=True))
_AFTER = Prepared(
    select(*_COLUMNS)
    .where(messages.c.session == bindparam("session"), ~messages.c.hidden)
    .where(messages.c.id > bindparam("after"), messages.c.id <= bindparam("up_to"))
    .order_by(messages.c.id)
)


def append(db: Connection, scope: int, session: int, entries: Sequence[Entry]) -> None:
    """Store and index the entries, and set their ids. Raises `SourceGone`."""
    locks.need(db, locks.scope(scope))
    rows = [without_id(entry) | {"scope": scope, "session": session} for entry in entries]
    for entry, (message_id,) in zip(entries, _APPEND.run_each(db, rows), strict=True):
        entry.id = message_id
        for part, sources in entry.sources.items():
            provenance.record(db, scope, entry.source, sources, part)
    _index(db, scope, entries)


def newest_id(db: Connection) -> int:
    """For a read that spans scopes: no message up to this one is still being stored."""
    newest: int = db.scalar(select(func.max(messages.c.id))) or 0
    locks.wait_for_writes(db)
    return newest


def _index(db: Connection, scope: int, entries: Iterable[Entry | Row[Any]]) -> None:
    rows = [
        {"item": one.id, "author": one.author, "terms": " ".join(words.message_terms(one.text, one.sender))}
        for one in entries
        if one.searchable and one.text
    ]
    if rows:
        indexing.add(db, "message", scope, rows)


def after(db: Connection, session: int, message_id: int = 0, up_to: int = 2**62) -> list[Entry]:
    """The visible messages of a session that follow the given one."""
    return fetch(db, Entry, _AFTER, session=session, after=message_id, up_to=up_to)


def matching(db: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Entry]:
    """The visible messages that meet these conditions, oldest first."""
    query = select(*_COLUMNS).where(~messages.c.hidden, *conditions).order_by(messages.c.id).limit(limit)
    return fetch(db, Entry, query)


def numbered(db: Connection, ids: Collection[int]) -> list[Entry]:
    """Hidden ones too."""
    return fetch(db, Entry, select(*_COLUMNS).where(messages.c.id.in_(ids)).order_by(messages.c.id))


def last_turn(db: Connection, session: int) -> list[Entry]:
    """The visible messages of the latest turn in which a person said something."""
    visible = (messages.c.session == session, ~messages.c.hidden)
    said = select(messages.c.turn).where(*visible, messages.c.role == "user").order_by(messages.c.id.desc())
    in_turn = select(*_COLUMNS).where(*visible, messages.c.turn == said.limit(1).scalar_subquery())
    return fetch(db, Entry, in_turn.order_by(messages.c.id))


def move_turn(db: Connection, session: int, turn: int, to: int) -> list[Entry]:
    """Give a turn's messages to a new session, and return them."""
    db.execute(
        update(messages).where(messages.c.session == session, messages.c.turn == turn).values(session=to)
    )
    return after(db, to)


def opening(db: Connection, session: int) -> str:
    first = select(messages.c.text).where(messages.c.session == session, ~messages.c.hidden)
    return db.scalar(first.order_by(messages.c.id).limit(1)) or ""


def hide(db: Connection, *which: ColumnElement[bool]) -> None:
    """Take messages out of prompts and search. A summary that covers one of them is dropped."""
    hiding = update(messages).where(*which).values(hidden=True)
    hidden = db.execute(hiding.returning(messages.c.id, messages.c.session)).all()
    for session_id in {session_id for _, session_id in hidden}:
        session = sessions.get(db, session_id)
        if session and session.summary and min(hidden).id <= session.summary.covers:
            sessions.set_summary(db, session_id, None)
        sessions.set_epoch(db, session_id, None)


def mark(db: Connection, ids: Collection[int], **details: str) -> None:
    """Set these fields of the messages' `Detail`."""
    for entry in numbered(db, ids):
        db.execute(
            update(messages).where(messages.c.id == entry.id), {"detail": replace(entry.detail, **details)}
        )


def erase(db: Connection, ids: Sequence[int]) -> None:
    """Delete messages, with their index entries and the summaries that tell of them."""
    for some in batches(ids):
        deleting = delete(messages).where(messages.c.id.in_(some)).returning(messages.c.session)
        _drop_summaries(db, set(db.scalars(deleting)))
    indexing.remove(db, "message", ids)


def revised(db: Connection, message_id: int) -> None:
    """Bring the index and the summary in line with a message that has lost some of its words."""
    row = db.execute(select(messages).where(messages.c.id == message_id)).one()
    indexing.remove(db, "message", [row.id])
    _index(db, row.scope, [row])
    session = sessions.get(db, row.session)
    if session and session.summary and row.id <= session.summary.covers:
        _drop_summaries(db, [row.session])


def _drop_summaries(db: Connection, session_ids: Collection[int]) -> None:
    table = sessions.sessions
    for some in batches(session_ids):
        db.execute(update(table).where(table.c.id.in_(some)).values(summary=None, epoch=None))
        db.execute(delete(compactions).where(compactions.c.session.in_(some)))
