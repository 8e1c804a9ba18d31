"""Checks that a database belongs with its home, and brings it up to date with the home's ledger."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, delete, insert, select, update

from bot.config import Config
from bot.errors import ConfigError
from memory.identity import tokens
from memory.identity.owners import owners_in
from memory.ledger import NOBODY, RESTORED, RESTORED_BLINDLY, Header, Ledger, Position, position
from memory.schema import fetch_one
from memory.scopes import OPERATOR
from memory.sqlite import connections
from memory.store import Store
from memory.transcripts import messages

log = logging.getLogger(__name__)
SCOPE_FOLDERS = ("workspaces", "files")  # each holds a folder for every scope, named by its number
HIGHEST_SCOPE = 1 << 28  # as many as the search index has room for
ACCEPT = "`mynah db accept`"
MOUNT = "Mount the one volume that all nodes share as the home."


def match(config: Config, store: Store) -> None:
    """Refuses a database that is empty or another home's. Ordinarily it writes nothing."""
    ledger = Ledger(config.home)
    ledger.attach(store.engine)
    with store.reading() as db:
        stored = position_in(db)
        is_up_to_date = stored and stored == _end_of(db, ledger) and not (config.home / RESTORED).exists()
        if is_up_to_date and not (
            _conflicts(db, ledger) or _unrecorded(db, ledger) or tokens.revived(db, ledger)
        ):
            return
    from bot.recovery import catching_up

    with store.writing() as db:
        ledger.read_header()  # another process may have been first
        _refuse_mismatch(db, ledger)
        stored = position_in(db) or Position(home="")
        if not ledger.header:
            ledger.write_header(Header(home=stored.home) if stored.home else Header())
        ledger.add_owners(_unrecorded(db, ledger))
        for token in tokens.revived(db, ledger):
            tokens.revoke(db, token)
        end = _end_of(db, ledger)
        assert end
        from_a_dump = stored.table_oid not in (0, end.table_oid)
        undergone = min(end.erasures, max(stored.erasures, connections.erasures_undergone(db)))
        catching_up.catch_up(db, config, ledger, replace(stored, erasures=undergone), from_a_dump)
        _save(db, replace(end, erasures=undergone))
    for name in (RESTORED_BLINDLY, RESTORED):
        (config.home / name).unlink(missing_ok=True)
    if undergone < end.erasures:
        from bot.erasure import lasting

        lasting.repeat(store, ledger, undergone)


def refuse_empty(home: Path, what: str) -> None:
    """A used home with an empty database would answer as if it had never met anyone."""
    ledger = Ledger(home)
    if ledger.owners() or ledger.end_of_receipts() or _folder_numbers(home):
        raise ConfigError(
            f"{what}, but the home {home} has been used. Put the database back, or restore a backup. "
            f"To go on without what it held, run {ACCEPT}"
        )


def accept(home: Path, store: Store) -> None:
    """Make this database the home's. The folders whose numbers it gives to someone else are set aside."""
    ledger = Ledger(home)
    with store.writing() as db:
        stored = position_in(db) or Position(home="")
        header = ledger.header or Header()
        _set_aside(ledger, _conflicts(db, ledger))
        ledger.write_header(replace(header, generation=max(header.generation, stored.generation)))
        ledger.add_owners({scope: owners[0] for scope, owners in owners_in(db).items()})
        end = _end_of(db, ledger)
        assert end
        followed = stored if stored.home == end.home else Position(home="")  # `match` adds the rest
        _save(db, replace(end, erasures=followed.erasures, receipts=followed.receipts))


def begin_generation(db: Connection) -> None:
    """From now on, any other copy of this home is refused."""
    ledger = Ledger.of(db)
    assert ledger
    ledger.read_header()
    _refuse_mismatch(db, ledger)
    assert ledger.header
    with suppress(OSError):  # a full disk must not keep a node out
        ledger.write_header(replace(ledger.header, generation=ledger.header.generation + 1))
        db.execute(update(position).values(generation=ledger.header.generation))


def position_in(db: Connection) -> Position | None:
    return fetch_one(db, Position, select(position))


def _refuse_mismatch(db: Connection, ledger: Ledger) -> None:
    home = ledger.home
    header = ledger.header
    stored = position_in(db)
    clustered = db.dialect.name != "sqlite"
    advice = (
        f"{MOUNT if clustered else 'Put its own database back.'} If the two do belong together, run {ACCEPT}"
    )
    if not stored and not owners_in(db) and not db.scalar(select(messages.c.id).limit(1)):
        refuse_empty(home, "the database is empty")
    # On SQLite the database lies in its home, so one that has no ledger can be given a new one.
    foreign = stored and (stored.home != header.home if header else clustered)
    if foreign or _conflicts(db, ledger):
        raise ConfigError(f"the database belongs to another home than {home}. {advice}")
    if clustered and stored and header and stored.generation > header.generation:
        raise ConfigError(f"{home} is an outdated copy of this database's home. {advice}")


def _conflicts(db: Connection, ledger: Ledger) -> list[int]:
    """The scopes that the database and the ledger give to different owners."""
    known = ledger.owners()
    return [scope for scope, owners in owners_in(db).items() if known.get(scope, owners[0]) not in owners]


def _unrecorded(db: Connection, ledger: Ledger) -> dict[int, str]:
    """The numbers that were given out before there was a ledger, or whose lines were lost in a power cut."""
    used = dict.fromkeys(_folder_numbers(ledger.home), NOBODY)
    used |= {scope: owners[0] for scope, owners in owners_in(db).items()}
    known = ledger.owners()
    return {scope: owner for scope, owner in used.items() if scope not in known}


def _folder_numbers(home: Path) -> list[int]:
    """In a home where Mynah has never run, such a folder was put there for whoever comes first."""
    if not (home / "run").exists():
        return []
    names = (path.name for kind in SCOPE_FOLDERS for path in (home / kind).glob("*"))
    return [int(name) for name in names if name.isdecimal() and OPERATOR < int(name) < HIGHEST_SCOPE]


def _end_of(db: Connection, ledger: Ledger) -> Position | None:
    """The position of a database that lacks nothing."""
    if not ledger.header:
        return None
    oid = f"SELECT '{position.name}'::regclass::oid::bigint" if db.dialect.name != "sqlite" else "SELECT 0"
    return Position(
        home=ledger.header.home,
        generation=ledger.header.generation,
        erasures=len(ledger.erasures()),
        receipts=ledger.end_of_receipts(),
        table_oid=db.exec_driver_sql(oid).scalar_one(),
    )


def _save(db: Connection, new: Position) -> None:
    db.execute(delete(position))
    db.execute(insert(position), asdict(new))


def _set_aside(ledger: Ledger, scopes: list[int]) -> None:
    home = ledger.home
    aside = home / "backups" / time.strftime("replaced-%Y%m%d-%H%M%S-folders")
    for name in (f"{kind}/{scope}" for kind in SCOPE_FOLDERS for scope in scopes):
        if (home / name).exists():
            (aside / name).parent.mkdir(0o700, parents=True, exist_ok=True)
            (home / name).rename(aside / name)
            log.warning("%s was someone else's, and is now in %s", name, aside)
    if aside.exists():
        Ledger(aside).add_owners(ledger.owners())  # for erasure to find them by
