"""Carries out a removal: in the database, in the scopes' folders, and in the work that is under way."""

import asyncio
import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from agent import workspace
from agent.tools.files import UNSEARCHED
from memory.removal import holders, steps
from memory.removal.holders import Held
from memory.removal.plan import Plan
from memory.removal.steps import Step
from memory.store import Store

LARGEST_TEXT = 20_000_000  # bytes of a file that is searched for words
MOST_PASSES = 3
# Other programs' data: packages, a browser's profile, an external memory. `.skills` is deleted instead.
NOT_SEARCHED = (*(name for name in UNSEARCHED if name != ".results"), ".skills", "browser")


async def remove(
    store: Store,
    home: Path,
    begin: Callable[[Connection, Plan], object],
    *,
    sparing: int | None = None,
    last: Callable[[], Iterable[Step]] = tuple,
) -> bool:
    """`begin` says what goes, and the plan finds the rest. Returns whether anything did. Safe to repeat.

    `sparing` is the turn that asked for it, and `last` gives writes that follow the plan's.
    Afterwards, `Store.scrub` removes what lingers in the database's files.
    """

    def make(db: Connection) -> Plan:
        plan = new_plan(home)
        begin(db, plan)
        plan.complete(db)
        return plan

    plan = await store.read(make)
    found = bool(plan.changes or any(plan.removed.values()))
    for number in range(MOST_PASSES):
        await asyncio.to_thread(_change_files, home, plan)
        ending = () if number else last()
        await write(store, [*steps.changing(plan), *steps.removing(plan), *ending])
        await write(store, steps.refreshing(plan, sparing))
        await store.read(plan.catch_up)
        if not plan.changes and not plan.removed_files:
            break
    return found


def new_plan(home: Path) -> Plan:
    return Plan(partial(_text_files, home))


async def write(store: Store, some: Iterable[Step]) -> None:
    if waiting := deque(some):
        await store.write_in_steps(partial(steps.run_some, steps=waiting))


def delete_folder(root: Path, folder: str) -> None:
    """A workspace may hold links, which are not followed."""
    path = root / folder
    if path.is_dir() and path.resolve() == root.resolve() / folder:
        _unlock(path)
        shutil.rmtree(path)


def _unlock(folder: Path) -> None:
    """A tool may have left read-only folders, as package caches do."""
    folder.chmod(0o700)
    for child in folder.iterdir():
        if child.is_dir() and not child.is_symlink():
            _unlock(child)


def _text_files(home: Path, scope: int) -> Iterator[Held]:
    for top in ("workspaces", "files"):
        root = home / top / str(scope)
        for path in workspace.walk(root, ".", NOT_SEARCHED) if root.is_dir() else ():
            folders = path.split("/")[:-1]
            if top == "files" and any(name.startswith("mynah-") for name in folders):
                continue
            with suppress(workspace.WorkspaceError, OSError):
                data = workspace.read_bytes(root, path, LARGEST_TEXT)
                if b"\0" in data[:8192] or data.startswith(b"%PDF"):
                    continue
                attached = folders[:1] == ["attachments"]
                sender = folders[1] if attached and len(folders) > 1 else ""
                row = {
                    "scope": scope,
                    "author": int(sender) if sender.isdecimal() else None,
                    "path": f"{top}/{scope}/{path}",
                    "time": os.lstat(root / path).st_ctime,
                    "typed": attached,
                    "passing": top == "files" or folders[:1] == [".results"],
                    "text": data.decode(errors="surrogateescape"),
                }
                yield holders.held(holders.FILE, row)


def _change_files(home: Path, plan: Plan) -> None:
    for change in plan.changes.values():
        if change.holder is holders.FILE:
            root, path = _within(home, change.row["path"])
            before, after = (
                row["text"].encode(errors="surrogateescape") for row in (change.stored, change.row)
            )
            with suppress(workspace.WorkspaceError):
                if workspace.read_bytes(root, path, LARGEST_TEXT) == before:
                    workspace.write_bytes(root, path, after)
    for path in plan.removed_files:
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            _delete_file(*_within(home, path))
    # Copies that are made again when they are next asked for.
    for scope in plan.touched | {change.author for change in plan.changes.values() if change.author}:
        delete_folder(home / "files" / str(scope), "export")
    if plan.removed["skill_versions"] or any(table == "skill_versions" for table, _ in plan.changes):
        for scope in plan.touched:
            delete_folder(home / "workspaces" / str(scope), ".skills")


def _delete_file(root: Path, path: str) -> None:
    """Follows no link, so it cannot be led out of `root`."""
    *folders, name = path.split("/")
    with ExitStack() as opened:
        folder = None
        for step in (str(root), *folders):
            folder = os.open(step, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            opened.callback(os.close, folder)
        os.unlink(name, dir_fd=folder)


def _within(home: Path, path: str) -> tuple[Path, str]:
    top, scope, rest = path.split("/", 2)
    return home / top / scope, rest
