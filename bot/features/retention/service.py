"""Deletes the conversations and files from before a time, also in Mynah's own copies of the home."""

import asyncio
import logging
import os
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, exists, select

from agent import copies, input_history, removing
from bot.app import App
from memory import rooms
from memory.removal import withdrawal
from memory.store import Store
from memory.transcripts import messages
from memory.work import housekeeping

log = logging.getLogger(__name__)
KEPT_FOLDERS = ("browser", "mynah-")  # a browser's profile, and the banks of an external memory


async def expire(app: App, before: float) -> None:
    def predates(copy: Connection) -> bool:
        return any(
            copy.scalar(select(exists().where(table.c.time < before))) for table in (messages, rooms.lines)
        )

    if await _expire_in(app.store, app.home, before):
        await app.store.scrub()
        log.info("deleted what was past its time")
    await copies.reach(
        app.store, app.home, lambda copy, folder, _: _expire_in(copy, folder, before), predates
    )


async def _expire_in(store: Store, home: Path, before: float) -> bool:
    found = await removing.remove(store, home, lambda db, plan: withdrawal.expired(db, plan, before))
    await store.write(housekeeping.remove_empty_sessions, before)
    await asyncio.to_thread(_delete_files, home, before)
    await asyncio.to_thread(input_history.expire, home, before)
    return found


def _delete_files(home: Path, before: float) -> None:
    """What came with messages, not what people made in their workspaces. Links are never followed."""
    for pattern in ("files/*", "workspaces/*/attachments", "workspaces/*/.results"):
        for top in home.glob(pattern):
            for _, below, names, folder in os.fwalk(top) if top.is_dir() else ():
                below[:] = [name for name in below if not name.startswith(KEPT_FOLDERS)]
                for name in names:
                    with suppress(FileNotFoundError, PermissionError):
                        if os.stat(name, dir_fd=folder, follow_symlinks=False).st_mtime < before:
                            os.unlink(name, dir_fd=folder)
