"""Carries out a removal: in the database, in the scopes' folders, and in the work that is under way."""

import asyncio
import logging
import math
import os
import shutil
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from stat import S_IMODE, S_ISDIR

from sqlalchemy import Connection

from agent import workspace
from agent.workspace import UNSEARCHED
from i18n import tr_noop
from memory import inbox, scratch, text_files
from memory.inbox import Turn
from memory.removal import holders, steps
from memory.removal.holders import Held
from memory.removal.plan import Plan
from memory.removal.steps import Step
from memory.store import Store

log = logging.getLogger(__name__)
LARGEST_TEXT = 20_000_000  # bytes of a file that is searched for words
MOST_PASSES = 3
STOP_SECONDS = 5
NOT_YET_SCRUBBED = tr_noop(
    "The database server's files hold the words until their next rewrite, which I have queued."
)
# Other programs' data: packages, a browser's profile, an external memory. `.skills` is deleted instead.
NOT_SEARCHED = (*(name for name in UNSEARCHED if name != ".results"), ".skills", "browser")


async def remove(
    store: Store,
    home: Path,
    begin: Callable[[Connection, Plan], object],
    *,
    sparing: int | None = None,
    first: Callable[[], Awaitable[object]] | None = None,
    last: Callable[[], Iterable[Step]] = tuple,
    until: float = math.inf,
) -> bool:
    """`begin` says what goes, and the plan finds the rest. Returns whether anything did. Safe to repeat.

    `sparing` is the turn that asked for it. `first` runs once the plan is made, and `last` gives writes
    that follow the plan's. Files that were written after `until` are left alone.
    Afterwards, `Store.scrub` removes what lingers in the database's files.
    """

    def make(db: Connection) -> Plan:
        plan = new_plan(home, until)
        begin(db, plan)
        plan.complete(db)
        return plan

    plan = await store.read(make)
    found = not plan.is_empty
    if first:
        await first()
    for _ in range(MOST_PASSES):
        await asyncio.to_thread(_change_files, home, plan, until)
        await write(store, [*steps.changing(plan), *steps.removing(plan), *steps.refreshing(plan, sparing)])
        await _wait_until_stopped(store, plan.cut_short)
        await store.read(plan.catch_up)
        if plan.is_empty:
            break
    await write(store, last())
    return found


async def _wait_until_stopped(store: Store, cut_short: list[Turn]) -> None:
    """An interrupted turn's command can write until its node stops it. The timeout is for a dead node."""
    with suppress(TimeoutError):
        async with asyncio.timeout(STOP_SECONDS):
            while cut_short:
                if await store.read(inbox.is_resumed, cut_short[-1]):
                    cut_short.pop()
                else:
                    await asyncio.sleep(0.05)
    cut_short.clear()


def new_plan(home: Path, until: float = math.inf) -> Plan:
    return Plan(partial(_text_files, home, until))


async def write(store: Store, some: Iterable[Step]) -> None:
    if waiting := deque(some):
        await store.write_in_steps(partial(steps.run_some, steps=waiting))


def delete_folder(root: Path, folder: str) -> None:
    """A workspace may hold links, which are not followed."""
    path = root / folder
    if path.is_dir() and path.resolve() == root.resolve() / folder:
        scratch.unlock(path)
        shutil.rmtree(path)


def _text_files(home: Path, until: float, scope: int, since: float) -> Iterator[Held]:
    for top in ("workspaces", "files"):
        root = home / top / str(scope)
        for path in workspace.walk(root, ".", NOT_SEARCHED) if root.is_dir() else ():
            folders = path.split("/")[:-1]
            if top == "files" and any(name.startswith("mynah-") for name in folders):
                continue
            with suppress(workspace.WorkspaceError, OSError):
                stat = os.lstat(root / path)
                if stat.st_ctime < since or stat.st_mtime > until:
                    continue
                data = workspace.read_bytes(root, path, LARGEST_TEXT)
                if data.startswith(b"%PDF"):
                    continue
                attached = folders[:1] == ["attachments"]
                sender = folders[1] if attached and len(folders) > 1 else ""
                row = {
                    "scope": scope,
                    "author": int(sender) if sender.isdecimal() else None,
                    "path": f"{top}/{scope}/{path}",
                    "time": stat.st_ctime,
                    "typed": attached,
                    "passing": top == "files" or folders[:1] == [".results"],
                }
                for number, (encoding, text) in enumerate(text_files.readings(data).items()):
                    key = {"id": f"{encoding}:{row['path']}"} if number else {}
                    yield holders.held(holders.FILE, row | key | {"encoding": encoding, "text": text})


def _change_files(home: Path, plan: Plan, until: float) -> None:
    for change in plan.changes.values():
        if change.holder is holders.FILE:
            _rewrite_file(*_within(home, change.row["path"]), change)
    for path in plan.removed_files:
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            delete_file(*_within(home, path), until)
    # Copies that are made again when they are next asked for.
    for scope in plan.touched | {change.author for change in plan.changes.values() if change.author}:
        delete_folder(home / "files" / str(scope), "export")
    if plan.removed["skill_versions"] or any(table == "skill_versions" for table, _ in plan.changes):
        for scope in plan.touched:
            delete_folder(home / "workspaces" / str(scope), ".skills")


def _rewrite_file(root: Path, path: str, change: Held) -> None:
    encoding = change.row["encoding"]
    try:
        now = workspace.read_bytes(root, path, LARGEST_TEXT).decode(encoding, "surrogateescape")
        if now == change.stored["text"]:  # or the next pass finds it
            after = change.row["text"].encode(encoding, "surrogateescape")
            workspace.write_bytes(root, path, after, within_share=False)
    except (workspace.WorkspaceError, UnicodeError) as error:
        log.warning("removed words stay in a file of %s: %s", root, type(error.__cause__ or error).__name__)


def delete_file(root: Path, path: str, until: float) -> None:
    """Follows no link, so it cannot be led out of `root`."""
    names = [str(root), *path.split("/")]
    with ExitStack() as opened:
        folders: list[int | None] = [None]
        for name in names[:-1]:
            if not S_ISDIR(mode := os.lstat(name, dir_fd=folders[-1]).st_mode):
                return
            os.chmod(name, S_IMODE(mode) | 0o700, dir_fd=folders[-1])  # a command may have locked it
            folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folders[-1])
            opened.callback(os.close, folder)
            folders.append(folder)
        if os.lstat(names[-1], dir_fd=folders[-1]).st_mtime > until:
            return
        os.unlink(names[-1], dir_fd=folders[-1])
        with suppress(OSError):  # a folder's name can tell as much, so those that are left empty go too
            for depth in reversed(range(1, len(names) - 1)):
                os.rmdir(names[depth], dir_fd=folders[depth])


def _within(home: Path, path: str) -> tuple[Path, str]:
    top, scope, rest = path.split("/", 2)
    return home / top / scope, rest
