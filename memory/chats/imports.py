"""Brings transcripts from elsewhere into a scope."""

import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Literal
from unicodedata import normalize

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, select

from memory import lanes, sessions, text_files, transcripts
from memory.schema import batches
from memory.store import IMPORT_PAUSE, Store
from memory.transcripts import Entry, messages

LONGEST_LINE = 2_000_000  # characters
LONGEST_NAME = 1000  # of an id, a sender, a conversation or a session
CHUNK = 5000  # messages in one transaction
LAST_SECOND = 253_402_000_000  # near the end of the year 9999

SessionName = tuple[str, str]  # its lane and its title


class BadImport(ValueError):
    """Nothing was imported. The text names the place and the cause."""


class Imported(Struct, frozen=True, gc=False):
    """A message from elsewhere. Its conversation, session and id identify it."""

    place: str  # where it stands in its source, such as "line 7"
    conversation: str
    session: str
    id: str
    sender: str
    time: float
    text: str
    role: Literal["user", "assistant"] = "user"
    author: int | None = None  # the account that said it, or that it answers


class _JsonLine(Struct):
    id: str | int
    sender: str | int
    time: str | float
    text: str | None  # null for a picture without words
    conversation: str | int | None = None
    session: str | int | None = None
    role: Literal["user", "assistant"] = "user"


def read_json_lines(path: Path) -> Iterator[Imported]:
    decoder = msgspec.json.Decoder(_JsonLine)
    with path.open("rb") as raw:
        try:
            file = text_files.as_text(raw, "surrogateescape")
        except UnicodeError:
            raise BadImport("it is not a text file") from None
        for number, text in enumerate(iter(lambda: file.readline(LONGEST_LINE + 1), ""), 1):
            try:
                if len(text) > LONGEST_LINE:
                    raise ValueError(f"it is longer than {LONGEST_LINE:,} characters")
                if not text.strip():
                    continue
                text = text.strip().removeprefix("\ufeff")  # concatenated files have a BOM on several lines
                if not text.startswith("{"):
                    raise ValueError("each line must be one JSON object, from { to }")
                line = decoder.decode(text)
                when = _seconds(line.time)
                names = map(_name, (line.conversation, line.session, line.id, line.sender))
                conversation, session, source_id, sender = names
            except UnicodeError:
                raise BadImport(f"line {number}: it is not in the file's encoding") from None
            except RecursionError:
                raise BadImport(f"line {number}: it is nested too deeply") from None
            except (msgspec.DecodeError, ValueError) as error:
                raise BadImport(f"line {number}: {error}") from None
            yield Imported(
                f"line {number}", conversation, session, source_id, sender, when, line.text or "", line.role
            )


def _name(given: str | int | None) -> str:
    name = "" if given is None else str(given).strip()
    if len(name) > LONGEST_NAME:
        raise ValueError(f"the name or id {name[:20]!r}… is longer than {LONGEST_NAME:,} characters")
    return normalize("NFC", name)


def _seconds(given: str | float) -> float:
    try:
        seconds = datetime.fromisoformat(given.strip()).timestamp() if isinstance(given, str) else given
    except (ValueError, OverflowError):
        seconds = -1
    if not 0 <= seconds < LAST_SECOND:
        raise ValueError(
            f"the time {given!r:.60} is neither like 2025-03-01T14:30:00+01:00 nor in seconds since 1970"
        )
    return seconds


def add(
    store: Store, scope: int, found: Iterable[Imported], progress: Callable[[int], None] = lambda _: None
) -> tuple[int, int]:
    """Store those that are new, and return how many were new and how many were not.

    All are checked before any is stored. Storing takes many short transactions, so that a running bot is not
    held up; if it is cut short, the same import finishes it.
    """
    groups: dict[SessionName, list[Imported]] = {}
    for message in found:
        groups.setdefault((lanes.imported(message.conversation), message.session), []).append(message)
    if not groups:
        raise BadImport("it holds no messages")
    with store.reading() as db:
        session_ids = _sessions(db, scope)
        new = {name: _new(db, session_ids.get(name), group) for name, group in groups.items()}
    oldest_first = sorted(filter(new.get, new), key=lambda name: new[name][0].time)
    pending = [(name, message) for name in oldest_first for message in new[name]]
    for number, chunk in enumerate(batches(pending, CHUNK)):
        time.sleep(IMPORT_PAUSE if number else 0)
        with store.writing() as db:
            for name, pairs in groupby(chunk, itemgetter(0)):
                entries = [_entry(message) for _, message in pairs]
                if name not in session_ids:
                    lane, title = name
                    session = sessions.start(db, scope, lane, title=title, started=entries[0].time)
                    session_ids[name] = session.id
                transcripts.append(db, scope, session_ids[name], entries)
        progress(len(chunk))
    return len(pending), sum(map(len, groups.values())) - len(pending)


def _sessions(db: Connection, scope: int) -> dict[SessionName, int]:
    table = sessions.sessions
    imported = select(table.c.lane, table.c.title, table.c.id).where(table.c.lane.startswith(lanes.IMPORTED))
    return {(lane, title): found for lane, title, found in db.execute(imported.where(table.c.scope == scope))}


def _new(db: Connection, session: int | None, group: list[Imported]) -> list[Imported]:
    stored = select(messages.c.source_id, messages.c.text).where(messages.c.session == session)
    known = dict(db.execute(stored).all()) if session else {}
    new = []
    for message in group:
        if message.id not in known:
            known[message.id] = message.text
            new.append(message)
        elif known[message.id] != message.text:
            raise BadImport(
                f"{message.place}: another message of this conversation and session "
                f"has the id {message.id!r:.60}"
            )
    return sorted(new, key=lambda message: message.time)


def _entry(message: Imported) -> Entry:
    return Entry(
        role=message.role,
        text=message.text,
        sender=message.sender,
        time=message.time,
        source_id=message.id,
        author=message.author,
    )
