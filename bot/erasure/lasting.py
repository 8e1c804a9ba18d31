"""Makes an erasure last: it reaches Mynah's own copies, and is done again to a database that goes back.

The operator's own backups are left alone. The ledger erases what is restored from them.
"""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, select, update

from agent import copies
from bot.erasure import at_rest
from memory import migrations, people, scratch
from memory.identity.owners import owners_in
from memory.ledger import ErasureRecord, Ledger, owner_key, position
from memory.scopes import OPERATOR
from memory.sqlite import connections, files
from memory.store import Store

log = logging.getLogger(__name__)
OPERATORS_KEY = owner_key("person", *people.OPERATOR_ACCOUNT)


async def make_lasting(store: Store, scopes: Sequence[int]) -> bool:
    """Call it once these scopes' rows are erased. False if a copy could not be changed."""
    noted = await store.write(_note, scopes)
    return not noted or await asyncio.to_thread(_erase_elsewhere, *noted)


def repeat(store: Store, ledger: Ledger, undergone: int) -> None:
    """Do the erasures that the database has not undergone."""
    home = ledger.home
    for number, erasure in list(enumerate(ledger.erasures()))[undergone:]:
        with store.reading() as db:
            if db.scalar(select(position.c.erasures)) != number:  # another process was first
                continue
            scopes = _scopes_in(db, erasure)
        if scopes:
            log.warning("erasing person %d again, whom the database has brought back", scopes[0])
            _erase(store, home, scopes, erasure.time)  # `delete_folders` knows whether their own came back
        upgrade_copies = list(home.glob(copies.UPGRADE_COPIES))
        copies.change_each(home, upgrade_copies, partial(_erase_in_copy, ledger, erasure))
        with store.writing() as db:
            _advance(db, number)


def delete_folders(ledger: Ledger, erasure: ErasureRecord) -> None:
    """By the ledger, which also knows the scope numbers that they had in a database that was lost."""
    owners = {**ledger.owners(), OPERATOR: OPERATORS_KEY}
    if scopes := [scope for scope, owner in owners.items() if owner in erasure.owners]:
        at_rest.delete_files(ledger.home, scopes)


def _note(db: Connection, scopes: Sequence[int]) -> tuple[Ledger, ErasureRecord] | None:
    if not (ledger := Ledger.of(db)):
        return None
    accounts = [people.get(db, scope) for scope in scopes]
    erasure = ErasureRecord(
        time.time(), tuple(owner_key("person", one.channel, one.user_id) for one in accounts)
    )
    earlier = ledger.erasures()
    ledger.write_erasures([*earlier, erasure])
    _advance(db, len(earlier))
    return ledger, erasure


def _advance(db: Connection, number: int) -> None:
    db.execute(update(position).where(position.c.erasures == number).values(erasures=number + 1))


def _erase_elsewhere(ledger: Ledger, erasure: ErasureRecord) -> bool:
    home = ledger.home
    scratch.sweep(home)
    for folder in (home, *home.glob(copies.FORMER_HOMES)):
        delete_folders(Ledger(folder), erasure)
    return copies.change_each(home, copies.listed(home), partial(_erase_in_copy, ledger, erasure))


def _erase_in_copy(ledger: Ledger, erasure: ErasureRecord, path: Path, folder: Path) -> None:
    every = ledger.erasures()
    is_current = files.format_of(path) == migrations.CURRENT
    with files.looking_at(path) as db:
        due = [erasure] if is_current else every[connections.erasures_undergone(db) :]
        persons = [_scopes_in(db, one) for one in due]

    def erase(store: Store) -> None:
        for scopes in persons:
            _erase(store, folder, scopes)

    if persons:
        copies.edit(path, ledger.home, erase, len(every))


def _scopes_in(db: Connection, erasure: ErasureRecord) -> list[int]:
    owners = owners_in(db) | {OPERATOR: [OPERATORS_KEY]}
    return [scope for scope, keys in owners.items() if keys[0] in erasure.owners]


def _erase(store: Store, home: Path, scopes: Sequence[int], until: float = math.inf) -> None:
    if scopes:
        with ThreadPoolExecutor(1) as thread:  # the caller may be on an event loop
            thread.submit(asyncio.run, at_rest.erase(store, home, scopes, until=until)).result()
