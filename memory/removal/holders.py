"""Where each table keeps words, who wrote them, and what goes with a row.

A table that is not named here needs nothing but `scope`, `author` and a column called `text`. Its rows then
count as kept on purpose, and as written by a model.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Float, Integer, Table, delete, exists, select, true, update

from memory import provenance, rooms, sessions, transcripts
from memory.chats.files import PASSING, files
from memory.chats.posts import posts
from memory.chats.questions import questions
from memory.inbox import UNFINISHED, inbox
from memory.knowledge import facts, forgetting, skills
from memory.knowledge.reflections import reflections, tool_failures
from memory.outbox import outbox
from memory.plugin_tables import tables_in
from memory.removal import passages
from memory.schema import all_tables, batches
from memory.search.documents import documents
from memory.transcripts import messages
from memory.work import board, checks, jobs, todos

Row = dict[str, Any]
# Given a text, and whether a person wrote it themselves. It returns the text to keep.
Rewrite = Callable[[str, bool], str]
BLOCKS = re.compile(r"(<(quote|skill)>\n.*?\n</\2>)", re.S)  # the copies in a message's context
PAGE = 2000


@dataclass(frozen=True)
class Holder:
    table: Table
    noun: str = ""  # what people call a row
    words: tuple[str, ...] = ("text",)  # these columns; in JSON, every string
    time: str = ""  # the column that says when they were written
    typed: Callable[[Row], bool] = lambda row: False  # a person wrote them, and no model
    kept: bool = True  # stored on purpose, so it is neither a mere copy nor subject to retention
    only: ColumnElement[bool] = field(default_factory=true)  # other rows hold nothing that a model wrote
    expired: Callable[[float], ColumnElement[bool]] | None = None
    rewrite: Callable[[Row, Rewrite], Row] | None = None  # where one row has several writers
    remove: Callable[[Connection, Sequence[int]], object] | None = None  # where more goes than the row
    changed: Callable[[Connection, Row], object] | None = None

    @property
    def is_pinned(self) -> bool:
        """Whether its rows may stand in the prompts of all who read their scope, with no edge to say so."""
        return self.kept and bool(self.words) and self.table is not files


@dataclass
class Held:
    """A row or a file, with the changes that are planned for it."""

    holder: Holder
    stored: Row
    row: Row

    @property
    def key(self) -> tuple[str, int | str]:
        return str(self.holder.table.name), self.row.get("id") or self.row["path"]

    @property
    def scope(self) -> int:
        return int(self.row["scope"])

    @property
    def author(self) -> int | None:
        return self.row.get("author")

    @property
    def time(self) -> float:
        return self.row.get(self.holder.time) or float("inf")

    @property
    def is_changed(self) -> bool:
        return self.row != self.stored

    def texts(self) -> list[tuple[str, bool]]:
        """Each with whether a person wrote it themselves."""
        found = []

        def collect(text: str, typed: bool) -> str:
            found.append((text, typed))
            return text

        self._rewritten(collect)
        return found

    def rewrite(self, function: Rewrite) -> None:
        self.row = self.row | self._rewritten(function)

    def _rewritten(self, function: Rewrite) -> Row:
        if self.holder.rewrite:
            return self.holder.rewrite(self.row, function)
        typed = self.holder.typed(self.row)
        return {name: _strings(self.row[name], function, typed) for name in self.holder.words}


def _strings(value: Any, function: Rewrite, typed: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _strings(inner, function, typed) for key, inner in value.items()}
    if isinstance(value, list):
        return [_strings(inner, function, typed) for inner in value]
    return function(value, typed) if value and isinstance(value, str) else value


def _is_said(row: Row) -> bool:
    """The other messages in the user's role are the prompts of jobs and sub-agents."""
    return bool(row["role"] == "user" and row["searchable"])


def _rewrite_message(row: Row, function: Rewrite) -> Row:
    text, detail = _strings(row["text"], function, _is_said(row)), dict(row["detail"] or {})
    if "notes" in detail:
        detail["notes"] = function(detail["notes"], False)
    if "context" in detail:
        pieces = BLOCKS.split(detail["context"])
        own = [_strings(piece, function, _is_said(row)) for piece in pieces[::3]]
        copied = [function(block, False) for block in pieces[1::3]]
        detail["context"] = "".join(a + b for a, b in zip(own, [*copied, ""], strict=True))
    if calls := detail.get("tool_calls"):
        detail["tool_calls"] = [call | {"arguments": _json(call["arguments"], function)} for call in calls]
    if opaque := detail.get("opaque"):
        # Signed reasoning cannot be edited, and where it is encrypted it cannot be searched either.
        is_changed = text != row["text"] or detail != row["detail"]
        if _strings(opaque, function) != opaque or is_changed:
            del detail["opaque"]
    return {"text": text, "detail": row["detail"] and detail}


