"""The lines that the operator typed in `mynah chat`, which prompt_toolkit keeps in a file of the home."""

import re
from collections.abc import Callable, Set
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from memory.removal import passages

NAME = "history"
# An entry is a comment with its local time, and then its lines, each after a plus sign.
_ENTRY_START = re.compile(r"(?=\n# )")


def forget(home: Path, terms: Set[str]) -> None:
    """Drop every entry that has any of the terms: losing one too many costs little."""
    _drop(home, lambda _, typed: bool(passages.telling(typed) & terms))


def expire(home: Path, before: float) -> None:
    _drop(home, lambda when, _: when < before)


def _drop(home: Path, goes: Callable[[float, str], bool]) -> None:
    with suppress(FileNotFoundError), (home / NAME).open("r+b") as file:
        entries = _ENTRY_START.split(file.read().decode(errors="replace"))
        kept = [entry for entry in entries if not goes(*_parsed(entry))]
        if kept != entries:
            file.seek(0)
            file.write("".join(kept).encode())
            file.truncate()


def _parsed(entry: str) -> tuple[float, str]:
    comment, _, typed = entry.lstrip("\n").partition("\n")
    try:
        return datetime.fromisoformat(comment.removeprefix("# ")).timestamp(), typed
    except ValueError:
        return 0, entry
