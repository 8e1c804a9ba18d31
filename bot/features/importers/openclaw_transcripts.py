"""Reads OpenClaw's transcripts. By default all direct chats share one, so each message has its own owner."""

import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
import zstandard
from msgspec import Struct, field

from bot.features.importers.bundle import NOBODY, PLATFORMS, ImportBundle, OldMessage, Owner
from bot.features.importers.reading import Table, blaming, content_text, read_file, read_tables

LONGEST_EVENT = 50_000_000  # bytes; an event can hold a picture
DIRECT_KEY = re.compile(r"agent:[^:]+:(\w+):(?:[^:]+:)?(?:direct|dm):(.+?)(?::thread:.*)?")
SHARED_KEY = re.compile(r"agent:[^:]+:(?:main(?::thread:.*)?|(?:direct|dm):.+)")  # direct, on any platform


class _Transport(Struct):
    channel: str = ""


class _Origin(Struct, rename="camel"):
    sender_id: str | int | None = None
    sender_name: str | None = None
    transport: _Transport = field(default_factory=_Transport)


class _Message(Struct):
    role: str = ""
    content: Any = ""
    model: str | None = None
    origin: _Origin = field(default_factory=_Origin, name="__openclaw")


class _Event(Struct):
    type: str = ""
    id: str | int = ""
    timestamp: datetime | float = 0
    message: _Message | str | None = None


_decode = msgspec.json.Decoder(_Event).decode


def read(bundle: ImportBundle) -> None:
    for path in sorted(bundle.home.glob("agents/*/agent/openclaw-agent.sqlite")):
        with read_tables(path) as rows:
            keys = {row.get("session_id"): row.get("session_key") for row in rows("session_windows")}
            events = rows("transcript_events", "session_id, seq")
            for session, stored in groupby(events, lambda row: row["session_id"]):
                _add(bundle, str(session), str(keys.get(session)), map(_stored_event, stored))
            for table in ("session_transcript_archives", "session_transcript_cold_archives"):
                if count := sum(1 for _ in rows(table)):
                    bundle.skip(f"{count} archived session(s) in {path.name}", "only their files are read")
    for folder in sorted(bundle.home.glob("agents/*/sessions")):
        index = read_file(folder / "sessions.json", dict[str, Table])
        keys = {entry.get("sessionId"): key for key, entry in index.items()}
        for path in sorted(folder.glob("*.jsonl*")):
            session = path.name.partition(".")[0]
            if ".deleted." in path.name:
                bundle.skip(path.name, "that session was deleted")
            elif not (path.name.endswith(".lock") or ".trajectory." in path.name):
                with blaming(path):
                    _add(bundle, session, str(keys.get(session)), _events_in(path))


def _stored_event(row: Table) -> _Event:
    if "event_json" in row:
        return _decode(row["event_json"])
    try:
        return _decode(
            zstandard.ZstdDecompressor().stream_reader(row.get("event_zstd", b"")).read(LONGEST_EVENT)
        )
    except zstandard.ZstdError as error:
        raise ValueError(f"event {row.get('seq')}: {error}") from None


def _events_in(path: Path) -> Iterator[_Event]:
    with path.open("rb") as raw:
        file: Any = raw
        if path.suffix == ".zst":
            file = io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True))
        number = 0
        try:
            while line := file.readline(LONGEST_EVENT):
                number += 1
                if text := line.decode("utf-8-sig").strip():
                    yield _decode(text)
        except (msgspec.DecodeError, zstandard.ZstdError) as error:
            raise ValueError(f"line {number}: {error}") from None
        if path.suffix == ".zst" and not number:
            raise ValueError("it is cut short")


def _add(bundle: ImportBundle, session: str, key: str, events: Iterable[_Event]) -> None:
    """A reply gets its question's author. Messages in groups, or from unknown senders, have no owner."""
    is_direct = DIRECT_KEY.fullmatch(key) or SHARED_KEY.fullmatch(key)
    author = None
    for event in events:
        message = event.message
        when = event.timestamp
        if event.type != "message" or not isinstance(message, _Message):
            continue
        if message.role not in ("user", "assistant") or message.model == "delivery-mirror":
            continue
        if message.role == "user":
            author = _author(key, message.origin)
        old = OldMessage(
            session=session,
            id=str(event.id),
            role="user" if message.role == "user" else "assistant",
            sender=message.origin.sender_name or str(message.origin.sender_id or NOBODY),
            author=author,
            time=when.timestamp() if isinstance(when, datetime) else when / 1000,
            text=content_text(message.content),
        )
        bundle.add_message(author if is_direct else None, old)


def _author(key: str, origin: _Origin) -> Owner | None:
    channel = origin.transport.channel
    sender = str(origin.sender_id or "")
    if (direct := DIRECT_KEY.fullmatch(key)) and direct[1] in PLATFORMS:
        channel, user = direct.groups()
        # The key has the id in lower case, and Slack's are in capitals.
        sender = sender or (user.upper() if channel == "slack" else user)
    return Owner(channel, sender) if sender and channel in PLATFORMS else None