def _json(text: str, function: Rewrite) -> str:
    with suppress(msgspec.DecodeError, RecursionError):
        value = msgspec.json.decode(text)
        changed = _strings(value, function)
        return text if changed == value else msgspec.json.encode(changed).decode()
    return function(text, False)


def _rewrite_payload(row: Row, function: Rewrite) -> Row:
    payload = dict(row["payload"] or {})
    payload |= {name: _strings(payload[name], function) for name in ("text", "output") if name in payload}
    if envelope := payload.get("envelope"):
        envelope = envelope | {"text": _strings(envelope["text"], function, typed=True)}
        if quote := envelope.get("quote"):
            envelope["quote"] = quote | {"text": _strings(quote["text"], function)}
        payload["envelope"] = envelope
    return {"payload": row["payload"] and payload}


def _rewrite_session(row: Row, function: Rewrite) -> Row:
    summary = row["summary"] and row["summary"] | {"text": function(row["summary"]["text"], False)}
    return {"title": _strings(row["title"], function), "summary": summary}


def _remove_jobs(db: Connection, ids: Sequence[int]) -> None:
    for job in filter(None, [jobs.get(db, job_id) for job_id in ids]):
        jobs.remove(db, job)


def _remove_skills(db: Connection, ids: Sequence[int]) -> None:
    for skill in ids:
        skills.remove(db, skill)


def _message_expired(before: float) -> ColumnElement[bool]:
    """A turn goes as a whole, so that no tool call loses its result."""
    recent = exists().where(inbox.c.id == messages.c.turn, UNFINISHED | (inbox.c.finished >= before))
    return (messages.c.time < before) & ~recent


def _transient(table: Table, noun: str = "", **options: Any) -> Holder:
    """For rows that are not kept on purpose, and that expire by their `time`."""
    return Holder(
        table, noun, time="time", kept=False, expired=lambda before: table.c.time < before, **options
    )


_DECLARED = (
    Holder(
        messages,
        "message",
        ("text", "detail"),
        "time",
        _is_said,
        kept=False,
        expired=_message_expired,
        rewrite=_rewrite_message,
        remove=transcripts.erase,
        changed=lambda db, row: transcripts.revised(db, row["id"]),
    ),
    _transient(rooms.lines, "message", typed=lambda row: True),
    _transient(posts, "message", words=("text", "buttons"), typed=lambda row: row["from_person"]),
    Holder(inbox, words=("payload",), kept=False, only=UNFINISHED, rewrite=_rewrite_payload),
    Holder(
        outbox,
        words=("text", "buttons"),
        time="created",
        kept=False,
        only=(outbox.c.text != "") | (outbox.c.buttons.cast(outbox.c.text.type) != "[]"),
        expired=lambda before: (outbox.c.finished < before) & (outbox.c.text != ""),
    ),
    Holder(
        questions,
        words=("text", "options", "answer"),
        time="asked",
        kept=False,
        expired=lambda before: questions.c.expires < before,
    ),
    Holder(
        sessions.sessions,
        words=("title", "summary"),
        kept=False,
        only=(sessions.sessions.c.title != "") | sessions.sessions.c.summary.is_not(None),
        rewrite=_rewrite_session,
    ),
    _transient(tool_failures, words=("arguments", "error")),
    _transient(reflections, words=("report", "lesson")),
    Holder(jobs.job_runs, words=("detail",), kept=False, only=jobs.job_runs.c.detail != ""),
    Holder(checks.checks, words=("title", "fault"), kept=False),
    Holder(
        facts.facts,
        "fact",
        time="created",
        typed=lambda row: row["origin"] not in facts.BY_A_MODEL,
        remove=facts.remove,
        changed=lambda db, row: facts.revised(db, row["id"]),
    ),
    Holder(
        jobs.jobs,
        "job",
        ("text", "name", "script", "reason", "options", "needs", "lacks"),
        "created",
        lambda row: row["typed"] or not row["origin"],
        remove=_remove_jobs,
    ),
    Holder(
        board.tasks,
        "task",
        ("text", "note", "log"),
        "changed",
        expired=lambda before: board.tasks.c.state.in_(board.ENDED) & (board.tasks.c.changed < before),
    ),
    Holder(todos.todos, "to-do", time="created", typed=lambda row: row["typed"]),
    Holder(todos.lists, "list", time="created", typed=lambda row: row["typed"], remove=todos.remove_names),
    Holder(skills.skills, words=(), remove=_remove_skills),
    Holder(
        skills.versions,
        "skill",
        ("description", "body", "files", "note"),
        "time",
        remove=skills.remove_versions,
        changed=lambda db, row: skills.revised(db, row["skill"]),
    ),
    Holder(files, words=(), expired=lambda before: files.c.kind.in_(PASSING) & (files.c.time < before)),
    Holder(documents, words=()),  # a row goes and changes with what it stands for
)
_WORDS = {"grants": ("covers",), "hub_items": ("summary", "text"), "canvases": ("title", "text")}
_NOUNS = {
    "nicknames": "nickname",
    "agent_notes": "agent's note",
    "grants": "approval",
    "hub_items": "hub item",
    "canvases": "canvas",
}
# The content of a file, which `agent.removing` reads and writes.
FILE = Holder(files, "file", time="time", typed=lambda row: row["typed"])


