"""Reads the files and databases of another assistant's home. A bad one stops the import, and is named."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from bot.config import files, home_folder
from bot.errors import ConfigError, UserError
from memory import scratch, text_files

T = TypeVar("T")
Table = dict[str, Any]
LARGEST_FILE = 20_000_000  # bytes; transcripts are not limited


def content_text(content: object) -> str:
    """`content` is a text, or a list of parts of which some are text."""
    if isinstance(content, list):
        texts = (part.get("text") for part in content if isinstance(part, dict))
        return "\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turns a failure to read or parse into an error that names `path`."""
    try:
        yield
    except UnicodeError:
        raise UserError(f"nothing was imported: {path} is not a text file") from None
    except (ValueError, sqlite3.Error, OSError, RecursionError, msgspec.DecodeError) as error:
        raise UserError(f"nothing was imported: {path}: {' '.join(str(error).split())}") from None


def read_text(path: Path) -> str:
    """Empty if there is no such file."""
    with blaming(path):
        if path.exists() and path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"it is larger than {LARGEST_FILE // 10**6} MB")
        return text_files.read_text(path) if path.exists() else ""


def read_file(path: Path, shape: type[T], parse: Callable[[str], object] = msgspec.json.decode) -> T:
    """A file that is missing or empty counts as an empty table, and a null as a key left out."""
    with blaming(path):
        text = read_text(path)
        content = parse(text) if text.strip() else None
        return convert(content or {}, shape)


def convert(value: object, shape: type[T]) -> T:
    return msgspec.convert(_without_nulls(value), shape, strict=False)


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {str(key): _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def read_env(path: Path) -> dict[str, str]:
    try:
        return {name: value.strip() for name, value in files.parse_env(files.read_text(path), path).items()}
    except ConfigError as error:
        raise UserError(f"nothing was imported: {error}") from None


@contextmanager
def read_tables(path: Path) -> Iterator[Callable[..., Iterator[Table]]]:
    """Gives `rows(table, order)`, which is empty for a table that this version lacks.

    It reads a copy: SQLite writes beside a database even to read it.
    """

    def rows(table: str, order: str = "1") -> Iterator[Table]:
        if db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone():
            cursor = db.execute(f"SELECT * FROM {table} ORDER BY {order}")
            names = [column[0] for column in cursor.description]
            yield from ({n: v for n, v in zip(names, row, strict=True) if v is not None} for row in cursor)

    with blaming(path), scratch.folder(home_folder()) as folder:
        _copy_at_rest(path, folder)
        with closing(sqlite3.connect(folder / path.name)) as db:
            yield rows


def _copy_at_rest(path: Path, folder: Path) -> None:
    """Copy a database with its journals, again if the old bot wrote to them meanwhile."""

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
