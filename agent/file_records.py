"""Saves a tool's files, and notes which ones a tool or a command wrote in a room's workspace, and for whom.

A direct chat's workspace is all its owner's, so it needs a record only of what may hold outside text.
"""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path, PurePosixPath

from sqlalchemy import Connection

from agent import workspace
from agent.approvals import digest
from agent.context import TurnContext
from memory import provenance
from memory.chats import files
from memory.provenance import Source
from memory.schema import batches

Stamps = dict[str, tuple[int, int, int]]  # by path: the inode, the size, and when it was last written


@asynccontextmanager
async def recording(
    context: TurnContext,
    paths: Sequence[str] = (".",),
    sources: Sequence[Source] = (),
    *,
    outside: bool = False,
) -> AsyncIterator[None]:
    """What appears or changes at these paths meanwhile is this turn's work, even if the turn is stopped."""
    if context.direct and not outside:
        yield
        return
    began = time.time()
    before = await asyncio.to_thread(_stamps, context.workspace, paths)

    def record(db: Connection, names: Sequence[str]) -> None:
        turn = context.turn
        standing = provenance.still_valid(db, sources)
        for name in names:
            path = files.in_workspace(turn.scope, name)
            # Two threads of one room can work at once, and then either may have made it.
            has_rival = any(file.time >= began for file in files.at(db, turn.scope, path))
            is_new = name not in before and not has_rival
            files.add(db, turn, "created" if is_new else "changed", [path], standing, outside)

    try:
        yield
    finally:
        after = await asyncio.to_thread(_stamps, context.workspace, paths)
        written = [path for path, stamp in after.items() if before.get(path) != stamp]
        for some in batches(written, 100):
            await context.store.write(record, some)


async def save_result(context: TurnContext, name: str, content: bytes, sources: Sequence[Source] = ()) -> str:
    """Put a file from outside in the workspace, and return its path there."""
    turn = context.turn
    path = f".results/{turn.author}/{name}"
    await context.step(files.add, turn, "saved", [files.in_workspace(turn.scope, path)], sources, True)
    await asyncio.to_thread(workspace.write_bytes, context.workspace, path, content)
    return path


def snapshot(context: TurnContext, path: str, most_bytes: int) -> Path:
    """Copy a workspace file to where no sandboxed process can swap it for a link."""
    name = f"{digest(context.turn.id, context.call, path)}/{PurePosixPath(path).name}"
    copy = context.files / name
    if not copy.is_file():  # one from before a restart may be what the sender agreed to
        workspace.write_bytes(context.files, name, workspace.read_bytes(context.workspace, path, most_bytes))
    return copy


def _stamps(top: Path, paths: Sequence[str]) -> Stamps:
    found = {}
    for start in paths if top.is_dir() else ():
        with suppress(workspace.WorkspaceError):
            for path in workspace.walk(top, start, (*workspace.UNSEARCHED, ".skills")):
                with suppress(OSError, UnicodeError):
                    path.encode()  # the database takes only UTF-8
                    stat = os.lstat(top / path)
                    found[os.path.normpath(path)] = stat.st_ino, stat.st_size, stat.st_mtime_ns
    return found