@cache
def holders() -> dict[str, Holder]:
    """One for each of Mynah's own tables whose rows have an owner."""
    return _holders_of(all_tables().tables)


def holders_in(db: Connection) -> dict[str, Holder]:
    """With those of the plugins' tables."""
    return _holders_of(tables_in(db))


def named(db: Connection, table_name: str) -> Holder | None:
    return (holders() if table_name in all_tables().tables else holders_in(db)).get(table_name)


def _holders_of(tables: Mapping[str, Table]) -> dict[str, Holder]:
    found = {}
    for name, table in tables.items():
        if "scope" in table.c or "author" in table.c:
            words = _WORDS.get(name, ("text",) if "text" in table.c else ())
            numbers = [column.name for column in table.c if isinstance(column.type, Float | Integer)]
            time = next((column for column in ("time", "created") if column in numbers), "")
            found[name] = Holder(table, _NOUNS.get(name, name.replace("_", " ")), words, time)
    return found | {holder.table.name: holder for holder in _DECLARED}


def held(holder: Holder, row: Row) -> Held:
    if holder.table is jobs.jobs and not row["traits"].get("listed", True):
        holder = Holder(jobs.jobs, time="created", kept=False, remove=_remove_jobs)
    return Held(holder, row, row)


def read(db: Connection, holder: Holder, *conditions: ColumnElement[bool]) -> Iterator[Held]:
    """In pages, as one long read would keep the write-ahead log from being emptied."""
    table = holder.table
    if "id" not in table.c:
        for row in db.execute(select(table).where(*conditions)).mappings().all():
            yield held(holder, dict(row) | {"path": repr([row[column.name] for column in table.primary_key])})
        return
    # With the lane, SQLite takes the index of unfinished turns, and not a larger one that covers the id.
    keys = [table.c.id, table.c.lane] if table is inbox else [table.c.id]
    yield from numbered(db, holder, db.scalars(select(*keys).where(*conditions)).all())


def numbered(db: Connection, holder: Holder, ids: Sequence[int]) -> Iterator[Held]:
    for some in batches(sorted(ids), PAGE):
        query = select(holder.table).where(holder.table.c.id.in_(some)).order_by(holder.table.c.id)
        yield from (held(holder, dict(row)) for row in db.execute(query).mappings().all())


def store(db: Connection, change: Held) -> None:
    """A column that was written meanwhile is left for the next pass."""
    holder, table = change.holder, change.holder.table
    this = [column == change.stored[column.name] for column in table.primary_key]
    if not (now := db.execute(select(table).where(*this)).mappings().first()):
        return
    edited = [name for name in table.c.keys() if change.row[name] != change.stored[name]]  # noqa: SIM118
    values = {name: change.row[name] for name in edited if now[name] == change.stored[name]}
    if holder.kept and passages.is_all_struck(values.get("text", "")):
        remove(db, holder, [now["id"]])
    elif values:
        db.execute(update(table).where(*this).values(values))
        if holder.changed:
            holder.changed(db, change.row)


def remove(db: Connection, holder: Holder, ids: Sequence[int]) -> None:
    if holder.is_pinned:  # in the same transaction, as nothing would lead to a stored prompt afterwards
        owners = select(holder.table.c.scope).where(holder.table.c.id.in_(ids)).distinct()
        for scope in db.scalars(owners).all():
            forgetting.refresh_prompts(db, scope)
    if holder.remove:
        holder.remove(db, ids)
    else:
        db.execute(delete(holder.table).where(holder.table.c.id.in_(ids)))
    provenance.drop(db, holder.table.name, ids)
