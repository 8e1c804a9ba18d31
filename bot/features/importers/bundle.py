"""What another assistant's home holds, in Mynah's terms, and the ways of reading such a home."""

import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from agent.tool_calls import storable
from bot.config import files, home_folder
from bot.errors import ConfigError, UserError
from memory import scratch
from memory.chats.imports import LAST_SECOND
from memory.knowledge import fact_files
from memory.knowledge.facts import Target

T = TypeVar("T")
Table = dict[str, Any]
LARGEST_FILE = 20_000_000  # bytes; transcripts are not limited
NOBODY = "User"  # stands for a sender who is not known
SILENCE = ("NO_REPLY", "[SILENT]", "HEARTBEAT_OK")


class Owner(Struct, frozen=True):
    """An account on a platform."""

    channel: str
    id: str

    def __str__(self) -> str:
        return f"{self.channel}:{self.id}"


class Said(Struct, kw_only=True, gc=False):
    """A message of a transcript."""

    session: str
    id: str
    role: Literal["user", "assistant"]
    sender: str
    author: Owner | None  # who said it, or whom it answers
    time: float
    text: str


class Task(Struct, kw_only=True):
    """A scheduled job."""

    id: str
    name: str
    prompt: str
    schedule: str
    zone: str = ""
    enabled: bool = True
    skills: list[str] = []
    channel: str = ""  # where its results go; if empty, to whoever owns the rest
    chat: str = ""
    thread: str = ""
    recipient: str = ""  # the user whose direct chat that is
    maker: Owner | None = None


class ImportBundle(Struct):
    source: str  # "hermes" or "openclaw"
    home: Path
    files: dict[str, str] = {}  # SOUL.md and the like
    facts: list[tuple[Target, str, Path]] = []  # nobody knows whose they are
    skill_folders: list[Path] = []
    disabled_skills: list[str] = []
    bundled_skills: set[str] = set()  # they came with the old bot, and are written for its tools
    messages: dict[Owner | None, list[Said]] = {}  # by the owner of their chat
    names: dict[Owner, str] = {}
    tasks: list[Task] = []
    sections: dict[str, Table] = {}  # for config.toml, by dotted name, with their secrets in place
    variables: dict[str, str] = {}  # the old bot's .env
    timezone: str = ""
    skipped: list[str] = []

    def skip(self, what: str, why: str) -> None:
        self.skipped.append(f"{what}: {why}")

    def add_file(self, name: str, text: str) -> None:
        if text.strip():
            self.files[name] = f"{self.files.get(name, '')}\n\n{text.strip()}".lstrip()

    def add_facts(self, target: Target, path: Path, prefix: str = "") -> None:
        self.facts += [(target, prefix + text, path) for text in fact_files.read(text_of(path))]

    def add_message(self, owner: Owner | None, said: Said) -> None:
        said.text = storable(said.text).strip()
        if not said.text or said.text in SILENCE:
            return
        if not 0 <= said.time < LAST_SECOND:
            raise ValueError(f"message {said.id} has the impossible time {said.time}")
        said.sender = " ".join(storable(said.sender).split())[:100] if said.role == "user" else "Assistant"
        if said.author and said.role == "user" and said.sender not in (said.author.id, NOBODY):
            self.names[said.author] = said.sender
        self.messages.setdefault(owner, []).append(said)

    def add_channel(
        self, name: str, settings: Table, allow: Iterable[object], rooms: Iterable[object] = ()
    ) -> None:
        lists: Table = {}
        for key, given in (("allow", allow), ("rooms", rooms), ("admins", settings.get("admins", ()))):
            ids = [user_id(name, entry) for entry in given if str(entry).strip()]
            for one in dict.fromkeys(ids):
                if one == "*" or (name in ("telegram", "discord") and not one.lstrip("-").isdigit()):
                    self.skip(f"{name}: {one} in `{key}`", "Mynah admits only by id")
                else:
                    lists.setdefault(key, []).append(one)
        settings = settings | {"admins": []} | lists
        if name == "matrix" and not settings.get("password"):
            self.skip(
                "matrix", "a login cannot be shared between two bots; run `mynah setup --channel matrix`"
            )
        else:
            self.sections[f"channels.{name}"] = filled(settings)


def words_of(content: object) -> str:
    """`content` is a text, or a list of parts of which some are text."""
    if isinstance(content, list):
        texts = (part.get("text") for part in content if isinstance(part, dict))
        return "\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""


def filled(table: Table) -> Table:
    return {key: value for key, value in table.items() if value}


def user_id(channel: str, entry: object) -> str:
    """Without the prefixes that allow-lists take."""
    text = str(entry).strip()
    for prefix in (f"{channel}:", "tg:", "user:", "channel:", "room:", "group:"):
        text = text.removeprefix(prefix)
    return text


@contextmanager
def blamed(path: Path) -> Iterator[None]:
    """A file whose content is not what its format promises stops the import."""
    try:
        yield
    except UnicodeDecodeError:
        raise UserError(f"nothing was imported: {path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, sqlite3.Error, OSError, RecursionError, msgspec.DecodeError) as error:
        raise UserError(f"nothing was imported: {path}: {' '.join(str(error).split())}") from None


def text_of(path: Path) -> str:
    """Empty if there is no such file."""
    with blamed(path):
        if path.exists() and path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"it is larger than {LARGEST_FILE // 10**6} MB")
        return path.read_text("utf-8-sig") if path.exists() else ""


def parsed(path: Path, shape: type[T], parse: Callable[[str], object] = msgspec.json.decode) -> T:
    """A file that is missing or empty counts as an empty table, and a null as a key left out."""
    with blamed(path):
        text = text_of(path)
        content = parse(text) if text.strip() else None
        return shaped(content or {}, shape)


def shaped(value: object, shape: type[T]) -> T:
    return msgspec.convert(_without_nulls(value), shape, strict=False)


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {str(key): _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def variables_in(path: Path) -> dict[str, str]:
    try:
        return {name: value.strip() for name, value in files.parse_env(files.read_text(path), path).items()}
    except ConfigError as error:
        raise UserError(f"nothing was imported: {error}") from None


@contextmanager
def tables_of(path: Path) -> Iterator[Callable[..., Iterator[Table]]]:
    """Gives `rows(table, order)`, which is empty for a table that this version lacks.

    It reads a copy: SQLite writes beside a database even to read it.
    """

    def rows(table: str, order: str = "1") -> Iterator[Table]:
        if db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone():
            cursor = db.execute(f"SELECT * FROM {table} ORDER BY {order}")
            names = [column[0] for column in cursor.description]
            yield from ({n: v for n, v in zip(names, row, strict=True) if v is not None} for row in cursor)

    with blamed(path), scratch.folder(home_folder()) as folder:
        _copy_at_rest(path, folder)
        with closing(sqlite3.connect(folder / path.name)) as db:
            yield rows


def _copy_at_rest(path: Path, folder: Path) -> None:
    def stamps() -> dict[Path, tuple[int, int]]:
        files = (path.with_name(path.name + end) for end in ("", "-wal", "-journal"))
        return {file: (file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.exists()}

    for _ in range(5):
        before = stamps()
        copies = [shutil.copyfile(file, folder / file.name) for file in before]
        if stamps() == before:
            return
        for copy in copies:
            copy.unlink()
    raise ValueError("it keeps changing; stop the old bot first")
