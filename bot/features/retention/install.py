"""Deletes old conversations and their files once a day, if the config asks for that."""

import asyncio
import logging
import os
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from sqlalchemy import Connection, exists, select

from bot.app import App
from bot.services import Runs, Service
from memory import rooms
from memory.store import Store
from memory.transcripts import messages

log = logging.getLogger(__name__)
DAY = 86400
KEPT_FOLDERS = ("browser", "mynah-")  # a browser's profile, and the banks of an external memory


class RetentionConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    days: int = 0  # delete messages and their files once they are this old; 0 keeps everything

    def __post_init__(self) -> None:
        if not 0 <= self.days <= 36500:
            raise ValueError("days must be from 1 to 36500, or 0 to keep everything")


async def expire(app: App, before: float) -> None:
    from agent import copies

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
    from agent import input_history, removing
    from memory.chats import retention
    from memory.removal import withdrawal

    found = await removing.remove(store, home, lambda db, plan: withdrawal.expired(db, plan, before))
    await store.write(retention.remove_empty_sessions, before)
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


def install(app: App) -> None:
    days = app.settings("retention", RetentionConfig).days

    async def expire_old() -> None:
        await expire(app, (time.time() // DAY - days) * DAY)

    if days:
        app.services.append(Service(expire_old, Runs.ALSO_IN_CHAT, every=3600))
