"""Applies a removal to the database copies that Mynah makes by itself, but not to the operator's backups."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sqlalchemy import Connection

from agent.shares.space import DiskUsage, keep_reserve
from i18n import tr_noop
from memory import migrations, scratch
from memory.identity.owners import owners_in
from memory.ledger import Ledger
from memory.scopes import OPERATOR, SHARED
from memory.sqlite import connections, files
from memory.store import Store

log = logging.getLogger(__name__)
UPGRADE_COPIES = f"backups/{migrations.COPIES}"
FORMER_HOMES = "backups/replaced-*"
STILL_IN_A_COPY = tr_noop("I could not change an earlier copy of my database. The operator's log names it.")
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

    def change(path: Path, folder: Path) -> None:
        with files.looking_at(path) as db:
            if not (path.parent.match(FORMER_HOMES) or predates(db)):
                return
            scopes = _matching(owners, owners_in(db))
            undergone = connections.erasures_undergone(db)

        async def remove(copy: Store) -> None:
            await removal(copy, folder, scopes)
            await copy.scrub()

        edit(path, home, lambda copy: asyncio.run(remove(copy)), undergone)

    return await asyncio.wrap_future(_thread.submit(change_each, home, listed(home), change))


def listed(home: Path) -> list[Path]:
    names = (files.NAME, files.MOVED)
    former = (folder / name for folder in home.glob(FORMER_HOMES) for name in names)
    return [path for path in (*home.glob(UPGRADE_COPIES), home / files.MOVED, *former) if path.exists()]


def change_each(home: Path, paths: list[Path], change: Callable[[Path, Path], None]) -> bool:
    """`change` is given each copy, and the folder of its files.

    False if one could not be changed. An upgrade's copy holds no unique data, so it is then deleted.
    """
    is_whole = True
    for path in paths:
        try:
            with Ledger(home).copies_locked(), scratch.folder(home) as no_files:
                if files.format_of(path):
                    change(path, path.parent if path.parent.match(FORMER_HOMES) else no_files)
        except Exception as error:
            if path.match(UPGRADE_COPIES):
                path.unlink(missing_ok=True)
                log.error("a removal failed in %s, so that copy was deleted: %s", path, error)
            else:
                is_whole = False
                log.error("a removal failed in %s, which is yours to delete: %s", path, error)
    return is_whole


def edit(path: Path, home: Path, work: Callable[[Store], object], erasures: int) -> None:
    """Edit a copy without upgrading it. A copy in an older format records the count of `erasures`."""
    if files.format_of(path) == migrations.CURRENT:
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
