"""Applies a removal to the database copies that Mynah makes by itself, but not to the operator's backups."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sqlalchemy import Connection

from agent.shares.space import DiskUsage, keep_reserve
from memory import migrations, scratch
from memory.identity.owners import owners_in
from memory.ledger import Ledger
from memory.scopes import OPERATOR, SHARED
from memory.sqlite import connections, files
from memory.store import Store

log = logging.getLogger(__name__)
UPGRADE_COPIES = f"backups/{migrations.COPIES}"
FORMER_HOMES = "backups/replaced-*"
STILL_IN_A_COPY = "I could not change an earlier copy of my database. The operator's log names it."
Scopes = Mapping[int, int]  # the number that each scope has in a copy, which may be another home's
Removal = Callable[[Store, Path, Scopes], Awaitable[object]]  # given a copy, and the folder of its files
_thread = ThreadPoolExecutor(1, "copies")  # its own, as one can take minutes


async def reach(store: Store, home: Path, removal: Removal, predates: Callable[[Connection], object]) -> bool:
    """False if some copy keeps the words.

    `predates` tells whether an earlier state of this database, in any format, has them at all. That
    spares most removals the upgrade which changing an older format takes.
    """
    if not listed(home):
        return True
    owners = await store.read(owners_in)

    def change(path: Path) -> None:
        with Ledger(home).copies_locked(), scratch.folder(home) as no_files:
            if not (version := files.format_of(path)):
                return
            is_former_home = path.parent.match(FORMER_HOMES)
            with files.looking_at(path) as db:
                if not (is_former_home or predates(db)):
                    return
                scopes = _matching(owners, owners_in(db))
                undergone = connections.erasures_undergone(db)

            async def remove(copy: Store) -> None:
                await removal(copy, path.parent if is_former_home else no_files, scopes)
                await copy.scrub()

            edit(path, home, version, lambda copy: asyncio.run(remove(copy)), undergone)

    return await asyncio.wrap_future(_thread.submit(change_each, listed(home), change))


def listed(home: Path) -> list[Path]:
    names = (files.NAME, files.MOVED)
    former = (folder / name for folder in home.glob(FORMER_HOMES) for name in names)
    return [path for path in (*home.glob(UPGRADE_COPIES), home / files.MOVED, *former) if path.exists()]


def change_each(paths: list[Path], change: Callable[[Path], None]) -> bool:
    """False if one could not be changed. An upgrade's copy holds no unique data, so it is then deleted."""
    is_whole = True
    for path in paths:
        try:
            change(path)
        except Exception as error:
            if path.match(UPGRADE_COPIES):
                path.unlink(missing_ok=True)
                log.error("a removal failed in %s, so that copy was deleted: %s", path, error)
            else:
                is_whole = False
                log.error("a removal failed in %s, which is yours to delete: %s", path, error)
    return is_whole


def edit(path: Path, home: Path, version: str, work: Callable[[Store], object], erasures: int) -> None:
    """Edit a copy without upgrading it. A copy in an older format records the count of `erasures`."""
    if version == migrations.CURRENT:
        with Store.open(path) as store:
            work(store)
    else:
        from memory import older_copies

        keep_reserve(path.parent, DiskUsage(3 * path.stat().st_size))
        older_copies.change(path, home, work, erasures)


def _matching(here: Mapping[int, list[str]], there: Mapping[int, list[str]]) -> Scopes:
    by_owner = {owner: scope for scope, owners in there.items() for owner in owners}
    found = {
        scope: by_owner[owner] for scope, owners in here.items() for owner in owners if owner in by_owner
    }
    return found | {SHARED: SHARED, OPERATOR: OPERATOR}
