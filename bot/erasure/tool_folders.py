"""Erasure in the folders that programs keep in a room's workspace, such as `.git` and `node_modules`.

They are too large to be recorded around each command, and other programs' data cannot be edited. So a
file there is attributed to whoever's turn was running when it was written.
"""

import math
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from sqlalchemy import Connection, select

from agent import removing, workspace
from agent.shares.birth import birth
from agent.shares.tree import TreeEntry
from agent.workspace import UNSEARCHED
from memory.inbox import inbox
from memory.work import board

FOLDERS = frozenset(UNSEARCHED) - {".results"}
INDIVISIBLE = (".git", ".venv", "node_modules")  # without some of its files, one of these is broken
CURRENT_FOLDER = -100  # AT_FDCWD


class Turns:
    """When some people's turns were open."""

    def __init__(self, spans: Iterable[tuple[float, float]]) -> None:
        ordered = sorted(spans)
        self._starts = [start for start, _ in ordered]
        self._latest_ends = list(accumulate((end for _, end in ordered), max))
        self.first = min(self._starts, default=math.inf)

    def __contains__(self, moment: float) -> bool:
        begun = bisect_right(self._starts, moment)
        return begun > 0 and moment <= self._latest_ends[begun - 1]


def rooms_of(db: Connection, scopes: Sequence[int]) -> list[int]:
    elsewhere = (inbox.c.author.in_(scopes), inbox.c.scope.not_in(scopes))
    return list(db.scalars(select(inbox.c.scope).where(*elsewhere).distinct()))


def files_in(root: Path) -> dict[str, list[str]]:
    """By the outermost such folder that holds them."""
    found = defaultdict(list)
    for path in workspace.walk(root, ".", (".results", ".skills")) if root.is_dir() else ():
        folders = path.split("/")[:-1]
        if depth := next((n for n, name in enumerate(folders, 1) if name in FOLDERS), 0):
            found["/".join(folders[:depth])].append(path)
    return found


def turns_in(db: Connection, room: int, scopes: Sequence[int]) -> tuple[Turns, Turns]:
    """These accounts', and everybody else's. Of background work, only a task runs commands."""
    may_run_commands = (inbox.c.source != "background") | (inbox.c.kind == board.TASK_RUN.name)
    query = select(inbox.c.author, inbox.c.received, inbox.c.finished)
    rows = db.execute(query.where(inbox.c.scope == room, may_run_commands)).all()
    theirs = Turns((start, end or start) for author, start, end in rows if author in scopes)
    return theirs, Turns((start, end or math.inf) for author, start, end in rows if author not in scopes)


def erase(root: Path, folders: dict[str, list[str]], theirs: Turns, others: Turns, until: float) -> list[str]:
    """Deletes what they alone made. Returns the folders that may still hold something of theirs."""
    staying = []
    for folder, paths in folders.items():
        times = _times(root, paths, until)
        own = {path for path, (made, written) in times.items() if _is_own(made, written, theirs, others)}
        name = folder.rpartition("/")[2]
        if len(own) == len(times):
            removing.delete_folder(root, folder)
            continue
        for path in () if name in INDIVISIBLE else own:
            with suppress(FileNotFoundError, NotADirectoryError):
                removing.delete_file(root, path, until)
            del times[path]
        moments = [moment for pair in times.values() for moment in pair]
        if any(moment in theirs for moment in moments):
            staying.append(folder)
        elif max(moments) >= theirs.first:  # where another person put it is that person's business
            staying.append(name)
    return staying


def _is_own(made: float, written: float, theirs: Turns, others: Turns) -> bool:
    # An unpacked file keeps an older time of writing.
    return (
        made in theirs
        and made not in others
        and (written < made or (written in theirs and written not in others))
    )


def _times(root: Path, paths: Sequence[str], until: float) -> dict[str, tuple[float, float]]:
    """When each was made and last written. One that a restore has made anew tells only the latter."""
    found = {}
    for path in paths:
        with suppress(OSError):
            status = os.lstat(root / path)
            born = birth(TreeEntry(CURRENT_FOLDER, str(root / path), status))
            found[path] = (status.st_mtime if born > until else born, status.st_mtime)
    return found
